"""Terms and the bridge to SymPy."""

import numpy as np
import pytest
import sympy
from programs import AWKWARD_NAMES, CLASSIC, awkward_rows, deep_program, random_program, well_conditioned

from symlab.expression.operators import OPERATORS
from symlab.expression.parser import parse
from symlab.expression.printing.text import to_text
from symlab.expression.program import Program
from symlab.expression.terms import additive_terms, merge_constants, sum_of
from symlab.model import Equation, Scaling

COLUMNS = ("a", "b", "c")


def equation(formula, scaling=None):
    return Equation(parse(formula, COLUMNS), COLUMNS, scaling)


def test_terms_come_in_order_with_their_signs_and_with_like_terms_collected():
    terms = additive_terms(parse("2*(a - (b + 3)/4) - a*(b + c) + 1", COLUMNS))
    assert [to_text(term, COLUMNS) for term in terms] == ["2*a", "-0.5*b", "-0.5", "-a*(b + c)"]


def test_merging_leaves_one_constant_in_a_product():
    assert to_text(merge_constants(parse("2*(a/4)*(3*b) + sqrt(4)", COLUMNS)), COLUMNS) == "1.5*(a*b) + 2"


@pytest.mark.parametrize("rewrite", [merge_constants, lambda program: sum_of(additive_terms(program))])
def test_a_rewritten_program_keeps_its_values(rewrite):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 3))
    for index in range(200):
        program = random_program(
            rng, 2 + index % 20, operators=[*OPERATORS, *["add", "sub", "mul", "div"] * 8]
        )
        rows = well_conditioned(program, X) & np.isfinite(program.evaluate(X))
        np.testing.assert_allclose(rewrite(program).evaluate(X)[rows], program.evaluate(X)[rows], 1e-9, 1e-12)


def test_to_sympy_gives_what_predict_gives_through_lambdify():
    rng = np.random.default_rng(1)
    X, scaling = awkward_rows(rng), Scaling((0.25, -3e-5, 0.0), (2.0, 1e-2, 1.0))
    programs = [
        Program.apply(name, *map(Program.variable, range(op.arity))) for name, op in OPERATORS.items()
    ]
    programs += [random_program(rng, 4 + index % 12) for index in range(60)]
    programs += [
        random_program(rng, 60, operators=CLASSIC),
        deep_program(60),
        parse("a/a + 1/0.5^c", COLUMNS),
    ]
    for index, program in enumerate(programs):
        typed = Equation(program, COLUMNS, scaling if index % 3 == 0 else None)
        expected = typed.predict(X)
        rows = well_conditioned(typed.raw_program(), X) & np.isfinite(expected)
        with np.errstate(all="ignore"):
            found = sympy.lambdify(sympy.symbols(COLUMNS), typed.to_sympy(), ["scipy", "numpy"])(*X.T)
        np.testing.assert_allclose(
            np.broadcast_to(found, len(X))[rows], expected[rows], 1e-9, err_msg=str(typed)
        )


def test_every_column_is_an_ordinary_sympy_symbol():
    terms = [
        Program.apply("mul", Program.constant(i + 1), Program.variable(i)) for i in range(len(AWKWARD_NAMES))
    ]
    expression = Equation(sum_of(terms), AWKWARD_NAMES).to_sympy()
    assert [expression.diff(sympy.Symbol(name)) for name in AWKWARD_NAMES] == list(range(1, len(terms) + 1))


def test_sympy_is_given_no_chance_to_change_the_meaning_but_simplifies_when_asked():
    a, b = sympy.symbols("a b")
    assert equation("a/a").to_sympy() != 1
    assert equation("cbrt(a)").to_sympy().subs(a, -8) == -2
    assert equation("pdiv(a, b) + plog(b)").to_sympy().subs({a: 5, b: 0.001}) == 1
    assert equation("plog(a)").to_sympy().diff(a).subs(a, -4) == sympy.Rational(-1, 4)
    assert equation("plog(a)").to_sympy().rewrite(sympy.Piecewise).is_Piecewise
    assert (
        sympy.simplify(equation("a*b/a + 2*a", Scaling((1.0, 0.0, 0.0), (2.0, 1.0, 1.0))).to_sympy())
        == a + b - 1
    )
