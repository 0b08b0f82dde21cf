import csv
import io

import numpy as np
import pandas as pd
import pytest

from symlab.tables.csv_out import safe_csv
from symlab.tables.loading import load_table

HOSTILE = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "\r=1", "a;=1+1", "a\n=1", "＝1", '"=1']


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_no_name_or_cell_starts_a_formula_whatever_the_spreadsheets_separator(separator):
    frame = pd.DataFrame(dict.fromkeys(HOSTILE, HOSTILE)).assign(kind=pd.Categorical(HOSTILE))
    rows = list(csv.reader(io.StringIO(safe_csv(frame)), delimiter=separator))
    assert len(rows) > len(HOSTILE)
    assert [cell for row in rows for cell in row if cell.strip().startswith(tuple("=+-@＝"))] == []


def test_a_downloaded_table_reads_back_with_the_same_names_and_numbers(tmp_path):
    frame = pd.DataFrame({"=1+1": [-0.1, 1 / 3], "-x": [np.nan, -5e-324], "Δt [µs]": [1e300, 2.0]})
    (tmp_path / "t.csv").write_text(safe_csv(frame), encoding="utf-8")
    pd.testing.assert_frame_equal(load_table(tmp_path / "t.csv").frame, frame, check_exact=True)
