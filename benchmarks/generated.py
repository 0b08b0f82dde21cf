"""Generated problems: random laws in parts, crossed with idle and correlated columns, units, sizes and noises.

A problem is a function of its suite, its pool and its number alone, so every release meets the same ones.
"""

import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import textbook
from skeleton_problems import random_problems
from symlab.arrays import Floats
from symlab.engine.method import Problem
from symlab.expression.parser import parse
from symlab.model import Equation
from textbook import Law

# In a term, u and v stand for two different variables, and k and m for constants. Each term also gets a weight.
EVERYDAY_TERMS = ("u/(k + u)", "v*exp(-k*u)", "v*tanh(k*u)", "exp(-(u - k)**2)", "log(k + u)", "v*u**k")
FURTHER_TERMS = (
    "v*sin(k*u)",
    "v/(k + u**2)",
    "sqrt(k + u**2)",
    "u*exp(-k*u)",
    "exp(-k*u*v)",
    "u*v",
    "u/(k + v)",
    "1/(1 + exp(-3*k*(u - m)))",
)
# These were written down beforehand, and not run until the search was settled.
RESERVED_TERMS = (
    "v*atan(k*u)",
    "u**2/(k + u**2)",
    "v*exp(-k/u)",
    "cos(k*u + m)",
    "v*log(1 + k*u)",
    "v*(1 - exp(-k*u))",
    "1/(m + (u - k)**2)",
    "v*sqrt(k + u)",
    "tanh(k*u*v)",
    "v/cosh(k*u)",
    "sqrt(u + k*v)",
    "v*exp(-k*u**2)",
)
_RANGES = ("0.1:3", "0.2:4", "0.5:3", "0.5:5")
_VARIABLES = ("x", "y", "z")
_ROWS, _NEW_ROWS = 500, 2000
_CLEAN_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Case:
    """A law, and how it is measured.

    `noise` is a share of each value, or of the target's spread unless it `is_relative`. Beside the law's inputs
    stand `idle` unrelated columns, and noisy `copies` of so many inputs. With `decades`, each column and the target
    has a random unit within that many powers of ten. The columns are shuffled if there are any such changes.
    """

    law: Law
    rows: int = _ROWS
    noise: float = 0.0
    is_relative: bool = True
    idle: int = 0
    copies: int = 0
    decades: float = 0.0

    def problem(self, seed: int) -> Problem:
        X, y, sigma, rng = self._draw(self.rows, seed, 0)
        return Problem(X, y + sigma * rng.normal(size=len(y)), tuple(f"c{i}" for i in range(X.shape[1])))

    def is_recovered(self, equation: Equation, seed: int) -> bool:
        """Whether 90% of new rows are within a third of the noise, by at most 1.5 times the law's nodes plus 4."""
        X, y, sigma, _ = self._draw(_NEW_ROWS, seed, 1)
        is_close = np.abs(equation.predict(X) - y) < np.maximum(sigma / 3, _CLEAN_TOLERANCE * np.abs(y))
        nodes = parse(self.law.formula, self.law.columns).nodes
        return bool(equation.nodes <= 1.5 * nodes + 4 and is_close.mean() >= 0.9)

    def _draw(self, rows: int, seed: int, stream: int) -> tuple[Floats, Floats, Floats, np.random.Generator]:
        """Return inputs, true values, each row's noise, and the generator for that noise.

        The law's own rows and their noise are the same whatever stands beside them.
        """
        layout, rng, others = (_generator(self.law.name, seed, key) for key in (2, stream, 3 + stream))
        X, y = self.law.draw(rows, rng)
        copied = X[:, layout.permutation(X.shape[1])[: self.copies]]
        copies = copied + 0.1 * copied.std(axis=0) * others.normal(size=copied.shape)
        X = np.column_stack([X, copies, others.uniform(1, 5, (rows, self.idle))])
        if self.idle or self.copies or self.decades:
            units = 10 ** layout.uniform(-self.decades, self.decades, X.shape[1] + 1)
            X, y = (X * units[1:])[:, layout.permutation(X.shape[1])], y * units[0]
        return X, y, self.noise * (np.abs(y) if self.is_relative else np.full(rows, y.std())), rng


def _generator(name: str, *keys: int) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(name.encode()), *keys])


def law_in_parts(name: str, kinds: Sequence[str], is_product: bool) -> Law:
    """Return a sum of three terms, or a product of two sums of two, that has all of three variables."""
    rng = _generator(name)
    while True:
        terms = [_term(kinds[int(rng.integers(len(kinds)))], rng) for _ in range(4 if is_product else 3)]
        formula = "({} + {})*({} + {})".format(*terms) if is_product else " + ".join(terms)
        if len(parse(formula, _VARIABLES).variables) == len(_VARIABLES):
            span = _RANGES[rng.integers(len(_RANGES))]
            return Law(name, formula, " ".join(f"{variable}:{span}" for variable in _VARIABLES))


def _term(kind: str, rng: np.random.Generator) -> str:
    u, v, _ = rng.permutation(_VARIABLES)
    k, m, weight = (f"{value:.2f}" for value in rng.uniform([0.4, 0.8, 0.5], [2.2, 2.2, 3]))
    letters = {"u": u, "v": v, "k": k, "m": m}
    sign = "-" if rng.random() < 0.25 else ""
    return f"{sign}{weight}*" + re.sub(r"\b[uvkm]\b", lambda letter: letters[letter[0]], kind)


def _in_parts(shape: str, kinds: str, **conditions: Any) -> "Suite":
    def case(pool: str, number: int) -> Case:
        others = RESERVED_TERMS if pool == "reserved" else FURTHER_TERMS
        terms = EVERYDAY_TERMS if kinds == "everyday" else others
        law = law_in_parts(f"{pool} {kinds} {shape} {number}", terms, shape == "product")
        return Case(law, is_relative=number % 2 == 0, **conditions)

    return case


def _textbook(**conditions: Any) -> "Suite":
    """The two pools take turns among the laws of 3 to 5 variables, and start again with new rows."""
    laws = [law for law in textbook.DEVELOPMENT if 3 <= len(law.columns) <= 5]

    def case(pool: str, number: int) -> Case:
        own = laws[pool == "reserved" :: 2]
        law = own[number % len(own)]
        return Case(law._replace(name=f"{law.name} {number}"), noise=0.01, **conditions)

    return case


def _nested(pool: str, number: int) -> Case:
    """Two or three functions of two to four variables, nested at random."""
    (found,) = random_problems(1, zlib.crc32(f"{pool} nested {number}".encode()))
    spans = (
        f"{name}:{each.low}:{each.high}" for name, each in zip(found.columns, found.domains, strict=True)
    )
    return Case(Law(f"{pool} nested {number}", found.formula, " ".join(spans)))


def _crossed(pool: str, number: int) -> Case:
    """Any of the laws, under a random mix of conditions."""
    rng = _generator(f"{pool} crossed", number)
    return replace(
        SUITES[("laws", "sums", "other-sums")[number % 3]](pool, 1000 + number),
        rows=int(rng.choice([100, 300, 1000, 5000])),
        noise=float(rng.choice([0, 0.001, 0.01, 0.03])),
        idle=int(rng.choice([0, 3, 12])),
        copies=int(rng.choice([0, 1, 2])),
        decades=float(rng.choice([0, 6])),
    )


# From a pool, "development" or "reserved", and a number, to a problem.
Suite = Callable[[str, int], Case]

SUITES: dict[str, Suite] = {
    "laws": _textbook(),
    "idle-12": _textbook(idle=12),
    "idle-30": _textbook(idle=30),
    "copies": _textbook(copies=2),
    "sums": _in_parts("sum", "everyday"),
    "products": _in_parts("product", "everyday"),
    "noisy-sums": _in_parts("sum", "everyday", noise=0.01),
    "noisy-products": _in_parts("product", "everyday", noise=0.01),
    "other-sums": _in_parts("sum", "other"),
    "other-products": _in_parts("product", "other"),
    "noisy-other-sums": _in_parts("sum", "other", noise=0.01),
    "noisy-other-products": _in_parts("product", "other", noise=0.01),
    "nested": _nested,
    "crossed": _crossed,
}
