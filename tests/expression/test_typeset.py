import re
from xml.etree import ElementTree

import numpy as np
import pytest
from programs import AWKWARD_NAMES, CLASSIC, ELEMENTARY, deep_program, random_program, well_conditioned

from symlab.export import export
from symlab.expression.operators import COMPARISONS
from symlab.expression.parser import parse
from symlab.expression.program import Program
from symlab.expression.terms import sum_of
from symlab.model import Equation, Model, Scaling

COLUMNS = ("a", "b", "c")
SCALING = Scaling((0.25, -3e-5, 0.0), (2.0, 1e-2, 1.0))

# How a reader takes the notation, as rewrites into a typed formula.
READING = [
    (r"\\text\{(\w)\}", r"\1"),
    (r"([zuf])_\{(\w+)\}", r"\1_\2"),
    (r"([0-9.]+) \\times 10\^\{(-?\d+)\}", r"\1e\2"),
    (r"(?<![0-9.])10\^\{(-?\d+)\}", r"1e\1"),
    (r"\\mathrm\{(\w+)\}", r"\1"),
    (r"_\{(2|10)\}", r"\1"),
    (r"\\left\|", "abs("),
    (r"\\right[|)]", ")"),
    (r"\\left\(", "("),
    (r"\\sqrt\[3\]", "cbrt"),
    (r"\\theta", "step"),
    (r"\\delta", "equal"),
    (r"\\cdot|\\,", "*"),
    (r"\\quad \{\}", ""),
]


def read(latex):
    for pattern, replacement in READING:
        latex = re.sub(pattern, replacement, latex)
    while "{" in latex:
        before, latex = latex, re.sub(r"\\frac\{([^{}]*)\}\{([^{}]*)\}", r"((\1)/(\2))", latex)
        if latex == before:
            latex = re.sub(r"(?<!\\frac)(?<!\})\{([^{}]*)\}", r"(\1)", latex, count=1)
        assert latex != before, latex
    return latex.replace("\\", "")


def value_on_screen(block, X):
    """Work the typeset lines out from the bottom up, as a reader would."""
    body = "".join(block.strip().split("\n")[1:-1]).replace("\\\\&", "")
    pending = dict(line.split(" &= ") for line in body.split("\\\\") if not line.startswith(r"\mathrm{p"))
    pending = {read(left).strip(): right for left, right in pending.items()}
    known = dict(zip(COLUMNS, X.T, strict=True))
    for name in sorted(pending, key=lambda name: "zufy".index(name[0])):
        members = [key for key in known if key.startswith("f_")]
        formula = f"({'+'.join(members)})/{len(members)}" if r"\sum" in pending[name] else read(pending[name])
        known[name] = parse(formula, list(known)).evaluate(np.column_stack(list(known.values())))
    return known["y"]


def test_the_formula_on_screen_computes_what_predict_computes():
    rng, compared = np.random.default_rng(0), 0
    X = rng.normal(size=(20, 3))
    arithmetic = ["add", "sub", "mul", "div", "neg", "square", "abs"]
    for index in range(120):
        family = [
            {"operators": sorted(set(ELEMENTARY) - COMPARISONS)},
            {"operators": CLASSIC},
            {"operators": arithmetic},
        ][index % 3]
        equation = Equation(
            random_program(rng, 2 + index % 50, **family), COLUMNS, SCALING if index % 2 else None
        )
        rows = well_conditioned(equation.raw_program(), X) & np.isfinite(equation.predict(X))
        block = equation.typeset(raw=index % 4 == 1, digits=None, width=40).latex()
        np.testing.assert_allclose(
            value_on_screen(block, X)[rows], equation.predict(X)[rows], 1e-9, 1e-12, err_msg=block
        )
        compared += rows.sum()
    assert compared > 1200


def test_the_latex_export_of_a_model_computes_what_predict_computes():
    rng = np.random.default_rng(1)
    model = Model(
        tuple(Equation(random_program(rng, 40, 3, CLASSIC), COLUMNS, SCALING) for _ in range(3)), "y"
    )
    X = rng.normal(size=(20, 3))
    np.testing.assert_allclose(value_on_screen(export(model, "latex"), X), model.predict(X), 1e-9)


def test_a_protected_operator_is_shown_as_protected_and_defined():
    typeset = Equation(parse("plog(a) + log(b)", COLUMNS), COLUMNS).typeset()
    assert r"\mathrm{plog}" in typeset.equation[0].right and r"\ln" in typeset.equation[0].right
    assert len(typeset.protections) == 1 and "0.001" in typeset.protections[0].right


def test_a_small_constant_keeps_its_figures():
    assert r"4 \times 10^{-5}" in Equation(parse("4e-5*a", COLUMNS), COLUMNS)._repr_latex_()


def test_a_center_far_from_zero_gets_the_figures_that_it_needs():
    equation = Equation(Program.variable(0), ("t",), Scaling((1700000123.4,), (10.0,)))
    assert "1700000123.4" in equation.typeset().latex()
    assert "1700000123.4" in equation.typeset(raw=True).latex()


def test_a_part_that_repeats_in_a_long_equation_is_named_and_written_once():
    formula = " + ".join(f"{name}(tanh(1.25*a + b))" for name in ("sin", "cos", "tan", "sinh", "cosh", "exp"))
    assert Equation(parse(formula, COLUMNS), COLUMNS).typeset().latex().count("tanh") == 1


@pytest.mark.parametrize(
    "program", [deep_program(3000), sum_of([Program.variable(0)] * 3000)], ids=["deep", "long"]
)
def test_a_very_large_equation_is_cut_into_short_lines(program):
    assert (
        max(
            len(read(line.right.replace("@", ""))) for line in Equation(program, COLUMNS).typeset().lines[:-1]
        )
        < 120
    )


def test_mathml_shows_each_name_as_typed_and_adds_no_markup():
    program = sum_of([Program.variable(index) for index in range(len(AWKWARD_NAMES))])
    root = ElementTree.fromstring(Equation(program, AWKWARD_NAMES).typeset("<script>").mathml())
    bare = [name.removesuffix(" [µs]") for name in AWKWARD_NAMES]
    assert [element.text for element in root.iter("mtext")] == ["<script>", *bare, "Δt", "µs"]
    assert all(element.tag.startswith("m") for element in root.iter())
