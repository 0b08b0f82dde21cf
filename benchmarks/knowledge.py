"""What knowledge gains, each kind beside the same search without it.

templates: 300 rows with 1% of the target's spread as noise. A law is recovered if 2000 new rows are met to a third
of the noise (RMS), by at most 1.5 times its nodes plus 4.

groups: 8 groups of 50 rows with 2% of each group's spread as noise. The form is found if, refitted to each group's
clean curve, it meets them to 1e-6 with no more parameters a group than the family has. Without `per_group`, the
search has the group as a feature, or sees the first group alone.

The path of FastSRB's expressions.yaml: 50 rows with 5% relative noise, judged as in noisy_laws.py. The search is
given the file's units and the physical constants that stand in the law. A refusal counts as a miss.
"""

import argparse
import time
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml

import peers
from common import report
from fastsrb import SampledLaw, read_laws
from knowledge_problems import FAMILIES, KNOWN_LAWS, Family, KnownLaw
from symlab.engine.evolve import METHODS, fit
from symlab.engine.method import Knowledge, Problem
from symlab.engine.refined.constraints.rules import programs_by_group
from symlab.engine.warmup import warm_up
from symlab.errors import InputError
from symlab.expression.formula import parse_formula
from symlab.expression.parser import parse
from symlab.model import Equation
from symlab.study.execution.starts import with_skeletons
from textbook import Law

GROUPS, ROWS_A_GROUP = 8, 50
# FastSRB's base units, and how its laws spell the physical constants.
_BASE_UNITS = ("m", "s", "kg", "K", "V")
_CONSTANTS = {
    "c": ("2.99792458e8",),
    "epsilon_0": ("8.854e-12",),
    "hbar": ("6.626e-34", "1.054571817e-34"),
    "k_B": ("1.380649e-23",),
    "G": ("6.6743",),
    "g": ("9.80665",),
    "m_e": ("9.10938356e-31",),
    "mu_B": ("9.2740100783e-24",),
}

Result = dict[str, Any]


def search(problem: Problem, knowledge: Knowledge, seed: int) -> Equation:
    recipe = METHODS["refined"].recipe(knowledge=knowledge)
    return fit(problem, with_skeletons(problem, recipe, seed), seed).equation


def on_a_known_law(known: KnownLaw, method: str, rng: np.random.Generator, seed: int) -> Result:
    law, told = (
        known.law,
        Knowledge(template=known.template, definitions=tuple(filter(None, [known.definition]))),
    )
    X, y = law.draw(300, rng)
    noise = 0.01 * y.std()
    problem = Problem(X, y + noise * rng.normal(size=len(y)), law.columns)
    equation, (X, y) = (
        search(problem, told if method == "informed" else Knowledge(), seed),
        law.draw(2000, rng),
    )
    is_short = equation.nodes <= 1.5 * parse(law.formula, law.columns).nodes + 4
    return {
        "found": is_short and peers.rmse(equation.predict(X), y) < noise / 3,
        "formula": equation.formula(4),
    }


def on_a_family(family: Family, method: str, rng: np.random.Generator, seed: int) -> Result:
    law = Law(family.name, family.formula, f"x:{family.x} {family.own}")
    settings, program = law.draw(GROUPS, rng)[0], parse(law.formula, law.columns)

    def curve(group: int, rows: int) -> Problem:
        X = np.column_stack([law.draw(rows, rng)[0][:, 0], np.tile(settings[group, 1:], (rows, 1))])
        return Problem(np.column_stack([X[:, 0], np.full(rows, group)]), program.evaluate(X), ("x", "run"))

    curves = [curve(group, ROWS_A_GROUP) for group in range(GROUPS)][: 1 if method == "one group" else None]
    y = np.concatenate([each.y + 0.02 * each.y.std() * rng.normal(size=ROWS_A_GROUP) for each in curves])
    problem = Problem(np.vstack([each.X for each in curves]), y, ("x", "run"))
    equation = search(problem, Knowledge(per_group="run" if method == "informed" else None), seed)
    programs = list(programs_by_group(equation)) * len(curves)
    misses = []
    for group in range(len(curves)):
        clean = curve(group, 500)
        refitted = peers.refitted(Equation(programs[group], equation.columns), clean)
        misses.append(peers.rmse(refitted.predict(clean.X), clean.y) / clean.y.std())
    unknowns, own = equation.written().unknowns, len(family.own.split())
    # The family's numbers are its shared parameters, but for a 1 that settles a scale.
    shared = sum(isinstance(n, float) and n != 1 for n in parse_formula(law.formula, ["x"]).program.postfix)
    found = max(misses) < 1e-6 and len(unknowns) <= own + shared
    return {
        "found": found,
        "sharing right": found and sum(unknown.by is not None for unknown in unknowns) == own,
        "formula": equation.formula(symbols=True),
    }


def on_fastsrb(
    records: dict[str, Any], law: SampledLaw, method: str, rng: np.random.Generator, seed: int
) -> Result:
    X, y = law.draw(50, rng)
    units = {
        name: " ".join(
            f"{base}^{power}" for base, power in zip(_BASE_UNITS, record["units"], strict=True) if power
        )
        or "1"
        for name, record in records[law.name]["vars"].items()
    }
    constants = tuple(
        name for name, texts in _CONSTANTS.items() if any(text in law.formula for text in texts)
    )
    told = Knowledge(require=("units",), constants=constants, units=units, target_unit=units["v0"])
    problem = Problem(X, y * rng.normal(1, 0.05, len(y)), law.columns)
    equation, (X, y) = (
        search(problem, told if method == "informed" else Knowledge(), seed),
        law.draw(2000, rng),
    )
    is_close = np.mean(np.abs(equation.predict(X) / y - 1) < 0.05 / 3) >= 0.9
    return {
        "found": is_close and equation.nodes <= 1.5 * law.nodes + 4,
        "formula": equation.formula(symbols=True),
    }


def attempt(judge: Callable[..., Result], case: Any, name: str, method: str, seed: int) -> Result:
    start, rng = time.process_time(), np.random.default_rng([seed, zlib.crc32(name.encode())])
    try:
        result = judge(case, method, rng, seed)
    except InputError as error:
        result = {"found": False, "formula": f"refused: {error}"}
    flags = {key: bool(value) for key, value in result.items() if key != "formula"}
    return result | flags | {"seconds": time.process_time() - start}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suite", help='"templates", "groups", or the path of FastSRB\'s expressions.yaml')
    parser.add_argument("--part", choices=["development", "reserved"], default="development")
    parser.add_argument("--methods", nargs="+", choices=["informed", "plain", "one group"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--resume", action="store_true", help="keep the fits of earlier runs")
    options = parser.parse_args()
    cases: dict[str, Any]
    judge: Callable[..., Result]
    if (suite := options.suite) == "templates":
        cases, judge = {known.law.name: known for known in KNOWN_LAWS}, on_a_known_law
    elif suite == "groups":
        cases, judge = {family.name: family for family in FAMILIES}, on_a_family
    else:
        cases, suite = (
            {law.name: law for law in read_laws(Path(suite), options.part)},
            f"units_{options.part}",
        )
        judge = partial(on_fastsrb, yaml.safe_load(Path(options.suite).read_text(encoding="utf-8")))
    warm_up()
    notebook, rows = peers.Notebook(f"knowledge_{suite}", options.resume), []
    methods = options.methods or ["plain", *["one group"] * (suite == "groups"), "informed"]
    missed: list[bool] = []
    for method in methods:
        results = [
            notebook.result(
                f"{method}, seed {seed}, {name}", partial(attempt, judge, case, name, method, seed)
            )
            for seed in range(options.seeds)
            for name, case in cases.items()
        ]
        found = [result["found"] for result in results]
        row = {"method": method, "found": f"{sum(found)} of {len(found)}", "%": 100 * np.mean(found)}
        if method == "plain":
            missed = [not each for each in found]
        elif missed:
            row["of those that plain misses"] = f"{np.sum(found, where=missed)} of {sum(missed)}"
        if suite == "groups" and method == "informed":
            row["sharing right"] = sum(result.get("sharing right", False) for result in results)
        rows.append(row | {"mean s": np.mean([result["seconds"] for result in results])})
    report(f"knowledge_{suite}", rows)


if __name__ == "__main__":
    main()
