"""One `aligned` block for mathematics mode, which needs amsmath."""

from symlab.expression.formula import Unknown
from symlab.expression.printing.typeset import Style, Typeset, typeset
from symlab.expression.program import Program
from symlab.model import Model

_STYLE = Style(digits=None, width=70)


def write(model: Model) -> str:
    """Return the model in raw values, with exact constants, and with each protected operator defined."""
    if len(model.equations) == 1 and model.equations[0].levels:
        return _with_groups(model).latex() + "\n"
    return typeset(model.raw_programs(), model.features, model.target, None, _STYLE).latex() + "\n"


def _with_groups(model: Model) -> Typeset:
    """Keep the likes of `A[run]` as a symbol, with each group's value below."""
    (equation,) = model.equations
    written = equation.written(symbols=False)
    program = equation.scaling.written_into(written.program) if equation.scaling else written.program
    # The equation's own columns follow the features, only to name the groups.
    columns, first = (*model.features, *equation.columns), len(model.features)
    unknowns = [Unknown(name, first + (by or 0)) for name, by in written.unknowns]
    symbols = [Program.variable(len(columns) + number) for number in range(len(unknowns))]
    program = program.substitute([*model.column_programs(), *symbols])
    values = {name: value for name, value in equation.values.items() if "[" in name}
    return typeset([program], columns, model.target, None, _STYLE, unknowns, values=values)
