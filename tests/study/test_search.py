import numpy as np
import pytest
from searches import smooth

from symlab.study.search import split_rows
from symlab.tables.loading import load_dataset
from symlab.tables.splits import make_split


@pytest.mark.parametrize(
    ("options", "columns"),
    [({"errors": "low"}, "low"), ({"errors_below": "low", "errors_above": "high"}, ["low", "high"])],
)
def test_a_fit_gets_the_errors_of_its_own_rows(options, columns, tmp_path):
    frame = smooth().frame.assign(low=np.linspace(0.1, 0.2, 200), high=np.linspace(0.3, 0.5, 200))
    frame.to_csv(tmp_path / "table.csv", index=False)
    data = load_dataset(tmp_path / "table.csv", target="y", **options)
    split = make_split(data, "random")
    expected = frame.loc[split.labels > 0, columns].to_numpy().T
    assert split_rows(data, split).problem(0).errors == pytest.approx(expected)
