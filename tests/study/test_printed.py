import re

import numpy as np
import pandas as pd
import pytest
from programs import CLASSIC, random_program
from searches import run_inline

from symlab.expression.parser import parse
from symlab.figures.parity import bulk
from symlab.figures.report import html_report
from symlab.model import Equation, Scaling
from symlab.study.analysis.printed import digits_needed, with_terms_collected
from symlab.study.examples import EXAMPLES
from symlab.study.launching import with_targets
from symlab.study.settings import load_preset
from symlab.tables import catalog
from symlab.tables.describing import describe
from symlab.tables.request import Description
from symlab.tables.table import Table

NAMES = ("a", "b")
X = np.random.default_rng(0).normal(size=(200, 2))


def test_like_terms_are_collected_and_constants_folded():
    equation = Equation(parse("a + a + (b - 2*3) + a + a + psqrt(b + b)", NAMES), NAMES)
    assert with_terms_collected(equation, X).formula() == "4*a + b - 6 + psqrt(2*b)"


@pytest.mark.parametrize("seed", range(12))
def test_a_copy_by_hand_of_an_evolved_equation_gives_its_values(seed):
    evolved = Equation(
        random_program(np.random.default_rng(seed), 60, 2, CLASSIC), NAMES, Scaling.standard(X)
    )
    shown = with_terms_collected(evolved, X)
    copy = Equation(parse(shown.formula(digits_needed(shown, X)), NAMES), NAMES)
    expected = evolved.predict(X)
    np.testing.assert_allclose(copy.predict(X), expected, 1e-4, 2e-3 * np.nanstd(expected))


def test_a_constant_beside_a_protection_gets_the_digits_that_it_needs():
    rows = np.vstack([X, [[1.2355681, 0.0]]])
    assert digits_needed(Equation(parse("a - 1.2345671", NAMES), NAMES), rows) == 5
    assert digits_needed(Equation(parse("plog(a - 1.2345671)", NAMES), NAMES), rows) == 7


def test_two_wild_values_do_not_set_the_frame():
    assert bulk(np.r_[np.arange(18.0), 1e6, 2e6]) == (0, 17)


def test_the_report_defines_a_derived_column_and_a_kept_dataset_takes_further_targets():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "z": X[:, 0] ** 2, "y": X.prod(axis=1)})
    asked = Description(target="y", derive=("both = a*b",), features=("both", "z"))
    data = describe(Table("t", frame), asked)
    results = run_inline(data, load_preset().with_changes(folds=2, ranges={"generations": 1}))
    assert len(re.findall("<mtext>both</mtext>", html_report(results))) >= 2
    kept = catalog.keep(data)
    targets = with_targets(kept, catalog.load(kept), ["z"])
    assert [(each.target, each.features) for each in targets] == [("y", ("both",)), ("z", ("both",))]


@pytest.mark.parametrize(
    "example", [each for each in EXAMPLES if not each.description.time], ids=lambda example: example.name
)
def test_each_example_finds_the_law_that_its_rows_were_drawn_around(example):
    law = {
        "orbits": "365.25*a**1.5",
        "spectrum": "20 + 150*exp(-(E - 661.7)**2/32)",
        "discharges": "cell.map(@AMPLITUDES)*exp(-t/2.7)",
        "spring": "-4.2*x - 0.6*v**3",
    }[example.name]
    data = example.dataset()
    amplitudes = {"AMPLITUDES": dict(zip("abcd", (2.3, 4.1, 6.4, 9.2), strict=True))}
    truth = data.frame.eval(law, local_dict=amplitudes, engine="python").to_numpy(float)
    results = run_inline(data, example.settings())
    np.testing.assert_allclose(results.predicted, truth, 0.06, 0.01 * truth.std())
    assert results.equations[0].nodes <= 12 and not results.warnings
