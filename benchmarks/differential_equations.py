"""ODEBench (d'Ascoli et al., arXiv:2310.05573): systems found from one trajectory, beside PySINDy.

A system generalises if its solution from the other start has a variance-weighted R² above 0.9. Every third system was
set aside while the search was tuned. PySINDy gets the best of nine settings, as judged on that other start.
"""

import argparse
import itertools
import json
import os
import warnings
from collections.abc import Callable
from functools import partial
from multiprocessing import Pool
from pathlib import Path
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp
from threadpoolctl import threadpool_limits

from common import report, timed
from symlab import InputError, load_dataset
from symlab.arrays import Floats
from symlab.engine.refined.settings import REFINED
from symlab.expression.parser import parse
from symlab.fitting.integration import Integrator
from symlab.study.dynamics.search import search_system
from symlab.study.dynamics.traces import Traces

SYSTEMS = (
    Path(os.environ.get("SYMLAB_DATA_DIR", "../shared/data")).parent / "benchmarks/odebench/systems.json"
)
TIMES = np.linspace(0, 10, 150)


def solution(sides: list[Any], start: Any) -> Floats:
    return Integrator(sides).solve(
        TIMES[None], np.empty((1, 299, 0)), np.zeros(1, int), np.array([start], float), 200
    )[0]


def generalises(found: Floats, truth: Floats) -> bool:
    return bool(((found - truth) ** 2).sum() < 0.1 * ((truth - truth.mean(axis=0)) ** 2).sum())


def with_pysindy(rows: Floats, names: list[str], judge: Callable[[list[Any]], bool]) -> bool:
    import pysindy

    for degree, threshold in itertools.product((1, 2, 3), (0.01, 0.05, 0.2)):
        model = pysindy.SINDy(
            pysindy.STLSQ(threshold), pysindy.PolynomialLibrary(degree), pysindy.SmoothedFiniteDifference()
        ).fit(rows, t=TIMES)
        terms = [
            "*".join(f"{n}^{p}" for n, p in zip(names, each, strict=True))
            for each in model.feature_library.powers_
        ]
        sides = (
            " + ".join(f"{c!r}*{term}" for c, term in zip(row.tolist(), terms, strict=True))
            for row in model.coefficients()
        )
        if judge([parse(side, ["t", *names]) for side in sides]):
            return True
    return False


def measure(system: dict[str, Any], noise: float, seed: int, has_peer: bool) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    names = [f"x_{k}" for k in range(len(system["sides"]))]
    sides = [
        parse(side.replace("Abs", "abs").replace("cot(", "1/tan("), ["t", *names]) for side in system["sides"]
    ]

    def rates(t: float, y: Floats) -> Floats:
        return np.concatenate([side.evaluate(np.r_[t, y][None]) for side in sides])

    first, second = (
        solve_ivp(rates, (0, 10), s, "LSODA", TIMES, rtol=1e-10, atol=1e-12).y.T for s in system["starts"]
    )
    rows = first * (1 + noise * np.random.default_rng([seed, system["id"]]).normal(size=first.shape))
    traces = Traces.of(load_dataset({"t": TIMES} | dict(zip(names, rows.T, strict=True)), time="t"))

    def judge(found: list[Any]) -> bool:
        return len(found) == len(names) and generalises(solution(found, second[0]), second)

    try:
        with threadpool_limits(1):
            found, seconds = timed(partial(search_system, traces, (), REFINED.recipe(), seed))
        ours, text = (
            judge([side.program for side in found.system.sides]),
            "; ".join(found.system.statements(3)),
        )
    except InputError as error:
        ours, text, seconds = False, str(error), np.nan
    theirs, took = timed(partial(with_pysindy, rows, names, judge)) if has_peer else (False, np.nan)
    return {"id": system["id"], "symlab": ours, "s": seconds, "PySINDy": theirs, "its s": took, "found": text}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pool", choices=["development", "all"], default="all")
    parser.add_argument("--noise", type=float, nargs="+", default=[0, 0.05])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--verbose", action="store_true", help="print each system that fails, and leave PySINDy out"
    )
    options = parser.parse_args()
    systems = [each for each in json.loads(SYSTEMS.read_text()) if options.pool == "all" or each["id"] % 3]
    rows = []
    for noise in options.noise:
        with Pool() as pool:
            found = pool.map(
                partial(measure, noise=noise, seed=options.seed, has_peer=not options.verbose), systems, 1
            )
        for system, each in zip(systems, found, strict=True):
            if options.verbose and not each["symlab"]:
                print(f"{each['id']} ({each['s']:.1f} s) {system['sides']}\n    {each['found']}")
        for name, part in (
            ("tuned on", [e for e in found if e["id"] % 3]),
            ("set aside", [e for e in found if not e["id"] % 3]),
        ):
            counts = {peer: sum(each[peer] for each in part) for peer in ("symlab", "PySINDy")}
            seconds = {key: np.nanmedian([each[key] for each in part] or [np.nan]) for key in ("s", "its s")}
            rows.append({"noise": noise, "systems": f"{len(part)} {name}"} | counts | seconds)
    report("differential_equations", rows)


if __name__ == "__main__":
    main()
