"""The ROOT string with columns' names in place of `x[i]`, for TTree::Draw on a tree with those branches."""

import re

from symlab.errors import InputError
from symlab.export import root
from symlab.model import Model
from symlab.names import quoted

_BRANCH = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*(\[\d+\])*", re.ASCII)


def write(model: Model) -> str:
    """Return the expression, or explain why TTree::Draw could not read one."""
    program = root.root_program(model)
    used = [model.features[index] for index in program.variables]
    if unreadable := [name for name in used if not _BRANCH.fullmatch(name)]:
        raise InputError(
            f"TTree::Draw cannot read {quoted(unreadable)} as a branch's name. "
            "Use the root format, which numbers the columns, or the C export."
        )
    if not root.is_one_expression(program):
        raise InputError(
            "This model is too large for TTree::Draw to read. Load the C export and draw predict_event(...)."
        )
    return root.expression(program, model.features) + "\n"


def advice(model: Model) -> str:
    return root.advice(model)
