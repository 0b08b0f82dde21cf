"""One `aligned` block for mathematics mode, which needs amsmath."""

from symlab.expression.printing.typeset import Style, typeset
from symlab.model import Model


def write(model: Model) -> str:
    """Return the model in raw values, with exact constants, and with each protected operator defined."""
    programs = model.raw_programs()
    return typeset(programs, model.features, model.target, None, Style(digits=None, width=70)).latex() + "\n"
