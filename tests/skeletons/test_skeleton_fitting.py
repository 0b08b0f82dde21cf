import numpy as np
import pytest
import sympy
from scipy.optimize import approx_fprime, curve_fit

from symlab.expression.parser import parse
from symlab.skeletons import editing
from symlab.skeletons.fitting import Curves, descend, fit_form, improve
from symlab.skeletons.growth import Grower
from symlab.skeletons.ranking import rank_skeletons
from symlab.skeletons.reshaping import reshaped
from symlab.skeletons.sets import Sets
from symlab.skeletons.slicing import along
from symlab.skeletons.sums import Trace, constants, evaluate, from_form, with_constants
from symlab.skeletons.training.generator import Generator
from symlab.skeletons.transformer.tokens import from_prefix
from symlab.skeletons.truth import true_skeleton
from symlab.skeletons.writing import skeleton_text, to_program, to_skeleton

X = np.linspace(-4, 4, 128)
A = np.array([[0.8], [1.3], [1.9], [2.6]])


def random_trees(count):
    generator = Generator(11)
    for _ in range(count):
        tree = from_form(generator.form())
        yield with_constants(tree, generator.rng.uniform(0.3, 1.2, constants(tree).shape))


def fitted(tokens, y):
    rng, curves = np.random.default_rng(0), Curves(X[:, None], y, np.ones_like(y))
    fit = fit_form(from_prefix(tokens.split()), curves, rng)
    for _ in range(3):
        fit = improve(fit, curves, rng)
    return descend(fit.tree, curves, 40, 1e-9).tree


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
    np.testing.assert_allclose(evaluate(fitted(tokens, y), X[:, None]), y, atol=1e-5)


def test_a_noisy_fit_is_the_one_scipy_finds():
    y = 2 * np.tanh(A * X + 1) + np.random.default_rng(0).normal(0, 0.05, (4, 128))
    for ours, curve in zip(evaluate(fitted("tanh x", y), X[:, None]), y, strict=True):
        a, b, c, d = curve_fit(lambda x, a, b, c, d: a * np.tanh(b * x + c) + d, X, curve)[0]
        np.testing.assert_allclose(ours, a * np.tanh(b * X + c) + d, atol=1e-4)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_derivatives_agree_with_finite_differences():
    x = np.array([[0.6], [1.1]])
    for tree in random_trees(100):
        expected = approx_fprime(
            constants(tree)[0], lambda c, t=tree: evaluate(with_constants(t, c[None]), x)[0]
        )
        np.testing.assert_allclose(np.vstack(Trace(tree, x).jacobian()).T, expected, rtol=1e-3, atol=1e-5)


def test_tidying_and_writing_keep_a_trees_values():
    x = np.linspace(0.5, 1.5, 5)[:, None]
    for tree in random_trees(200):
        program = to_program(editing.readable(editing.with_monic_logarithms(editing.tidy(tree))))
        np.testing.assert_allclose(program.evaluate(x), evaluate(tree, x)[0], rtol=1e-6)


def test_sympy_reads_a_skeleton_with_every_constant_numbered():
    for tree in random_trees(30):
        names = {symbol.name for symbol in sympy.sympify(skeleton_text(to_skeleton(tree))).free_symbols}
        assert names == {"x", *(f"c{index}" for index in range(constants(tree).size))}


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


def test_a_wave_that_turns_ever_faster_near_a_pole_is_fitted_from_a_rough_start():
    x = np.random.default_rng(0).uniform(-2, 2, (3000, 1))
    y = np.cos(2 / (x.T + 0.5))
    start = along(parse("cos(2.03/(a + 0.504))", "a"), 0, A[:1])
    tree = Grower(Curves(x, y, np.ones_like(y)), [], 1e-12, 0.0).steady(start).tree
    assert np.median(np.abs(evaluate(tree, x) - y)) < 1e-6


def test_changing_one_function_leads_from_a_near_fit_to_the_exact_one():
    y = np.exp(np.sin(A * X) / 2)
    curves = Curves(X[:, None], y, np.ones_like(y))
    changed = reshaped(fitted("sin x", y), curves, np.random.default_rng(0))
    best = min(changed, key=lambda each: each.costs.sum())
    np.testing.assert_allclose(evaluate(descend(best.tree, curves, 20).tree, X[:, None]), y, atol=1e-7)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("(b*a - 2)**3/b", "c0*(x + c1)**3 + c2"),
        ("b - exp(a*b + 1)*a**4", "c0*x**4*exp(c1*x) + c2"),
        ("log(3*a*b) + atan(b)", "c0*log(x) + c1"),
        ("(a + b)**b", "c0*(x + c1)**c2 + c3"),
    ],
)
def test_a_formula_along_one_variable_keeps_its_values_with_the_fewest_constants(formula, expected):
    program, anchors, x = parse(formula, "ab"), np.hstack([A, A]), np.linspace(1, 2, 5)
    tree = along(program, 0, anchors)
    assert skeleton_text(to_skeleton(tree)) == expected
    for curve, b in zip(evaluate(tree, x[:, None]), A[:, 0], strict=True):
        np.testing.assert_allclose(curve, program.evaluate(np.column_stack([x, b + 0 * x])))


def test_a_function_that_skeletons_lack_gives_no_skeleton():
    assert along(parse("atan(a)", "a"), 0, A) is None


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
    for variable, text in enumerate(expected):
        skeleton, parts = true_skeleton(program, variable)
        assert skeleton_text(skeleton) == text
        inputs = np.column_stack([rows[:, variable], *(part.evaluate(rows) for part in parts)])
        np.testing.assert_allclose(skeleton.evaluate(inputs), program.evaluate(rows))
