"""What each part of `refined` earns: the same problems with that part switched off.

Laws are those of FastSRB with at least 12 nodes, in turn clean and with 1% noise. Tables are CSV files whose last
column is the target; their figure is the geometric mean of the test RMSE over linear regression's.
"""

import argparse
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from common import report
from fastsrb import read_laws
from noisy_laws import by_default, on_fastsrb
from peers import rmse
from real_tables import divided, read_table
from symlab.engine.refined import law_search, restarts, tuning
from symlab.engine.refined.initializers import reduction, regressions
from symlab.engine.refined.islands import Islands
from symlab.engine.refined.mutations import growth
from symlab.engine.warmup import warm_up
from symlab.study.baselines import linear_regression

_FEWEST_NODES = 12


def _returning(owner: Any, name: str, value: Any) -> Any:
    return mock.patch.object(owner, name, lambda *_, **__: value)


def _failing(*names: str) -> list[Any]:
    return [mock.patch.object(regressions.Regressions, name, side_effect=ArithmeticError) for name in names]


def _tuned(record: Any, **values: float) -> list[Any]:
    return [mock.patch.dict(vars(record), values)]


def _without_standard_island() -> Any:
    found = Islands.__init__

    def raw_only(self: Islands, *arguments: Any) -> None:
        found(self, *arguments)
        self.populations = self.populations[1:] or self.populations
        self._standard = self.populations[0]

    return mock.patch.object(Islands, "__init__", raw_only)


PARTS: dict[str, list[Any]] = {
    "nothing": [],
    "sparse sums": _failing("_sum", "_exponential"),
    "ratios": _failing("_ratio"),
    "a monomial times a shape": [_returning(regressions.Regressions, "_shaped", [])],
    "angles": _failing("angled"),
    "pursuit": [_returning(law_search, "pursue", None)],
    "views": [_returning(restarts.LawSearches, "_look_through_views", None)],
    "rational guesses": [mock.patch.object(reduction, "_RATIONAL_SHARE", 0.0)],
    "shapes in mutations": [_returning(growth, "shapes", ())],
    "substitution": _tuned(tuning.MUTATION_WEIGHTS, substitute=0),
    "annealing": _tuned(tuning.POPULATION, annealed_share=0.0),
    "the standardised island": [_without_standard_island()],
    "breeding on the islands": [_returning(Islands, "breed", None)],
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--laws", type=Path, help="FastSRB's expressions.yaml")
    parser.add_argument("--tables", nargs="*", default=[])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    warm_up()
    laws = (
        [law for law in read_laws(options.laws, "development") if law.nodes >= _FEWEST_NODES]
        if options.laws
        else []
    )
    rows = []
    for part in options.parts:
        with ExitStack() as stack:
            for patch in PARTS[part]:
                stack.enter_context(patch)
            start, found, ratios = time.process_time(), 0, []
            for seed in range(options.seeds):
                for index, law in enumerate(laws):
                    found += on_fastsrb(law, ("clean", "1%")[(index + seed) % 2], by_default, seed)[0]
                for seen, new in (divided(read_table(name), seed) for name in options.tables):
                    ours = rmse(by_default(seen, seed)[0].predict(new.X), new.y)
                    ratios.append(ours / rmse(linear_regression(seen)(new.X), new.y))
        rows.append(
            {"without": part, "laws": f"{found} of {len(laws) * options.seeds}"}
            | {"tables": np.exp(np.mean(np.log(ratios))) if ratios else "", "s": time.process_time() - start}
        )
    report("ablation", rows)


if __name__ == "__main__":
    main()
