"""Random formulas in several variables, drawn without regard to the forms that the transformer writes."""

import random

import numpy as np

from symlab.errors import InputError
from symlab.tables.problems import Domain, KnownLaw

_FUNCTIONS = (
    "sin({})",
    "cos({})",
    "exp({})",
    "log({})",
    "sqrt({})",
    "tanh({})",
    "abs({})",
    "({})**2",
    "({})**3",
)
_JOINS = ("{} + {}", "{} - {}", "({})*({})", "({})*({})", "({})/({})")
_DOMAINS = (Domain(-2, 2), Domain(-3, 3), Domain(-5, 5), Domain(0, 4), Domain(0.5, 5), Domain(1, 10))


def random_problems(count: int, seed: int, curves: bool = False) -> list[KnownLaw]:
    """Return formulas with two or three functions nested at most two deep, in one variable if they are `curves`."""
    chooser = random.Random(seed)
    problems: list[KnownLaw] = []
    while len(problems) < count:
        variables = 1 if curves else chooser.randint(2, 4)
        leaves = [f"x{number + 1}" for number in range(variables)]
        leaves += chooser.sample(leaves, chooser.random() < (0.7 if curves else 0.3))
        domains = tuple(chooser.choices(_DOMAINS, k=variables))
        problem = KnownLaw(f"R{len(problems) + 1}", _formula(leaves, chooser), domains)
        if _is_fair(problem):
            problems.append(problem)
    return problems


def _formula(leaves: list[str], chooser: random.Random) -> str:
    """Wrap and join parts at random until one is left. A part is its text and its depth of functions."""
    parts = [(leaf, 0) for leaf in leaves]
    steps = ["join"] * (len(parts) - 1) + ["wrap"] * chooser.randint(2, 3)
    chooser.shuffle(steps)
    for step in steps:
        chooser.shuffle(parts)
        text, depth = parts.pop()
        scaled = f"{chooser.uniform(0.3, 2.5):.1f}*({text})"
        if step == "join":
            other, other_depth = parts.pop()
            text, depth = chooser.choice(_JOINS).format(scaled, other), max(depth, other_depth)
        elif depth < 2:
            shift = f" + {chooser.uniform(0.3, 3):.1f}" * (chooser.random() < 0.4)
            text, depth = chooser.choice(_FUNCTIONS).format(scaled + shift), depth + 1
        parts.append((text, depth))
    return parts[0][0]


def _is_fair(problem: KnownLaw) -> bool:
    """Return whether it is defined everywhere, not ruled by a few rows, and smooth in every variable that
    it has, each of which matters."""
    try:
        table = problem.table(rows=4000).frame.to_numpy()
    except InputError:
        return False
    X, y = table[:, :-1], table[:, -1]
    if not 0 < np.abs(y - np.median(y)).max() < min(40 * np.median(np.abs(y - np.median(y))), 1e9):
        return False
    for variable, domain in enumerate(problem.domains):
        redrawn, nudged = X.copy(), X.copy()
        redrawn[:, variable] = np.roll(X[:, variable], 1)
        nudged[:, variable] += (domain.high - domain.low) / 200
        effect, step = (np.abs(problem.program.evaluate(each) - y).mean() for each in (redrawn, nudged))
        if not (effect > 0.05 * y.std() and step < 0.25 * effect):
            return False
    return True
