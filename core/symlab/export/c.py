"""A C99 source file that is valid C++ too."""

from symlab.export.c_helpers import HELPERS
from symlab.export.code import Language, describe, exported_program, with_helpers
from symlab.model import Model

_TEMPLATES, _HELPERS = with_helpers("c", "symlab_")
_LANGUAGE = Language(_TEMPLATES, "(double) INFINITY", "(double) NAN")


def write(model: Model) -> str:
    """Return source that defines `predict(const double *x)` and `predict_event(double x0, …)`."""
    program = exported_program(model)
    count = len(model.features)
    names = [f"x[{index}]" for index in range(count)]
    steps, result = _LANGUAGE.steps(program, names)
    lines = [
        *(f"// {line}" for line in describe(model, names.__getitem__)),
        "",
        "#include <math.h>",
        "",
        *(text for name, text in HELPERS.items() if name in program.postfix),
        *(
            f"static double symlab_{name}(double {', double '.join(parameters)}) {{ return {body}; }}\n"
            for name, (parameters, body) in _HELPERS.items()
            if name in program.postfix
        ),
        "double predict(const double *x)",
        "{",
        *([f"    if (!isfinite({names[i]})) return NAN;" for i in program.variables] or ["    (void) x;"]),
        *(f"    const double {name} = {text};" for name, text in steps),
        f"    const double y = {result};",
        "    return isfinite(y) ? y : NAN;",
        "}",
        "",
        "// The same with one argument for each input, as TTree::Draw and RDataFrame call a function.",
        f"double predict_event({', '.join(f'double x{index}' for index in range(count))})",
        "{",
        f"    const double x[] = {{{', '.join(f'x{index}' for index in range(count))}}};",
        "    return predict(x);",
        "}",
    ]
    return "\n".join(lines) + "\n"
