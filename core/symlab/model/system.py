"""A system of differential equations with its fitted numbers, and its file."""

import json
import math
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter, ValidationError

from symlab import __version__
from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.model.equation import Equation
from symlab.model.parameters import Parameter
from symlab.names import quoted

FORMAT, VERSION = "symlab-system", 1
_MOST_EVALUATIONS, _MOST_BYTES = 150_000, 20_000_000


class Piece(NamedTuple):
    """A stretch of one trajectory that was integrated in one go, and the state at its beginning."""

    trajectory: str
    first: float
    last: float
    start: tuple[float, ...]


@dataclass(frozen=True)
class System:
    """State k changes at the rate `sides[k]`, an equation over the `time`, the `states` and the known `inputs`.

    An equation of second order in x has the states x and x'. `parameters` has the fitted numbers, and then the
    starting values under names such as "x(0)". `covariance` is that of the numbers in the sides.
    """

    time: str
    states: tuple[str, ...]
    inputs: tuple[str, ...]
    sides: tuple[Equation, ...]
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    covariance: tuple[tuple[float | None, ...], ...] = ()
    pieces: tuple[Piece, ...] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    provenance: Mapping[str, Any] = field(default_factory=dict)

    @property
    def equations(self) -> dict[str, Equation]:
        """Each right side by its left side, without those that only say that x' is the rate of x."""
        pairs = zip(self.states, self.sides, strict=True)
        return {f"{state}'": side for state, side in pairs if f"{state}'" not in self.states}

    def statements(self, digits: int | None = None, *, symbols: bool = False) -> list[str]:
        return [f"{left} = {formula_text(side, digits, symbols)}" for left, side in self.equations.items()]

    def __str__(self) -> str:
        return "; ".join(self.statements(6))

    def simulate(self, times: Any, start: Mapping[str, float] | None = None) -> dict[str, Floats]:
        """Return each state at these times. `start` has values at the first time, in place of the fitted ones."""
        from scipy.integrate import solve_ivp

        times, known = (
            np.asarray(times, dtype=np.float64),
            dict(zip(self.states, self.pieces[0].start, strict=True)),
        )
        if self.inputs:
            raise InputError(
                f"These equations are driven by {quoted(self.inputs)}. Use their Python export with that."
            )
        if strays := [name for name in start or () if name not in known]:
            raise InputError(f"There is no state {quoted(strays)}. The states are {quoted(self.states)}.")
        if not all(map(math.isfinite, [times.sum(), *(start or {}).values()])) or len(times) < 2:
            raise InputError("A simulation needs finite starting values, and at least two finite times.")
        calls = iter(range(_MOST_EVALUATIONS))

        def rates(time: float, state: Floats) -> Floats:
            found = np.concatenate([side.program.evaluate(np.r_[time, state][None]) for side in self.sides])
            if not np.isfinite(found).all() or next(calls, None) is None:
                cause = (
                    "changes too fast to follow" if np.isfinite(found).all() else "blows up or has no value"
                )
                raise InputError(
                    f"The solution {cause} near {self.time} = {time:.6g}. End the times before that."
                )
            return found

        first = np.array(list((known | dict(start or {})).values()))
        sizes = np.abs(np.vstack([first, *(piece.start for piece in self.pieces)])).max(axis=0) + 1e-30
        found = solve_ivp(rates, times[[0, -1]], first, "LSODA", times, rtol=1e-9, atol=1e-12 * sizes)
        if not found.success:
            raise InputError(f"The solution blows up after {self.time} = {np.r_[times[0], found.t][-1]:.6g}.")
        return {self.time: times} | dict(zip(self.states, found.y, strict=True))

    def to_text(self) -> str:
        from symlab.model.format import equation_to_json

        sides = list(map(equation_to_json, self.sides))
        own: dict[str, Any] = vars(self) | {"sides": []}
        head = {"format": FORMAT, "version": VERSION, "symlab": __version__}
        return json.dumps(head | asdict(_Stored(**own)) | {"sides": sides}, allow_nan=False) + "\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as a file, which `symlab.load_system` reads."""
        from symlab.model.format import write_model_file

        write_model_file(self.to_text(), path)


@dataclass
class _Stored:
    time: str
    states: tuple[str, ...]
    inputs: tuple[str, ...]
    sides: list[dict[str, Any]]
    parameters: dict[str, Parameter]
    covariance: tuple[tuple[float | None, ...], ...]
    pieces: tuple[Piece, ...]
    units: dict[str, str]
    provenance: dict[str, Any]


def formula_text(side: Equation, digits: int | None = None, symbols: bool = False) -> str:
    """Return a right side as it is typed, in which x' needs no backticks."""
    return re.sub(r"`(\w+'+)`", r"\1", side.formula(digits, symbols=symbols))


def is_system_file(path: str | os.PathLike[str]) -> bool:
    try:
        with Path(path).expanduser().open("rb") as file:
            return FORMAT.encode() in file.read(200)
    except OSError:
        return False


def load_system(path: str | os.PathLike[str]) -> System:
    """Return the differential equations in a file that `--out` wrote with `--time`."""
    if not is_system_file(path):
        raise InputError(
            f'"{path}" holds no differential equations. They come from search or fit with --time.'
        )
    with Path(path).expanduser().open("rb") as file:
        return system_from_text(file.read(_MOST_BYTES), str(path))


def system_from_text(text: str | bytes, name: str = "The system") -> System:
    from symlab.model.format import equation_from_json

    try:
        document = json.loads(text)
        if document["version"] > VERSION:
            raise InputError(f"{name} is from a newer symlab. Upgrade symlab to open it.")
        stored = TypeAdapter(_Stored).validate_python(document)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError, ValidationError):
        raise InputError(f"{name} is damaged.") from None
    fields: dict[str, Any] = vars(stored) | {"sides": tuple(map(equation_from_json, stored.sides))}
    system = System(**fields)
    sizes = {len(system.sides), len(system.states), *(len(piece.start) for piece in system.pieces)}
    columns = (system.time, *system.states, *system.inputs)
    if len(sizes) > 1 or not system.pieces or any(side.columns != columns for side in system.sides):
        raise InputError(f"{name} is damaged: its states, equations and starts do not match.")
    return system
