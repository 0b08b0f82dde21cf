"""Each format's conventions, and each instrument's layout, give the table that its owner means."""

import io

import h5py
import numpy as np
import pandas as pd
import pytest
import uproot
from astropy import units
from astropy.io import fits
from astropy.table import QTable
from uncertainties import unumpy

from symlab import InputError, fit_formula, load_dataset
from symlab.tables.describing import describe
from symlab.tables.loading import load_table, read_uploads
from symlab.tables.reading.files import Upload
from symlab.tables.request import DataRequest

ROWS = [(0.5 * n, round(3 * 0.8**n, 4)) for n in range(1, 13)]


def read(content):
    return read_uploads(
        [Upload("file", content.encode() if isinstance(content, str) else content)], DataRequest()
    )


@pytest.mark.parametrize(
    ("head", "row", "names", "unit"),
    [
        ("t\tV\ns\tmV\nsince the trigger\tprobe A\n", "{}\t{}", ["t", "V"], "mV"),
        ("x-axis,1\nsecond,Volt\n", "{:+.4E},{:+.4E}", ["x-axis", "1"], "Volt"),
        ("# t V\n# measured on the second bench after lunch\n", "{} {}", ["t", "V"], None),
        (
            "Writer\t2\nChannels\t1\n***End***\t\nX_Value\tVoltage\tComment\n",
            "{}\t{}",
            ["X_Value", "Voltage"],
            None,
        ),
        ("X,CH1,Start,Increment,\nSequence,Volt,-6e-06,1e-08\n", "{},{},", ["X", "CH1"], "Volt"),
    ],
)
def test_the_block_of_numbers_gets_its_names_and_units_from_the_lines_above(head, row, names, unit):
    table = read(head + "".join(row.format(*cells) + "\n" for cells in ROWS))
    assert (table.columns, table.unit(names[1])) == (names, unit)
    np.testing.assert_allclose(table.frame, ROWS, rtol=1e-4)


def test_settings_beside_the_first_rows_spoil_none_of_them():
    settings = ["Record Length,12", "Sample Interval,0.5", ",", "Source,CH1", *[","] * 8]
    table = read("".join(f"{left},,{t},{v},\n" for left, (t, v) in zip(settings, ROWS, strict=True)))
    np.testing.assert_allclose(table.frame, ROWS)


@pytest.mark.parametrize("cell", ["2.56(4)", "2.56 ± 0.04", "2.56+/-0.04", "2.56(0.04)", "25.6(4)e-1"])
def test_a_value_with_its_error_is_both(cell):
    dataset = describe(read("t,V\n" + f"0,{cell}\n1,3.1(2)\n2,4.0(2)\n3,5.2(2)\n"))
    assert (dataset.target, dataset.y[0], dataset.errors[0]) == ("V", 2.56, pytest.approx(0.04))


def test_uncertain_numbers_and_quantities_in_memory_keep_their_errors_and_units():
    t, v = np.transpose(ROWS)
    assert load_dataset(pd.DataFrame({"t": t, "V": unumpy.uarray(v, 0.1 * v)})).errors == pytest.approx(
        0.1 * v
    )
    for source in (QTable({"t": t * units.ms, "V": v * units.mV}), {"t": t * units.ms, "V": v * units.mV}):
        assert load_dataset(source).units == {"t": "ms", "V": "mV"}


def test_a_third_column_without_a_name_is_never_taken_for_the_target_in_silence():
    table = read("".join(f"{t} {v} 0.02\n" for t, v in ROWS[:-1]) + "7 0.1 0.03\n")
    with pytest.raises(InputError, match="--errors column3"):
        describe(table)


def test_a_column_that_is_not_used_spoils_no_row():
    t, v = np.transpose(ROWS)
    fit = fit_formula("A*exp(-t/tau)", {"t": t, "B": np.where(t > 3, t**2, np.nan), "V": v})
    assert len(fit.pulls) == 12 and fit.parameters["A"].value == pytest.approx(3, 1e-3)


def test_counts_in_uneven_bins_give_the_density_behind_them(tmp_path):
    edges = np.geomspace(0.1, 30, 16)
    counts = np.histogram(np.random.default_rng(0).exponential(5, 100_000), edges)[0].astype(float)
    with uproot.recreate(tmp_path / "h.root") as file:
        file["counts"], file["density"] = (counts, edges), (counts / np.diff(edges), edges)
    fit = fit_formula("N/tau*exp(-x/tau)", tmp_path / "h.root", tree="counts")
    assert [fit.parameters[name].value for name in ("N", "tau")] == pytest.approx([1e5, 5], 0.02)
    assert fit.model.predict(fit.goodness.dataset.frame) == pytest.approx(counts, 0.2)
    assert load_table(tmp_path / "h.root", tree="density").numbers("y") == pytest.approx(
        counts / np.diff(edges)
    )


def test_nulls_of_scaled_fits_columns_are_gaps_and_extensions_of_one_name_are_told_apart(tmp_path):
    def extension(version):
        column = fits.Column("y", "I", null=-1, unit="mJy", array=np.array([2, -1, version], dtype=np.int16))
        hdu = fits.BinTableHDU.from_columns(
            [column, fits.Column("v", "2D", "K", array=np.ones((3, 2)))], ver=version
        )
        hdu.name = "SPEC"
        return hdu

    fits.HDUList([fits.PrimaryHDU(), extension(1), extension(2), extension(3)]).writeto(tmp_path / "t.fits")
    fits.setval(tmp_path / "t.fits", "TSCAL1", value=0.5, ext=2)
    table = load_table(tmp_path / "t.fits", table="SPEC,2")
    np.testing.assert_array_equal(table.numbers("y"), [1, np.nan, 1])
    assert table.units == {"y": "mJy", "v[0]": "K", "v[1]": "K"}


def test_hdf5_is_unpacked_by_the_cf_conventions_behind_any_user_block(tmp_path):
    with h5py.File(tmp_path / "cf.h5", "w", userblock_size=512) as file:
        file["x"], file["y"] = np.arange(3.0), np.array([4, -999, 8], dtype=np.int16)
        file["y"].attrs.update({"_FillValue": np.int16(-999), "scale_factor": 0.5, "add_offset": 1.0})
    np.testing.assert_array_equal(load_table(tmp_path / "cf.h5").numbers("y"), [3, np.nan, 5])


@pytest.mark.parametrize("name", ["pd_index.h5", "pd_table.h5"])
def test_a_frame_that_pandas_stored_keeps_its_index(data_dir, name):
    assert load_table(data_dir.parent / "cases" / "files" / name).columns == ["x", "n", "y"]


def test_picoseconds_are_not_rounded_away():
    np.savez(file := io.BytesIO(), t=np.array([1, 2], dtype="m8[ps]"), y=np.ones(2))
    assert read(file.getvalue()).numbers("t") == pytest.approx([1e-12, 2e-12], abs=0)


def test_hepdata_gives_one_table_as_yaml_and_as_csv_with_signed_and_relative_errors():
    csv = "#: name: Table 1\n#: description: Two\nlines\n#: RE,P P\nPT [GeV],SIG [pb],a +,a -,b +,b -\n"
    csv += "1,10,3%,-3%,-0.4,0.4\n2,20,4%,-4%,0.6,0.6\n"
    yaml = """independent_variables:
- header: {name: PT, units: GeV}
  values: [{value: 1}, {value: 2}]
dependent_variables:
- header: {name: SIG, units: pb}
  values:
  - {value: 10, errors: [{label: a, symerror: 3%}, {label: b, asymerror: {plus: -0.4, minus: 0.4}}]}
  - {value: 20, errors: [{label: a, symerror: 4%}, {label: b, symerror: 0.6}]}
"""
    for dataset in map(describe, map(read, (csv, yaml))):
        assert (dataset.target, dataset.y.tolist()) == ("SIG [pb]", [10, 20])
        np.testing.assert_allclose(dataset.error_bars, [[0.5, 1], [0.5, 1]])
