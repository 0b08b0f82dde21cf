import math
import random

import numpy as np
import pytest
from programs import AWKWARD_NAMES, awkward_rows, random_program

from symlab.errors import InputError
from symlab.expression.parser import MAX_LENGTH, MAX_NESTING, FormulaError, parse
from symlab.expression.printing.text import number_text, to_text
from symlab.model import Equation, Scaling

COLUMNS = ("a", "rise time", "Gain")
A, B, C = 0.5, 3.0, -2.0


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a^2 + a**3", A**2 + A**3),
        ("-a^2", -(A**2)),
        ("2^3^2", 512),
        ("2^-a*3", 2**-A * 3),
        ("a - `rise time` - Gain", A - B - C),
        ("a/X1/X2", A / B / C),
        ("ln(a) + LOG(a) + log10(X1)", 2 * math.log(A) + math.log10(B)),
        ("pi*e + π", math.pi * math.e + math.pi),
        ("1e-5*x1 + .5 + 2. + 1E+3", 1e-5 * B + 1002.5),
        ("gain × 2 − a² ÷ X1³", C * 2 - A**2 / B**3),
        ("max(a, X1, X2) + min(a, X2)", B + C),
        ("y = arctan(a)\n + cbrt(-8)", math.atan(A) - 2),
        ("add(mul(X0, X1), -0.5)", A * B - 0.5),
        ("plog(Gain) + pdiv(a, 0) + psqrt(-4)", math.log(2) + 3),
    ],
)
def test_a_formula_means_what_people_type(formula, expected):
    assert parse(formula, COLUMNS).evaluate(np.array([[A, B, C]])) == pytest.approx([expected], rel=1e-14)


@pytest.mark.parametrize(
    ("formula", "position", "words"),
    [
        ("", 0, "end of the formula"),
        ("a +", 3, "end of the formula"),
        ("(a + 1", 6, 'expected ")"'),
        ("a + 1)", 5, "expected an operator"),
        ("2a", 1, "expected an operator"),
        ("1,5*a", 1, "expected an operator"),
        ("a*Gian", 2, "Did you mean Gain?"),
        ("rise time", 0, 'no column "rise"'),
        ("a + `rise time", 4, "never closed"),
        ("X3", 0, 'no column "X3"'),
        ("1 + sqrt a", 4, "needs brackets"),
        ("log(a, 10)", 0, "takes 1 argument"),
        ("1e999", 0, "too large"),
        ("a*1e-999", 2, "too small"),
        ("__import__('os')", 0, "not a function"),
        ("a.real", 1, "expected an operator"),
        ("a if a else 1", 2, "expected an operator"),
        ("[a]", 0, "expected a number"),
    ],
)
def test_an_error_says_what_is_wrong_and_points_at_the_place(formula, position, words):
    with pytest.raises(FormulaError) as caught:
        parse(formula, COLUMNS)
    sentence, excerpt, pointer = str(caught.value).split("\n")
    assert words in sentence
    assert (caught.value.position, pointer.index("^"), excerpt) == (position, position, formula)


def test_a_number_such_as_x1_is_never_silently_taken_for_another_column():
    assert parse("x1 + x2", ["x1", "x2"]) == parse("X0 + X1", ["x1", "x2"])
    assert parse("X1", ["x0", "x1"]).variables == (1,)
    assert parse("X1", ["X1", "X2"]).variables == (0,)
    with pytest.raises(FormulaError, match='could be "x1", or column number 1'):
        parse("X1", ["x1", "x2"])
    with pytest.raises(FormulaError, match='no column "X0"'):
        parse("X0 + X1", ["X1", "X2"])


def test_length_and_nesting_have_limits():
    assert parse("(" * (MAX_NESTING - 1) + "a" + ")" * (MAX_NESTING - 1), COLUMNS).nodes == 1
    assert parse("max(" + "a," * (MAX_LENGTH // 2 - 4) + "a)", COLUMNS).variables == (0,)
    for opening in ("(", "-", "sin(", "a^"):
        with pytest.raises(FormulaError, match=f"nested more than {MAX_NESTING}"):
            parse(opening * 5000 + "a", COLUMNS)
    with pytest.raises(InputError, match="limit is 100,000"):
        parse("a+" * MAX_LENGTH, COLUMNS)


def test_a_printed_formula_reads_back_to_the_same_values_whatever_the_columns_are_called():
    rng, count = np.random.default_rng(0), len(AWKWARD_NAMES)
    X = awkward_rows(rng, 20, count)
    scaling = Scaling(tuple(rng.normal(size=count).tolist()), tuple((rng.random(count) * 1e-5).tolist()))
    seen = set()
    for index in range(300):
        equation = Equation(
            random_program(rng, 1 + index % 25, count), AWKWARD_NAMES, scaling if index % 3 else None
        )
        again = Equation(parse(equation.formula(), AWKWARD_NAMES), AWKWARD_NAMES)
        np.testing.assert_array_equal(again.predict(X), equation.predict(X), err_msg=equation.formula())
        seen |= set(again.variables)
    assert seen == set(AWKWARD_NAMES)


def test_fuzzed_text_gives_a_program_or_an_error_that_points_into_it():
    rng, programs = random.Random(0), np.random.default_rng(0)
    pieces = [
        *"()+-*/^,.`=e019 \n\t\\'\"[]{};:!<>|&%$²³π−µ٣\0\ud800",
        "**",
        "1e",
        "X0",
        "x9",
        "sin",
        "max(",
        *COLUMNS,
    ]
    X, read = awkward_rows(programs, 4), 0
    for _ in range(4000):
        text = to_text(random_program(programs, rng.randint(1, 9)), COLUMNS) if rng.random() < 0.8 else ""
        for _ in range(rng.randint(1, 2 if text else 8)):
            at = rng.randint(0, len(text))
            text = text[:at] + rng.choice(pieces) + text[at + rng.randint(0, 2) :]
        try:
            program = parse(text, COLUMNS)
        except FormulaError as error:
            assert 0 <= error.position <= len(text)
        else:
            read += 1
            np.testing.assert_array_equal(
                parse(to_text(program, COLUMNS), COLUMNS).evaluate(X), program.evaluate(X)
            )
    assert 100 < read < 3000


@pytest.mark.parametrize(
    ("typed", "written"),
    [("140200000000000", "1.402e+14"), ("-3000000", "-3e+06"), ("1700000123", "1700000123")],
)
def test_a_long_row_of_zeros_is_written_as_an_exponent(typed, written):
    assert number_text(float(typed)) == written and float(written) == float(typed)
