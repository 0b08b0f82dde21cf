"""The workbench fits the rows that its heading names, and loses no formula."""

import re
from dataclasses import replace

import numpy as np
import pytest
from searches import run_inline, run_of_form, scan, smooth
from visitor import Visitor

from symlab.study.storage import trash
from symlab.study.storage.store import Store
from symlab.study.workbench import saved
from symlab.tables import catalog

pytestmark = pytest.mark.usefixtures("workers")
FRAME = smooth().frame.assign(sigma=np.linspace(0.05, 0.5, 200))


@pytest.fixture
def tab(workers):
    tab = Visitor("data").upload("mine.csv", FRAME.to_csv(index=False).encode())
    return tab.go("workbench").type_formula("k*a*b").set("Noise", "constant")


def k(tab):
    return float(re.search(r"\bk=([^,]+)", tab.address["values"])[1])


def least_squares(frame, weights=1):
    x = frame.a * frame.b
    return pytest.approx((weights * x * frame.y).sum() / (weights * x * x).sum(), rel=1e-6)


def test_after_a_cut_the_formula_stays_and_the_rows_change(tab):
    whole = tab["Dataset"]
    tab.go("data").set("Cuts", "a > 2").go("workbench")
    assert tab.formula == "k*a*b" and k(tab) == least_squares(FRAME[FRAME.a > 2])
    assert k(tab.click("Refit").reload()) == least_squares(FRAME[FRAME.a > 2])
    assert k(tab.go("data").unfold_description().set("Cuts", "").go("workbench")) == least_squares(FRAME)
    assert tab["Dataset"] == whole and k(tab.click("Undo")) == least_squares(FRAME[FRAME.a > 2])
    assert tab["Dataset"] != whole


def test_after_a_choice_of_errors_the_fit_uses_them(tab):
    tab.set("Noise", "auto").go("data").set("Measurement errors", ["sigma"]).go("workbench").click("Refit")
    assert k(tab) == least_squares(FRAME, FRAME.sigma**-2)


def test_another_dataset_in_the_heading_takes_the_formula_and_one_without_its_columns_says_so(tab):
    other = smooth(seed=1)
    renamed = replace(other, name="other", frame=other.frame.rename(columns={"b": "z"}), features=("a", "z"))
    alike, unlike = catalog.keep(other), catalog.keep(renamed)
    tab.rerun().set("Dataset", unlike).reload()
    assert tab.formula == "k*a*b" and 'reads "b", which other lacks' in tab.errors[0]
    assert k(tab.set("Dataset", alike)) == least_squares(other.frame) and tab["Noise"] == "constant"


def test_reset_and_opening_another_equation_can_be_undone(tab):
    tab.set("Starts and bounds", "k=1:0:5").click("Reset")
    assert tab.formula == ""
    assert (tab.click("Undo").repeat().formula, tab["Starts and bounds"]) == ("k*a*b", "k=1:0:5")
    assert tab.type_formula("k*a*(b").click("Reset").click("Undo").formula == "k*a*(b"
    own, run = tab["Dataset"], run_inline(scan(), trials=1, folds=2).run
    assert tab.go("workbench", run=run.id)["Dataset"] == run.dataset
    assert (tab.click("Undo").formula, tab["Dataset"]) == ("k*a*(b", own)


def test_mending_a_slip_is_no_step_to_undo(tab):
    tab.type_formula("2*a").type_formula("2*a(").type_formula("2*a")
    assert tab.click("Undo").formula == "k*a*b"


def test_simplifying_keeps_the_names_that_have_bounds_and_dropping_a_term_drops_its_own(tab):
    tab.type_formula("k*a*b*b/b + offset").set("Starts and bounds", "k=1:0:5, offset=0:-1:1").click(
        "Simplify"
    )
    assert "/" not in tab.formula and set(re.findall("k|offset", tab.formula)) == {"k", "offset"}
    assert tab.click("Refit").errors == []
    offset = next(n for n, title in enumerate(tab.control("Terms to drop").options) if "offset" in title)
    tab.set("Terms to drop", [offset]).click("Drop").click("Refit")
    assert (tab.errors, tab["Starts and bounds"], k(tab)) == ([], "k=1:0:5", least_squares(FRAME))


def test_a_reload_keeps_a_wrong_option_and_a_mistyped_formula_and_no_errors_stand_beside_them(tab):
    tab.set("Starts and bounds", "k=one").reload()
    assert (tab.formula, tab["Starts and bounds"]) == ("k*a*b", "k=one") and "k=one" in tab.errors[0]
    assert "±" not in tab.text
    assert tab.set("Starts and bounds", "").type_formula("k*a*(").reload().formula == "k*a*("


def test_a_formula_typed_over_a_run_s_equation_is_the_user_s_own_and_an_edit_is_not():
    run = run_of_form(data := smooth(), "c1*a + c2").run
    tab = Visitor("workbench").type_formula("c1*a + c2*b")
    assert f"of run {run.id} · edited" in tab.text and "200 rows" not in tab.text
    tab.type_formula("k*a*b").set("Noise", "constant")
    assert k(tab) == least_squares(data.frame) and "200 rows" in tab.text
    assert "A typed formula" in tab.text and run.id not in tab.text


def test_a_model_on_rows_that_are_not_its_own_has_no_errors_until_it_is_refitted(tab):
    tab.open_tab("Save and export").click("Save as a model")
    tab.go("workbench", model=saved.listed()[0].id)
    assert "±" in tab.text
    other = catalog.keep(smooth(seed=1))
    tab.rerun().set("Dataset", other)
    assert "±" not in tab.text and "χ²" not in tab.text
    assert k(tab.set("Noise", "constant")) == least_squares(smooth(seed=1).frame)


def test_a_link_to_deleted_rows_opens_on_no_others(tab):
    link = tab.address
    trash.delete(Store(), "dataset", link["dataset"])
    visitor = Visitor("workbench", **link)
    assert not visitor.app.text_area and "is in the trash" in visitor.text
    assert k(visitor.click("Restore it")) == least_squares(FRAME)
