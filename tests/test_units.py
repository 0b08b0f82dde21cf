"""Units are converted only where every physicist would read them alike."""

import math

import numpy as np
import pandas as pd
import pytest
from astropy import units as astropy_units
from typer.testing import CliRunner

import symlab
from symlab.cli import app
from symlab.errors import InputError
from symlab.shell import command_line
from symlab.study.predicting.prediction import Predictions
from symlab.tables.loading import load_table
from symlab.units import convert, is_unit


@pytest.mark.parametrize(
    ("given", "wanted", "factor"),
    [
        ("rpm", "Hz", 1 / 60),
        ("rad/s", "Hz", 1 / math.tau),
        ("rpm", "rad/s", math.tau / 60),
        ("meV", "MeV", 1e-9),
        ("J/mol K", "kJ/(mol K)", 1e-3),
        ("Nm", "N m", 1),
        ("pct", "ppm", 1e4),
        ("GEV/C", "MeV/c", 1e3),
        ("G", "mT", 0.1),
        ("#mus", "ms", 1e-3),
        ("Volt", "mV", 1e3),
    ],
)
def test_a_unit_means_what_a_physicist_means(given, wanted, factor):
    assert convert(np.ones(1), given, wanted) == pytest.approx(factor)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [("km/s", "m/h"), ("mJy", "W/(m2 Hz)"), ("hPa", "bar"), ("cm-1", "1/m"), ("pc", "AU")],
)
def test_conversions_agree_with_astropy(given, wanted):
    assert convert(np.ones(1), given, wanted) == pytest.approx(astropy_units.Unit(given).to(wanted))


@pytest.mark.parametrize("text", ["ms-1", "MEV", "a.u.", "ADC", "Sequence", "J/mol*K", "channel"])
def test_doubtful_text_stays_a_label(text):
    assert not is_unit(text)


def test_degrees_celsius_have_their_own_zero_and_a_bare_rate_counts_neither_turns_nor_radians():
    assert convert(np.zeros(1), "deg C", "K") == pytest.approx(273.15)
    with pytest.raises(InputError, match="radians or whole turns"):
        convert(np.ones(1), "rad/s", "1/s")


@pytest.fixture
def line():
    energy = np.linspace(1, 9, 30)
    table = {"E [MeV]": energy, "V [V]": 2 * energy + 0.1 * np.sin(40 * energy), "dV [V]": 0.1 + 0 * energy}
    return symlab.fit_formula("k*E", table, target="V", errors="dV").model


def test_the_library_and_the_command_convert_alike(line, tmp_path):
    frame = pd.DataFrame({"E [meV]": [3e9], "dV [mV]": [500.0]})
    frame.to_csv(tmp_path / "new.csv", index=False)
    predictions = Predictions(line, load_table(tmp_path / "new.csv"))
    assert line.predict(frame) == pytest.approx(predictions.values) and predictions.values == pytest.approx(
        6, 0.01
    )
    assert line.predict({"E": [3000.0] * astropy_units.keV}) == pytest.approx(predictions.values)
    assert predictions.interval.upper - predictions.values == pytest.approx(1.645 * 0.5, 0.01)


def test_an_empty_cell_of_errors_is_reported(line, tmp_path):
    (tmp_path / "new.csv").write_text("E [MeV],dV [V]\n3,0.1\n4,\n")
    predictions = Predictions(line, load_table(tmp_path / "new.csv"))
    assert np.isfinite(predictions.interval).all()
    assert any("has no number on 1 of 2 rows" in remark for remark in predictions.remarks())


def test_files_in_different_units_are_joined_in_those_of_the_first(tmp_path):
    (tmp_path / "a.csv").write_text("E [MeV],y\n1,1\n2,2\n")
    (tmp_path / "b.csv").write_text("E [meV],y\n3e9,3\n4e9,4\n")
    assert load_table([tmp_path / "a.csv", tmp_path / "b.csv"]).numbers("E [MeV]") == pytest.approx(
        [1, 2, 3, 4]
    )


def test_only_a_model_is_written_over(line, tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1,2\n2,4.1\n3,6\n4,8.2\n")
    (settings := tmp_path / "settings.json").write_text('{"theme": "dark"}')
    line.save(model := tmp_path / "model.json")
    refused, taken = (
        CliRunner().invoke(app, ["fit", "k*x", str(tmp_path / "t.csv"), "--out", str(out)])
        for out in (settings, model)
    )
    assert refused.exit_code and settings.read_text() == '{"theme": "dark"}'
    assert not taken.exit_code and symlab.load_model(model).target == "y"


def test_a_command_is_quoted_as_cmd_exe_needs():
    words = ["symlab", r"C:\my data\a.csv", "--cut", 'name == "x"', "50%", "dir x\\"]
    expected = r'symlab "C:\my data\a.csv" --cut "name == ""x""" "50"^%"" "dir x\\"'
    assert command_line(words, for_windows=True) == expected
