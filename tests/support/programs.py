"""Random programs, awkward names and awkward inputs, for the tests of everything that rewrites a program."""

import numpy as np

from symlab.expression.operators import OPERATORS, SPECIAL_FUNCTIONS
from symlab.expression.program import Program

AWKWARD_NAMES = (
    "N", "E", "I", "S", "gamma", "lambda", "Δt [µs]", "a_b^2", "50%", "$x$", "<b>x</b>", "=1+1", "*/",
    "a b", "a  b", "a_b", "pi", "e", "X1", "sin", "np", "u1", "back`tick", "back\\", "it's \"so\"", "two\nlines",
    "??/", "{0}", "@0@", "--", "~#&",
)  # fmt: skip
# Special functions are tested on their own, since libraries differ on what they give for awkward inputs.
ELEMENTARY = tuple(name for name in OPERATORS if name not in SPECIAL_FUNCTIONS)
PLAIN = [name for name in ELEMENTARY if not OPERATORS[name].protects]
CLASSIC = [
    "add",
    "sub",
    "mul",
    "pdiv",
    "min",
    "max",
    "abs",
    "psqrt",
    "cbrt",
    "sin",
    "cos",
    "tan",
    "plog",
    "plog2",
    "plog10",
]
_CONSTANTS = (0.0, 1.0, -1.0, 2.0, 0.5, 4e-5, -1.5e-7, 1e20, 0.001, -8.0)


def random_program(rng, nodes, inputs=3, operators=ELEMENTARY):
    if nodes <= 1:
        if rng.random() < 0.7:
            return Program.variable(rng.integers(inputs))
        return Program.constant(rng.choice(_CONSTANTS) if rng.random() < 0.3 else rng.normal())
    name = str(rng.choice(operators))
    left = nodes - 1 if OPERATORS[name].arity == 1 else int(rng.integers(1, max(2, nodes - 1)))
    sizes = [left, nodes - 1 - left][: OPERATORS[name].arity]
    return Program.apply(name, *(random_program(rng, size, inputs, operators) for size in sizes))


def deep_program(depth):
    """Protections nested `depth` deep, which would be 2**depth long if each were written out."""
    postfix = list(Program.variable(0).postfix)
    for level in range(depth // 3):
        postfix += [*Program.variable(level % 3).postfix, "add", "plog", "cos"]
    return Program(tuple(postfix))


def awkward_rows(rng, rows=60, inputs=3):
    """Ordinary values mixed with zeros, negatives, the protections' threshold, and tiny and huge values."""
    special = [0.0, 1.0, -1.0, -8.0, 0.001, -0.001, 0.0010000001, 1e-6, -1e-12, 1e12, 750.0]
    return np.where(
        rng.random((rows, inputs)) < 0.3, rng.choice(special, (rows, inputs)), rng.normal(size=(rows, inputs))
    )


def well_conditioned(program, X):
    """The rows on which rounding in the last place cannot move the result, as it does for sin(1e12*x)."""
    rng, exact = np.random.default_rng(0), program.evaluate(X)

    def noisy(operator, *arguments):
        return operator.numpy(*arguments) * (1 + 1e-15 * rng.normal(size=len(X)))

    with np.errstate(all="ignore"):
        trials = [program.fold(lambda index: X[:, index], np.float64, noisy) for _ in range(8)]
        return np.all([np.isclose(trial, exact, 1e-10, 0, equal_nan=True) for trial in trials], axis=0)
