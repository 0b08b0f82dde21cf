"""The 120 laws of FastSRB (Martinek, arXiv:2508.14481), read from its `expressions.yaml`."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from symlab.arrays import Floats
from symlab.expression.parser import parse


class SampledLaw(NamedTuple):
    """`inputs` are the file's records of the variables, and `nodes` those of its first accepted form."""

    name: str
    formula: str
    inputs: dict[str, dict[str, Any]]
    nodes: int

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.inputs)

    def draw(self, rows: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return inputs from the stated ranges and the law's values, of a size from 1e-100 to 1e100."""
        X = np.column_stack([_draw(record, 20 * rows, rng) for record in self.inputs.values()])
        y = parse(self.formula, self.columns).evaluate(X)
        kept = np.flatnonzero((np.abs(y) > 1e-100) & (np.abs(y) < 1e100))[:rows]
        return X[kept], y[kept]


def _draw(record: dict[str, Any], rows: int, rng: np.random.Generator) -> Floats:
    (spacing, signs), (low, high) = record["sample_type"], map(float, record["sample_range"][:2])
    if spacing == "log":
        values = np.exp(rng.uniform(np.log(low), np.log(high), rows))
    else:
        values = (
            rng.uniform(low, high, rows)
            if spacing == "uni"
            else 1.0 * rng.integers(int(low), int(high) + 1, rows)
        )
    return values * rng.choice([-1.0, 1.0], rows) if signs == "pos_neg" else values


def read_laws(path: Path, part: str) -> list[SampledLaw]:
    """Return the "reserved" laws, which are every third in the file, or the others, for "development"."""
    laws = []
    for name, entry in yaml.safe_load(path.read_text(encoding="utf-8")).items():
        inputs = {key: record for key, record in entry["vars"].items() if key != "v0"}
        laws.append(
            SampledLaw(name, entry["prepared"], inputs, parse(entry["accept"][0], list(inputs)).nodes)
        )
    return [law for index, law in enumerate(laws) if (index % 3 == 1) == (part == "reserved")]
