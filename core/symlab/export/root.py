"""A ROOT TFormula string over `x[0]`, `x[1]`, …, which TTree::Draw reads too."""

import re
from collections.abc import Sequence

from symlab.export.code import CAN_GIVE_NAN, Language, exported_program, nesting
from symlab.expression.operators import Operator, spellings
from symlab.expression.program import Program
from symlab.expression.terms import merge_constants
from symlab.model import Model

_LANGUAGE = Language(spellings("root"), "TMath::Infinity()", "TMath::QuietNaN()")
# Beyond these, ROOT takes minutes to read one expression, or its compiler refuses the brackets.
_MOST_NODES, _DEEPEST = 10_000, 100
# TTree::Draw's limits. The first can be raised.
_DRAW_OPERATIONS, _DRAW_BRANCHES = 1000, 500
_OPERATION = re.compile(r"[\w:.]+(?:\[\d+\])?|[-+*/<>]")
_NOT_IN_ROOT = {name: text for name, text in spellings("root").items() if text.startswith("symlab_")}
_APPROXIMATE = {
    "wofz_real": ("TMath::Voigt", 5),
    "landau_density": ("TMath::Landau", 6),
    "j0": ("TMath::BesselJ0", 7),
    "j1": ("TMath::BesselJ1", 7),
}


def write(model: Model) -> str:
    """Return one expression or, for a program that is too large for that, the lambda that TFormula takes."""
    program = root_program(model)
    names = [f"x[{index}]" for index in range(len(model.features))]
    if is_one_expression(program):
        return expression(program, names) + "\n"
    steps, result = _LANGUAGE.steps(program, names)
    body = "".join(f"const double {name} = {text}; " for name, text in steps)
    return f"[](double *x, double *) {{ using std::abs; {body}return {result}; }}\n"


def advice(model: Model) -> str:
    """Return what the user has to know to use this model's string in ROOT, which is usually nothing."""
    program = root_program(model)
    said = [_about_size(model, program)]
    if needed := [text.partition("(")[0] for name, text in _NOT_IN_ROOT.items() if name in program.postfix]:
        said.append(f"ROOT lacks {', '.join(needed)}, so load the C export first, which defines it.")
    said += (
        f"ROOT's own {name} is right to about {figures} figures; the C export has more."
        for operator, (name, figures) in _APPROXIMATE.items()
        if operator in program.postfix
    )
    return " ".join(filter(None, said))


def _about_size(model: Model, program: Program) -> str:
    instead = "For TTree::Draw, load the C export and draw predict_event(...)."
    if not is_one_expression(program):
        constructor = f'TFormula("f", text, {len(model.features)}, 0)'
        return f"This model is too large for one expression, so it is a lambda: use {constructor}. {instead}"
    text = expression(program, ["x[0]"] * len(model.features))
    if text.count("x[0]") >= _DRAW_BRANCHES:
        return f"This string suits TFormula, but reads branches more often than TTree::Draw allows. {instead}"
    if (operations := len(_OPERATION.findall(text))) >= _DRAW_OPERATIONS:
        limit = (operations // 1000 + 1) * 1000
        return f"Before TTree::Draw, raise its limit: ROOT::v5::TFormula::SetMaxima({limit}, 1000, {limit});"
    return ""


def root_program(model: Model) -> Program:
    """Return the model's program, rewritten where ROOT would hide that a row has no value."""
    return merge_constants(exported_program(model)).fold(Program.variable, Program.constant, _rewrite)


def is_one_expression(program: Program) -> bool:
    return nesting(program) <= _DEEPEST and _LANGUAGE.written_nodes(program) <= _MOST_NODES


def expression(program: Program, names: Sequence[str]) -> str:
    return _LANGUAGE.expression(program, names).replace(" ", "")


def _rewrite(operator: Operator, *arguments: Program) -> Program:
    a, b = arguments[0], arguments[-1]
    # TTree::Draw takes a/0 to be 0.
    if operator.name == "div" and not b.value:
        return Program.apply("mul", a, Program.apply("pow", b, Program.constant(-1)))
    if operator.name == "sdiv" and not b.value:
        return Program.apply("smul", a, Program.apply("pow", b, Program.constant(-1)))
    # TMath::Min and TMath::Max pass on a NaN in their second argument only.
    if operator.name in ("min", "max") and CAN_GIVE_NAN.intersection(a.postfix):
        if not CAN_GIVE_NAN.intersection(b.postfix):
            return Program.apply(operator.name, b, a)
        b = Program.apply("add", b, Program.apply("mul", Program.constant(0), Program.apply("tanh", a)))
        return Program.apply(operator.name, a, b)
    return Program.apply(operator.name, *arguments)
