"""What follows a change of the target, and what a reload keeps of a description."""

import numpy as np
import pandas as pd
import pytest
from searches import smooth
from visitor import Visitor

from symlab.tables import catalog


@pytest.fixture
def tab(workers):
    frame = smooth().frame.assign(sigma=0.1)
    return Visitor("data").upload("mine.csv", frame.to_csv(index=False).encode())


def test_errors_and_the_unit_field_belong_to_their_target(tab):
    tab.set("Measurement errors", ["sigma"]).set("Unit", "mm").set("Target", "a")
    dataset = catalog.load(tab["Dataset"])
    assert (dataset.target, dataset.errors, dataset.units) == ("a", None, {"y": "mm"})
    assert "sigma" not in dataset.features and (tab["Unit of"], tab["Unit"]) == ("a", "")
    assert tab.set("Target", "y")["Measurement errors"] == ["sigma"]


def test_a_covariance_matrix_is_uploaded_cut_with_the_rows_and_kept_for_its_target(tab):
    matrix = 0.01 * np.eye(200) + 0.001

    def upload(numbers):
        content = pd.DataFrame(numbers).to_csv(index=False, header=False).encode()
        return tab.send(tab.control("Its file").set_value(("cov.csv", content, "text/csv")))

    assert "It needs 200 × 200" in upload(matrix[:5, :5]).errors[0]
    tab.click("Do without it")
    upload(matrix).reload().unfold_description().set("Cuts", "a > 2")
    kept = (smooth().frame.a > 2).to_numpy()
    np.testing.assert_allclose(catalog.load(tab["Dataset"]).covariance, matrix[kept][:, kept])
    assert catalog.load(tab.set("Target", "b")["Dataset"]).covariance is None
    assert catalog.load(tab.set("Target", "y")["Dataset"]).covariance is not None


def test_no_box_that_describes_or_reads_a_table_can_be_emptied_by_escape(tab):
    # Escape empties a box that has no default.
    emptiable = [box.label for box in tab.app.selectbox if not box.proto.HasField("default")]
    assert emptiable == ["Run"] and tab.control("Run").disabled


def test_a_reload_keeps_a_description_that_gives_no_dataset_yet(tab):
    tab.set("Cuts", "a > 2").set("Cuts 2", "b >").set("Derived columns", "w = a*b").reload()
    assert (tab["Cuts 2"], tab["Derived columns"]) == ("b >", "w = a*b") and "In the cut" in tab.errors[0]
    assert "w" in catalog.load(tab.set("Cuts 2", "b > 2")["Dataset"]).features
