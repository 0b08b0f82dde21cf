"""The line shapes, integrals, comparisons and pasted formulas, against SciPy."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from symlab import InputError
from symlab.expression.formula import parse_formula
from symlab.expression.parser import parse
from symlab.model import Equation

X = np.linspace(-6, 14, 41)


def values(formula, x=X):
    return parse(formula, ["x"]).evaluate(x[:, None])


def landau(x):
    return (
        integrate.quad(lambda t: np.exp(-t * np.log(t) - x * t) * np.sin(np.pi * t), 0, 60, limit=200)[0]
        / np.pi
    )


SHAPES = {
    "gauss(x, 1, 2)": stats.norm(1, 2).pdf,
    "lorentz(x, 1, 2)": stats.cauchy(1, 2).pdf,
    "voigt(x, 1, 2, 0.5)": lambda x: special.voigt_profile(x - 1, 2, 0.5),
    "landau(x, 1, 3)": lambda x: np.vectorize(landau)((x - 1) / 3) / 3,
    "crystalball(x, 1, 2, 1.3, 3.5)": stats.crystalball(1.3, 3.5, 1, 2).pdf,
    "crystalball(x, 1, 2, -1.3, 3.5)": lambda x: stats.crystalball(1.3, 3.5, -1, 2).pdf(-x),
    "emg(x, 1, 2, 3)": stats.exponnorm(1.5, 1, 2).pdf,
    "emg(x, 1, 2, -3)": lambda x: stats.exponnorm(1.5, -1, 2).pdf(-x),
    "emg(x, 1, 2, 0.002)": stats.exponnorm(0.001, 1, 2).pdf,
}


@pytest.mark.parametrize("formula", SHAPES)
def test_a_line_shape_is_scipys_density_and_prints_by_name(formula):
    assert values(formula) == pytest.approx(SHAPES[formula](X), rel=1e-7)
    equation = Equation(parse(f"7*{formula}", ["x"]), ("x",))
    assert equation.formula() == f"7*{formula}" and equation.nodes == formula.count(",") + 4
    assert formula.partition("(")[0] in equation.typeset().latex()


def test_integrals_are_right_to_eight_figures():
    ends = np.geomspace(0.01, 600, 12)
    debye = [
        integrate.quad(lambda u: u**4 / np.expm1(u) / -np.expm1(-u), 0, end, epsrel=1e-12)[0] for end in ends
    ]
    assert values("integral(u^4*exp(u)/expm1(u)/expm1(u), u, 0, x)", ends) == pytest.approx(debye, rel=1e-8)
    assert values("integral(u^x*exp(-u), u, 0, inf)", X[13:22]) == pytest.approx(
        special.gamma(X[13:22] + 1), rel=1e-8
    )
    assert values("integral(abs(u - 1), u, 0, x)") == pytest.approx(
        (np.abs(X - 1) * (X - 1) + 1) / 2, abs=1e-9
    )


def test_a_smeared_decay_and_a_smeared_box_are_right_to_five_figures():
    assert values("smear(step(x - 1)*exp((1 - x)/3)/3, x, 2)") == pytest.approx(
        values("emg(x, 1, 2, 3)"), rel=1e-5
    )
    box = stats.norm.cdf(X, 1, 2) - stats.norm.cdf(X, 4, 2)
    assert values("smear(1 < x < 4, x, 2)") == pytest.approx(box, abs=1e-7)


@pytest.mark.parametrize(
    "formula",
    [
        "A*integral(u**2/(exp(u - x) + 1), u, 0, inf)",
        "integral(gauss(u, m, s), u, a, x) + smear(step(x)*exp(-x/tau), x, s)",
        "where(x < 90, a, b*sqrt(x - 90)) + (x >= c)*gamma",
    ],
)
def test_a_formula_prints_as_it_was_typed(formula):
    assert parse_formula(formula, ["x"]).text() == formula


def test_a_branch_that_is_off_needs_no_value_and_a_missing_input_stays_missing():
    assert values("where(x > 0, log(x), sqrt(-x))", np.array([-4.0, 1.0])).tolist() == [2, 0]
    assert values("(x < 0 or x > 2) + 2*(x == 1)", np.array([-1.0, 0, 1, 3])).tolist() == [1, 0, 2, 1]
    assert np.isnan(values("where(log(x) < 1, 1, 2)", np.array([-1.0]))).all()


def test_a_users_definition_wins_and_a_bare_name_is_a_parameter():
    assert values("gauss(u) = 2*u; sinc(u) = u + 1; gauss(x) + sinc(x)") == pytest.approx(3 * X + 1)
    assert [each.name for each in parse_formula("gamma*x + landau + sign*j0", ["x"]).unknowns] == [
        *("gamma", "landau", "sign", "j0")
    ]


@pytest.mark.parametrize(
    ("pasted", "meant"),
    [
        ("p[0]*np.exp(-t/p[1]) + math.pi*np.e", "p0*exp(-t/p1) + pi*exp(1)"),
        ("[0]*TMath::Exp(-x/[tau])*TMath::Pi()", "p0*exp(-t/tau)*pi"),
        ("a.*t.^2./b + np.sinc(t)", "a*t^2/b + sinc(pi*t)"),
        ("gaus(0) + pol1(3)", "p0*exp(-0.5*((t - p1)/p2)^2) + (p3 + p4*t)"),
        ("expo + pol2", "exp(p0 + p1*t) + (p2 + p3*t + p4*t^2)"),
        ("par[0]*TMath::BreitWigner(x[0], m, w)", "par0*lorentz(t, m, w/2)"),
    ],
)
def test_a_pasted_formula_means_what_it_did_where_it_came_from(pasted, meant):
    assert parse_formula(pasted, ["t"]) == parse_formula(meant, ["t"])


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("lambda x, a: a*x", "only the formula"),
        ("x > 1 ? a : b", "where"),
        ("2x", r"with \*"),
        ("gaussian(x, m, s)", "Did you mean gauss"),
        ("gauss(x, m)", "gauss.x, mu, sigma"),
        ("integral(x, 0, 1)", "integral.f, u, a, b"),
        ("integral(integral(u*v, v, 0, 1), u, 0, x)", "inside another"),
    ],
)
def test_anything_else_gets_a_hint(typed, hint):
    with pytest.raises(InputError, match=hint):
        parse_formula(typed, ["x"])
