"""The methods that benchmarks compare, each given some seconds of one core.

Seconds are this process's time on a core, which other work on the machine does not use up.
"""

import json
import math
import os
import shlex
import subprocess
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from common import RESULTS
from symlab.engine.evolve import METHODS, fit
from symlab.engine.method import ENDLESS, Problem
from symlab.expression.parser import parse
from symlab.fitting.cost import Cost
from symlab.fitting.tape import ProgramTape
from symlab.model import Equation, Scaling
from symlab.study.execution.starts import with_skeletons
from symlab.study.planning.ranges import middle
from symlab.study.settings import load_preset

# Operon scores every tree on every row, so in a short time it does better with fewer.
_ROWS_FOR_OPERON = 2048
_SYMBOLS = "add,sub,mul,div,square,sqrt,exp,log,sin,cos,tanh,abs,constant,variable"


class Notebook:
    """Results as they come, a line each, so that a long benchmark can be stopped and resumed."""

    def __init__(self, name: str, resume: bool) -> None:
        RESULTS.mkdir(exist_ok=True)
        self._path = RESULTS / f"{name}.jsonl"
        lines = self._path.read_text(encoding="utf-8").splitlines() if resume and self._path.exists() else []
        self._results = dict(map(json.loads, lines))

    def result(self, key: str, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        if key not in self._results:
            self._results[key] = compute()
            with self._path.open("a", encoding="utf-8") as file:
                print(json.dumps([key, self._results[key]]), file=file)
        return self._results[key]


def after(seconds: float) -> Callable[[], bool]:
    """Return a stop rule for a fit."""
    end = time.process_time() + seconds
    return lambda: time.process_time() >= end


def refined(problem: Problem, seconds: float, max_nodes: int, seed: int) -> list[Equation]:
    """Return the one equation that the method picks, as under `--time-limit`."""
    recipe = METHODS["refined"].recipe({"generations": ENDLESS, "patience": 0, "max_nodes": max_nodes})
    return [fit(problem, with_skeletons(problem, recipe, seed), seed, stop=after(seconds)).equation]


def classic(problem: Problem, seconds: float, max_nodes: int, seed: int) -> list[Equation]:
    """Return the front of the paper's Case 2, the closest fit first."""
    values = middle(load_preset("paper-case-2")) | {"generations": ENDLESS, "max_nodes": max_nodes}
    front = fit(problem, METHODS["classic"].recipe(values), seed, stop=after(seconds)).front
    return [point.equation for point in reversed(front)]


def operon(
    problem: Problem, seconds: float, max_nodes: int, seed: int, standardise: bool = True
) -> list[Equation]:
    """Return Operon's front within `max_nodes`, counted as here, the closest fit first."""
    from pyoperon.sklearn import SymbolicRegressor

    scaling = Scaling.standard(problem.X) if standardise else None
    rows = np.random.default_rng(seed).permutation(len(problem.y))[:_ROWS_FOR_OPERON]
    X, y = scaling.apply(problem.X[rows]) if scaling else problem.X[rows], problem.y[rows]
    regressor = SymbolicRegressor(
        allowed_symbols=_SYMBOLS,
        objectives=["r2", "length"],
        # Each of its variables has a weight, which makes three nodes here.
        max_length=max_nodes // 2,
        optimizer_iterations=5,
        population_size=500,
        pool_size=500,
        generations=10**6,
        max_evaluations=10**12,
        epsilon=1e-9,
        n_threads=1,
        random_state=seed,
        warm_start=True,
    )
    # Its own limit is by the wall clock, so on a busy machine it goes on until it has had its time.
    end = time.process_time() + seconds
    while (left := end - time.process_time()) > 0.3 or not hasattr(regressor, "pareto_front_"):
        regressor.set_params(max_time=math.ceil(min(left, max(2, seconds / 4)))).fit(X, y)
        if min(point["mean_squared_error"] for point in regressor.pareto_front_) < 1e-12 * y.var():
            break
    texts = [
        regressor.get_model_string(p["tree"], 30, list(problem.columns)) for p in regressor.pareto_front_
    ]
    programs = [parse(text, problem.columns) for text in texts if "nan" not in text and "inf" not in text]
    equations = [
        Equation(program, problem.columns, scaling) for program in programs if program.nodes <= max_nodes
    ]
    return sorted(equations, key=lambda equation: rmse(equation.predict(problem.X), problem.y))


def pysr(problem: Problem, seconds: float, max_nodes: int, seed: int) -> list[Equation]:
    """Return PySR's front, the closest fit first. SYMLAB_PYSR is the command for a Python that has PySR."""
    worker, names = _pysr_worker(), [f"x{index}" for index in range(len(problem.columns))]
    task = {"X": problem.X.tolist(), "y": problem.y.tolist()}
    assert worker.stdin and worker.stdout
    print(
        json.dumps(task | {"seconds": seconds, "max_nodes": max_nodes, "seed": seed}),
        file=worker.stdin,
        flush=True,
    )
    if not (answer := next((line for line in worker.stdout if line.startswith("front ")), None)):
        raise SystemExit("PySR ended without an answer. Its own message is above.")
    texts = json.loads(answer.removeprefix("front "))
    return [Equation(parse(text, names), problem.columns) for text in reversed(texts)]


@cache
def _pysr_worker() -> subprocess.Popen[str]:
    """It ends with this process, when its input closes."""
    if "SYMLAB_PYSR" not in os.environ:
        raise SystemExit(
            'Set SYMLAB_PYSR to the command for a Python with PySR, such as "micromamba run -p DIR python".'
        )
    command = [*shlex.split(os.environ["SYMLAB_PYSR"]), str(Path(__file__).with_name("pysr_worker.py"))]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def refitted(equation: Equation, problem: Problem) -> Equation:
    """Return the equation with its constants fitted to the rows in double precision, which Operon lacks."""
    postfix = equation.program.postfix
    whole_powers = {
        i for i, node in enumerate(postfix[:-1]) if postfix[i + 1] == "pow" and node in range(-30, 30)
    }
    constants = [[i] for i, node in enumerate(postfix) if isinstance(node, float) and i not in whole_powers]
    tape = ProgramTape(equation.program, constants)
    X = equation.scaling.apply(problem.X) if equation.scaling else problem.X
    tape.descend(Cost.of(X, problem.y, problem.y.std()), 300, 1e-12)
    return Equation(tape.program, equation.columns, equation.scaling)


def rmse(predicted: np.ndarray, y: np.ndarray) -> float:
    """Return the root mean squared error, or infinity if a row has no value."""
    return float(np.nan_to_num(np.sqrt(np.mean((predicted - y) ** 2)), nan=np.inf))
