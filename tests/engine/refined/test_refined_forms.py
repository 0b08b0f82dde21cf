"""The algebra and the compiled least squares, against the program evaluator and SciPy."""

import numpy as np
import pytest
from scipy.optimize import curve_fit

from symlab.engine.refined.initializers.sparse import sparse_fit
from symlab.engine.refined.linearisation import fold_errors
from symlab.engine.refined.risk import Probes, stretched
from symlab.engine.refined.tape import Tape, make_table
from symlab.expression.algebra import Grammar, expanded, simplify
from symlab.expression.conversion import from_program, to_program
from symlab.expression.operators import OPERATORS
from symlab.expression.parser import parse
from symlab.expression.printing.text import to_text
from symlab.expression.program import Program

COLUMNS = ("a", "b", "p")
GRAMMAR = Grammar(frozenset(OPERATORS), positive=frozenset({2}))
X = np.random.default_rng(0).uniform([-2, -2, 0.2], 2, (150, 3))


def form_of(formula):
    return simplify(from_program(parse(formula, COLUMNS)), GRAMMAR)


def random_program(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        constant = rng.choice([-1.0, 1.0, 2.0, 0.5, rng.normal()])
        return Program.variable(rng.integers(3)) if rng.random() < 0.6 else Program.constant(constant)
    names = ["add", "sub", "mul", "div"] * 3 + [
        "neg",
        "square",
        "sqrt",
        "exp",
        "log",
        "sin",
        "cos",
        "abs",
        "max",
    ]
    name = rng.choice(names)
    return Program.apply(str(name), *(random_program(rng, depth - 1) for _ in range(OPERATORS[name].arity)))


@pytest.mark.parametrize(
    "rewrite", [simplify, lambda form, grammar: expanded(simplify(form, grammar), grammar)]
)
def test_rewriting_never_changes_values(rewrite):
    rng, checked = np.random.default_rng(1), 0
    for _ in range(600):
        program = random_program(rng, 4)
        before = program.evaluate(X)
        # Rows on which rounding alone changes the value, or that have none, prove nothing.
        sound = np.isclose(before, program.evaluate(X * (1 + 1e-12)), rtol=1e-9) & (np.abs(before) < 1e6)
        try:
            after = to_program(rewrite(from_program(program), GRAMMAR), GRAMMAR.functions).evaluate(X)
        except ArithmeticError:
            continue
        assert after[sound] == pytest.approx(before[sound], rel=1e-6, abs=1e-7), to_text(program, COLUMNS)
        checked += sound.any()
    assert checked > 400


@pytest.mark.parametrize(
    ("formula", "simple"),
    [
        ("a*b/a + b", "2*b"),
        ("sqrt(a**2)", "abs(a)"),
        ("sqrt(p**2)", "p"),
        ("a**2/b**2", "(a/b)**2"),
        ("exp(a)*exp(b)", "exp(a + b)"),
        ("sin(a + pi/2)", "cos(a)"),
        ("3*a - 3*b", "3*(a - b)"),
        ("-(a - b)*p", "p*(b - a)"),
    ],
)
def test_simplifying_gives_what_one_would_write(formula, simple):
    assert to_text(to_program(form_of(formula), GRAMMAR.functions), COLUMNS) == simple


def test_a_form_is_written_with_the_allowed_functions_or_not_at_all():
    assert to_text(to_program(form_of("a**2 - b"), frozenset({"mul"})), COLUMNS) == "a*a - 1*b"
    assert to_program(form_of("a/b"), frozenset({"add", "mul", "sin"})) is None


def test_the_compiled_slopes_match_differences_of_the_program():
    tape = Tape(form_of("2*p**1.3*sin(0.7*a + 0.2)/(3 + 0.5*b) + 0.4*max(0.3*a, b) + 1.5*log(p + 0.3*b**2)"))
    slopes = tape.linearise(make_table(X, np.zeros(len(X)), np.ones(len(X)))).slopes[:, : len(X)]
    before = to_program(tape.form, GRAMMAR.functions).evaluate(X)
    for slope, index in zip(slopes, np.flatnonzero(tape.free), strict=True):
        tape.constants[index] += 1e-7
        after = to_program(tape.form, GRAMMAR.functions).evaluate(X)
        tape.constants[index] -= 1e-7
        assert slope * len(X) ** 0.5 == pytest.approx((after - before) / 1e-7, abs=1e-4)


def test_inner_constants_reach_the_optimum_that_scipy_finds():
    rng = np.random.default_rng(2)
    y, sigma = 2 * np.exp(-0.8 * X[:, 2]) + 0.5 + rng.normal(0, 0.02, len(X)), rng.uniform(1, 3, len(X))
    expected = curve_fit(lambda p, a, k, c: a * np.exp(k * p) + c, X[:, 2], y, (1, -0.5, 0), sigma)[0]
    tape = Tape(form_of("exp(-0.5*p) + 0.1"))
    tape.fit(make_table(X, y, sigma**-2), 30)
    assert tape.constants[tape.free] == pytest.approx(expected, rel=1e-3)


def test_fold_errors_equal_refitting_without_each_fold():
    y = X[:, 0] + np.sin(3 * X[:, 1])
    design, bounds = np.column_stack([X[:, :2], np.ones(len(X))]), np.array([0, 20, 90, 150])
    expected = []
    for rows in np.split(np.arange(len(X)), bounds[1:-1]):
        weights = np.linalg.lstsq(np.delete(design, rows, axis=0), np.delete(y, rows))[0]
        expected.append(np.sum((design[rows] @ weights - y[rows]) ** 2) / len(X))
    linearised = Tape(form_of("a + 2*b + 3")).linearise(make_table(X, y, np.ones(len(X))))
    assert fold_errors(linearised, bounds) == pytest.approx(expected)


def test_a_sparse_sum_is_found_among_more_atoms_than_rows():
    atoms = np.random.default_rng(3).uniform(1, 2, (400, 100))
    chosen, weights = sparse_fit(atoms, 2 * atoms[7] - atoms[300] + 0.01 * atoms[50], inexact=1)
    assert dict(zip(chosen.tolist(), weights, strict=True)) == pytest.approx({7: 2, 300: -1, 50: 0.01})


@np.errstate(all="ignore")
def test_poles_and_edges_count_against_a_form_the_more_the_nearer_they_are():
    probes = Probes(np.vstack([X, stretched(X)]), np.ones(3))
    far, near, among, outside = (
        probes.risk(parse(formula, COLUMNS))
        for formula in ("1/(a + 9)", "log(a + 2.05)", "1/(a + 1)", "log(a)")
    )
    assert far == 1 < near < among < outside == np.inf
