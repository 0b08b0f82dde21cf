"""The algebra of forms and the search's linear algebra, against the program evaluator and NumPy."""

import numpy as np
import pytest
from refined_rows import rows_of

from symlab.engine.refined.hazards import Probes
from symlab.engine.refined.initializers.sparse import sparse_fit
from symlab.engine.refined.linearisation import fold_errors
from symlab.expression.algebra import Grammar, expanded, simplify
from symlab.expression.conversion import from_program, to_program
from symlab.expression.operators import OPERATORS
from symlab.expression.parser import parse
from symlab.expression.printing.text import to_text
from symlab.expression.program import Program
from symlab.expression.rewriting import shortest
from symlab.fitting.cost import Cost
from symlab.fitting.tape import FormTape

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
    "rewrite",
    [
        simplify,
        lambda form, grammar: expanded(simplify(form, grammar), grammar),
        lambda form, grammar: shortest(simplify(form, grammar), grammar),
    ],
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
        ("b*exp(2*log(p) + a)", "b*exp(a)*p**2"),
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


def test_fold_errors_equal_refitting_without_each_fold():
    y = X[:, 0] + np.sin(3 * X[:, 1])
    design, bounds = np.column_stack([X[:, :2], np.ones(len(X))]), np.array([0, 20, 90, 150])
    expected = []
    for rows in np.split(np.arange(len(X)), bounds[1:-1]):
        weights = np.linalg.lstsq(np.delete(design, rows, axis=0), np.delete(y, rows))[0]
        expected.append(np.sum((design[rows] @ weights - y[rows]) ** 2))
    linearised = FormTape(form_of("a + 2*b + 3")).linearise(Cost.of(X, y))
    assert fold_errors(linearised, bounds) == pytest.approx(expected)


def test_a_sparse_sum_is_found_among_more_atoms_than_rows():
    atoms = np.random.default_rng(3).uniform(1, 2, (400, 100))
    chosen, weights = sparse_fit(atoms, 2 * atoms[7] - atoms[300] + 0.01 * atoms[50], inexact=1)
    assert dict(zip(chosen.tolist(), weights, strict=True)) == pytest.approx({7: 2, 300: -1, 50: 0.01})


@pytest.mark.parametrize(
    ("long", "short"),
    [
        ("p/(b*(p/(a*b) + 1))", "p/(b + p/a)"),
        ("a*p*(b/p - 1)", "a*(b - p)"),
        ("p*min(a/p, 1)", "min(a, p)"),
        ("a/max(1/p, 1)", "a*min(p, 1)"),
        ("a*b + a*p", "a*(b + p)"),
        ("-p*sin(a - b)", "p*sin(b - a)"),
        ("-p*log(a^2/b^2)", "p*log((b/a)^2)"),
    ],
)
def test_the_shortest_spelling_is_found(long, short):
    found, expected = to_program(shortest(form_of(long), GRAMMAR), GRAMMAR.functions), parse(short, COLUMNS)
    assert found.nodes == expected.nodes
    assert found.evaluate(X) == pytest.approx(expected.evaluate(X))


@np.errstate(all="ignore")
def test_edges_poles_and_ripples_count_against_a_form_the_more_the_worse_they_are():
    probes = Probes(rows_of(X.round(1), X[:, 0]))
    formulas = ("1/(a + 9)", "log(a + 2.05)", "b + 1e-6/(a + 1.01)", "sin(64*a)", "log(a)")
    far, near, pole, ripple, outside = (
        probes.hazard(FormTape(form_of(formula)), 1e-4) for formula in formulas
    )
    assert far == 0 < near < pole < ripple < outside == np.inf
