import numpy as np
import pytest
import sympy
from scipy.optimize import curve_fit

from symlab.expression.conversion import to_program
from symlab.expression.operators import OPERATORS
from symlab.expression.parser import parse
from symlab.fitting.multistart import Curves
from symlab.fitting.tape import EXPONENT, FormTape
from symlab.skeletons.fitting import descend, fit_tree, improve
from symlab.skeletons.ranking import rank_skeletons, substituted
from symlab.skeletons.sets import Sets
from symlab.skeletons.skeleton import Skeleton, skeleton_text
from symlab.skeletons.training.generator import Generator
from symlab.skeletons.transformer.tokens import from_prefix
from symlab.skeletons.truth import true_skeleton

X = np.linspace(-4, 4, 128)
A = np.array([[0.8], [1.3], [1.9], [2.6]])


def random_skeletons(count):
    generator = Generator(11)
    for _ in range(count):
        tape = FormTape(form := generator.form().form())
        drawn = generator.rng.uniform(0.3, 1.2, (3, len(tape.constants)))
        yield Skeleton(form, np.where(tape.roles == EXPONENT, tape.constants, drawn))


def values(skeleton, x=X):
    programs = (to_program(form, frozenset(OPERATORS)) for form in skeleton.forms)
    return np.array([program.evaluate(x[:, None]) for program in programs])


def fitted(tokens, y):
    rng, curves = np.random.default_rng(0), Curves(X[:, None], y, np.ones_like(y))
    fit = fit_tree(from_prefix(tokens.split()), curves, rng)
    for _ in range(3):
        fit = improve(fit, curves, rng, 512)
    return descend(fit.skeleton, curves, 100, 1e-9).skeleton


@pytest.mark.parametrize(
    ("tokens", "y"),
    [
        ("add x sin x", A * X + np.sin(5 * A * X + A)),
        ("sin x2", np.cos(A * X * X) / A),
        ("inv x", A / (X - A)),
        ("inv sin x", 1 / (np.sin(4 * X) + 1 + A)),
    ],
)
def test_each_set_gets_its_own_frequency_or_pole(tokens, y):
    np.testing.assert_allclose(values(fitted(tokens, y)), y, atol=1e-5)


def test_a_noisy_fit_is_the_one_scipy_finds():
    y = 2 * np.tanh(A * X + 1) + np.random.default_rng(0).normal(0, 0.05, (4, 128))
    for ours, curve in zip(values(fitted("tanh x", y)), y, strict=True):
        a, b, c, d = curve_fit(lambda x, a, b, c, d: a * np.tanh(b * x + c) + d, X, curve)[0]
        np.testing.assert_allclose(ours, a * np.tanh(b * X + c) + d, atol=1e-4)


def test_screening_gives_the_misfit_of_linear_least_squares():
    y = np.random.default_rng(0).normal(size=(2, 128))
    weights = np.array([1 + X**2, X > 0])
    tape = FormTape(from_prefix(["sin", "x"]).form())
    starts = np.tile(tape.constants, (3, 1))
    starts[:, 1] = 0.5, 2, 7
    for misfits, frequency in zip(
        Curves(X[:, None], y, weights).screen(tape, starts), starts[:, 1], strict=True
    ):
        basis = np.column_stack([np.sin(frequency * X + 1), np.ones(128)])
        expected = [
            np.linalg.lstsq(basis * w[:, None], each * w)[1][0] for each, w in zip(y, weights, strict=True)
        ]
        np.testing.assert_allclose(misfits, expected)


def test_tidying_keeps_every_sets_values():
    x = np.linspace(0.5, 1.5, 5)
    for skeleton in random_skeletons(200):
        np.testing.assert_allclose(values(skeleton.tidied(), x), values(skeleton, x), rtol=1e-6)


def test_sympy_reads_a_skeleton_with_every_constant_numbered():
    for skeleton in random_skeletons(30):
        names = {symbol.name for symbol in sympy.sympify(skeleton_text(skeleton.program())).free_symbols}
        assert names == {"x", *(f"c{index}" for index in range(skeleton.tape().free.sum()))}


@pytest.mark.parametrize(
    ("expected", "y"),
    [
        ("c0*tanh(c1*x) + c2", A * np.tanh(X / 2) + A),
        ("c0*cos(c1*x) + c2", np.cos(2 * A * X)),
        ("c0*exp(c1*x**2) + c2", A * np.exp(-X * X / A)),
        ("c0*x + c1", A * X),
    ],
)
@pytest.mark.parametrize("unit", [1.0, 1e-12])
def test_the_best_skeleton_has_no_constant_to_spare_in_any_units(expected, y, unit):
    rng = np.random.default_rng(0)
    sets = Sets(X * unit, (y + rng.normal(0, 1e-3, y.shape)) / unit, A, np.full(y.shape, 1e-3 / unit))
    best, *others = rank_skeletons(sets, rng, proposals=8)
    assert best.skeleton == expected and best.correlation > 0.9999
    assert all(other.score >= best.score for other in others)


def test_a_form_outside_the_transformers_vocabulary_is_still_found():
    x = X + 5
    y = (np.log(x) - A) ** 3
    (best, *_) = rank_skeletons(Sets(x, y, A, np.full(y.shape, 1e-5)), np.random.default_rng(0), proposals=4)
    assert best.skeleton in ("c0*(log(x) + c1)**3 + c2", "c0*log(c1*x)**3 + c2")


def test_changing_one_function_leads_from_a_near_fit_to_the_exact_one():
    y = np.exp(np.sin(A * X) / 2)
    sets = Sets(X, y, A, np.ones_like(y))
    best = min(
        substituted(fitted("sin x", y), sets, np.random.default_rng(0)), key=lambda each: each.misfits.sum()
    )
    np.testing.assert_allclose(values(descend(best.skeleton, sets.curves, 100).skeleton), y, atol=1e-7)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("(b*a - 2)**3/b", "c0*(x + c1)**3 + c2"),
        ("b - exp(a*b + 1)*a**4", "c0*exp(c1*x)*x**4 + c2"),
        ("log(3*a*b) + atan(b)", "c0*log(x) + c1"),
        ("(a + b)**b", "c0*(x + c1)**c2 + c3"),
    ],
)
def test_a_formula_along_one_variable_keeps_its_values_with_the_fewest_constants(formula, expected):
    program, anchors, x = parse(formula, "ab"), np.hstack([A, A]), np.linspace(1, 2, 5)
    skeleton = Skeleton.along(program, 0, anchors).with_offset()
    assert skeleton_text(skeleton.program()) == expected
    for curve, b in zip(values(skeleton, x), A[:, 0], strict=True):
        np.testing.assert_allclose(curve, program.evaluate(np.column_stack([x, b + 0 * x])))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("sin(a + 1.2*b)*c**2/2", ["c0*sin(x + c1)", "c0*sin(c1*x + c2)", "c0*x**2"]),
        ("tanh(a/2) + abs(b)*cos(c**2/5)", ["tanh(c0*x) + c1", "c0*abs(x) + c1", "c0*cos(c1*x**2) + c2"]),
        ("2*a/b", ["c0*x", "c0/x", "c0"]),
    ],
)
def test_the_true_skeleton_is_the_formula_with_everything_else_as_constants(formula, expected):
    program, rows = parse(formula, "abc"), np.random.default_rng(0).uniform(1, 2, (5, 3))
    assert [skeleton_text(true_skeleton(program, variable, rows)) for variable in range(3)] == expected
