"""HEPData, ROOT's objects, arrays and times arrive with their columns named and in their roles."""

import io
import shutil
import subprocess
import sys
from datetime import datetime

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import uproot
from astropy.io import fits
from astropy.table import MaskedColumn
from astropy.table import Table as FitsTable

from symlab.errors import InputError
from symlab.tables import catalog
from symlab.tables.describing import describe
from symlab.tables.loading import load_dataset, load_table, read_uploads
from symlab.tables.reading.choice import ChoiceNeeded
from symlab.tables.reading.files import Upload
from symlab.tables.request import DataRequest, Description, Reading


def read(content, **reading):
    content = content.encode() if isinstance(content, str) else content
    return read_uploads([Upload("file", content)], DataRequest(reading=Reading(**reading)))


def saved(save):
    save(file := io.BytesIO())
    return file.getvalue()


ABOUT = '#: table_doi: 10.17182/hepdata.9.v1/t2\n#: name: Table 2\n#: description: Jets, "central" and not\n'
BLOCK = """#: SQRT(S) [GeV],,,7000
#: Y,,,{}
M [GEV],M [GEV] LOW,M [GEV] HIGH,SIG [PB],stat +,stat -,"sys,lumi +","sys,lumi -"
15,10,20,{},3,-3,4%,-4%
30,20,40,50,0.6,-0.5,0.8,-1.2
60,40,80,2,0.2,-0.1,,

"""


def test_hepdata_gives_the_quantity_its_errors_and_its_bins():
    table = read(ABOUT + BLOCK.format("0-1", 100))
    dataset = describe(table)
    assert (dataset.target, dataset.features, dataset.unit) == ("SIG [PB]", ("M [GEV]",), "PB")
    np.testing.assert_allclose(dataset.error_bars, [[5, 1.3, 0.1], [5, 1, 0.2]])
    np.testing.assert_array_equal(dataset.bins["M [GEV]"], [[10, 20, 40], [20, 40, 80]])
    assert table.place(0) == "line 7"
    kept = catalog.load_source(id := catalog.keep(dataset), catalog.load(id))
    statistical = describe(kept, Description(exclude=("sys,lumi +", "sys,lumi -")))
    assert (statistical.features, statistical.error_bars[1].tolist()) == (("M [GEV]",), [3, 0.6, 0.2])


def test_a_blank_row_or_a_column_of_remarks_in_hepdata_changes_nothing():
    lines = BLOCK.format("0-1", 100).strip().splitlines()
    rows = [f"{line},remark" for line in lines[2:]]
    dataset = describe(read(ABOUT + "\n".join([*lines[:2], *rows[:2], "", *rows[2:]])))
    assert (dataset.target, dataset.y.tolist()) == ("SIG [PB]", [100, 50, 2])


def test_two_blocks_of_hepdata_are_two_tables_to_choose_from():
    content = ABOUT + BLOCK.format("0-1", 100) + BLOCK.format("1-2", 70)
    with pytest.raises(ChoiceNeeded, match=r'"Y 0-1", "Y 1-2" \(--table\)'):
        read(content)
    for choice in ("Y 1-2", "2"):
        assert describe(read(content, table=choice)).y.tolist() == [70, 50, 2]


MACRO = """struct Event { int I32; float pair[2]; };
void make() {
  TFile file("made.root", "recreate");
  TTree tree("tree", "");
  struct { double x; int y; } place; float amp[2], hits[4] = {}; int n; Event event;
  tree.Branch("pos", &place, "x/D:y/I"); tree.Branch("amp", amp, "amp[2]/F"); tree.Branch("evt", &event);
  tree.Branch("n", &n); tree.Branch("hits", hits, "hits[n]/F");
  for (n = 1; n < 3; n++) { place = {n + .5, -n}; amp[0] = n; amp[1] = 2 * n; event = {7 * n, {1, 2}}; tree.Fill(); }
  TH1D counts("counts", ";m [GeV];events", 3, 0, 6);
  for (double m : {1., 1., 1., 1., 5., 99.}) counts.Fill(m);
  TProfile profile("profile", "", 3, 0, 3);
  profile.Fill(.5, 1); profile.Fill(.5, 3); profile.Fill(2.5, 7);
  double x[] = {1, 2}, y[] = {2, 7}, small[] = {.1, .2}, large[] = {.3, .4};
  TGraphErrors(2, x, y, small, large).Write("graph");
  TGraphAsymmErrors(2, x, y, nullptr, nullptr, small, large).Write("uneven");
  file.Write();
}"""


@pytest.mark.skipif(not shutil.which("root"), reason="needs ROOT")
def test_what_root_itself_writes_is_read(tmp_path):
    (tmp_path / "make.C").write_text(MACRO)
    subprocess.run(["root", "-l", "-b", "-q", "make.C"], cwd=tmp_path, check=True, capture_output=True)
    tree = load_table(tmp_path / "made.root")
    assert tree.frame.iloc[1].to_dict() == {
        "pos.x": 2.5, "pos.y": -2, "amp[0]": 2, "amp[1]": 4, "evt.I32": 14, "evt.pair[0]": 1, "evt.pair[1]": 2, "n": 2,
    }  # fmt: skip
    assert '"counts"' in tree.notes[0] and '"hits"' in tree.notes[1]
    counts, profile, graph, uneven = (
        load_dataset(tmp_path / "made.root", tree=name) for name in ("counts", "profile", "graph", "uneven")
    )
    assert (counts.X.T.tolist(), counts.y.tolist(), counts.errors) == ([[1, 3, 5]], [4, 0, 1], None)
    assert (counts.units, counts.bins["x"][1].tolist()) == ({"x": "GeV"}, [2, 4, 6])
    assert (profile.X.T.tolist(), profile.y.tolist()) == ([[0.5, 2.5]], [2, 7])
    np.testing.assert_allclose(profile.errors, [0.5**0.5, 2**0.5])
    assert (graph.errors.tolist(), graph.feature_errors["x"].tolist()) == ([0.3, 0.4], [0.1, 0.2])
    np.testing.assert_array_equal(uneven.error_bars, [[0.1, 0.2], [0.3, 0.4]])


def test_a_histogram_keeps_its_stored_counts_and_one_of_two_variables_has_both(tmp_path):
    with uproot.recreate(tmp_path / "h.root") as file:
        file["wide"] = np.array([4.0, 16.0]), np.array([0.0, 1.0, 5.0])
        file["map"] = (
            np.array([[1.0, 2.0], [3.0, 4.0]]),
            np.array([0.0, 2.0, 4.0]),
            np.array([0.0, 10.0, 20.0]),
        )
    wide, both = (load_dataset(tmp_path / "h.root", tree=name) for name in ("wide", "map"))
    assert (wide.y.tolist(), wide.errors, wide.bin_sizes.tolist()) == ([4, 16], None, [1, 4])
    assert np.c_[both.X, both.y].tolist() == [[1, 5, 1], [1, 15, 2], [3, 5, 3], [3, 15, 4]]


def test_the_records_and_arrays_of_an_rntuple_are_columns(tmp_path):
    import awkward

    fields = {
        "p": awkward.Array([{"x": 1.5, "y": 2}]),
        "jets": awkward.Array([[{"pt": 1.0}]]),
        "a": np.ones((1, 2)),
    }
    with uproot.recreate(tmp_path / "n.root") as file:
        file.mkrntuple("events", fields)
    assert load_table(tmp_path / "n.root").frame.iloc[0].to_dict() == {
        "p.x": 1.5,
        "p.y": 2,
        "a[0]": 1,
        "a[1]": 1,
    }


RECORDS = np.array([(1.5, 2, b"Am"), (2.5, 4, b"Co")], dtype=[("x", ">f4"), ("y", ">i2"), ("source", "S2")])
COLUMNS = {name: RECORDS[name] for name in RECORDS.dtype.names}


def hdf5(datasets):
    def save(stream):
        with h5py.File(stream, "w") as file:
            file.update(datasets)

    return saved(save)


ARRAYS = {
    "npy": lambda: saved(lambda file: np.save(file, RECORDS)),
    "npz": lambda: saved(lambda file: np.savez_compressed(file, **COLUMNS, gain=3.0, bins=np.arange(7))),
    "HDF5 records": lambda: hdf5({"run/events": RECORDS, "gain": 3.0}),
    "HDF5 group": lambda: hdf5({"run/x": RECORDS["x"], "run/y": RECORDS["y"], "run/source": ["Am", "Co"]}),
    "FITS": lambda: saved(fits.BinTableHDU(RECORDS).writeto),
}


@pytest.mark.parametrize("form", ARRAYS)
def test_arrays_give_the_same_table_and_a_truncated_file_is_refused(form):
    content = ARRAYS[form]()
    assert read(content).frame.to_dict("list") == {"x": [1.5, 2.5], "y": [2, 4], "source": ["Am", "Co"]}
    with pytest.raises(InputError, match="damaged"):
        read(content[:100])


def test_a_matrix_has_numbered_columns_and_several_tables_are_a_choice():
    content = hdf5({"a/m": np.arange(6).reshape(3, 2), "b/m": np.eye(2), "c": RECORDS})
    with pytest.raises(ChoiceNeeded, match="--table"):
        read(content)
    assert read(content, table="a/m").frame.to_dict("list") == {"column1": [0, 2, 4], "column2": [1, 3, 5]}


def test_fits_gives_units_and_null_cells():
    table = FitsTable(
        {"n": MaskedColumn([1, 2], mask=[False, True]), "v": MaskedColumn([3.0, 4.0], unit="km/s")}
    )
    table = read(saved(lambda file: table.write(file, format="fits")))
    assert (table.incomplete(["n"]).tolist(), table.units) == ([False, True], {"v": "km s-1"})


def test_a_refusal_says_what_the_file_does_hold(tmp_path, monkeypatch):
    with uproot.recreate(tmp_path / "note.root") as file:
        file["note"] = "cold"
    for content, holds in (
        ((tmp_path / "note.root").read_bytes(), r"note \(TObjString\)"),
        (hdf5({"movie": np.zeros((2, 3, 4))}), r"movie \(2, 3, 4\)"),
        (saved(fits.PrimaryHDU(np.zeros((2, 3))).writeto), r"an image of \(2, 3\)"),
        (saved(lambda file: np.save(file, np.array([{}]))), "pickled"),
    ):
        with pytest.raises(InputError, match=holds):
            read(content)
    content = hdf5(COLUMNS)
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(InputError, match=r"needs h5py.*symlab\[files\]"):
        read(content)


def test_parquet_strings_may_be_stored_as_deltas():
    frame = pd.DataFrame({"run": ["r0", "r1"], "y": [1.5, 2.5]})
    content = frame.to_parquet(use_dictionary=False, column_encoding={"run": "DELTA_LENGTH_BYTE_ARRAY"})
    pd.testing.assert_frame_equal(read(content).frame, frame)


def sheet(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    return saved(book.save)


def test_a_cell_merged_over_rows_holds_for_each_of_them():
    rows = [["T", "y"], [300, 1], [None, 2], [None, 3], [None, 4], [77, 5], [None, 6]]
    table = read(sheet([[None, *row] for row in rows], ["B2:B4", "B6:B7"]))
    np.testing.assert_array_equal(table.numbers("T"), [300, 300, 300, np.nan, 77, 77])


@pytest.mark.parametrize("separator", [",", ";", "\t", "  "])
@pytest.mark.parametrize("units", ["-,-,mm", "s,-,-", "-,Torr,sccm", "[-],[m/s],[-]", "-,K,1", "-,-,-"])
def test_a_row_of_units_may_have_a_dash_for_none(units, separator):
    table = read(f"n,p,q\n{units}\n1,2.5,3\n2,3.5,4\n".replace(",", separator))
    cells = dict(zip("npq", units.replace("[", "").replace("]", "").split(","), strict=True))
    assert (table.columns, len(table.frame)) == (["n", "p", "q"], 2)
    assert table.units == {name: unit for name, unit in cells.items() if unit not in "-1"}


MOMENTS = [datetime(2026, 3, 1, 12, 0, 30), datetime(2026, 3, 2), None]
TIMES = {
    "ISO": lambda: "y2,t\n1,2026-03-01T12:00:30Z\n2,2026-03-02 01:00+01:00\n3,2026-02-30\n",
    "xlsx": lambda: sheet([["y2", "t"], *enumerate(MOMENTS)]),
    "Parquet": lambda: pd.DataFrame({"y2": [1, 2, 3], "t": MOMENTS}).to_parquet(),
    "Parquet in a zone": lambda: pd.DataFrame(
        {"y2": [1, 2, 3], "t": pd.to_datetime(MOMENTS, utc=True).tz_convert("Asia/Tokyo")}
    ).to_parquet(),
}


@pytest.mark.parametrize("form", TIMES)
def test_time_stamps_count_from_a_stated_origin_and_are_no_target(form):
    dataset = describe(read(TIMES[form]()), Description(drop_incomplete=True))
    assert (dataset.target, dataset.X.T.tolist(), dataset.rows_incomplete) == ("y2", [[43230, 86400]], 1)
    assert dataset.units == {"t": "s since 2026-03-01T00:00:00Z"}


def test_the_times_of_several_files_share_an_origin():
    files = [Upload(day, f"t,y\n{day},1\n".encode()) for day in ("2026-03-01", "2026-02-27T12:00")]
    assert read_uploads(files, DataRequest()).numbers("t").tolist() == [0, -1.5]
