"""Fitted differential equations beside their traces: the last fit with its errors, the verdict, and the solution."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.engine.refined.constraints.units.inference import parameter_units
from symlab.errors import InputError
from symlab.expression.parser import parse_definitions
from symlab.expression.printing.rounding import value_with_error
from symlab.fitting.covariance import covariance_from
from symlab.fitting.formulas.constraint import Constraint
from symlab.fitting.integration import Integrator
from symlab.fitting.shooting import Shot
from symlab.likelihoods import Likelihood
from symlab.likelihoods.choice import survey_around
from symlab.likelihoods.diagnosis import REJECTED_BELOW, diagnose
from symlab.model import Equation, Parameter, Parameters
from symlab.model.system import Piece, System, formula_text
from symlab.names import quoted
from symlab.study.dynamics.fit import Dynamics, best_shot, read_system
from symlab.study.dynamics.traces import FINEST, Traces
from symlab.study.fits.options import FitOptions
from symlab.tables.dataset import Dataset

_POINTS_OF_A_CURVE = 600
# A solution is within the rounding of a table's digits if it misses by less than this share of a column's spread.
_EXACT = 30 * FINEST


def fit_system(
    text: str,
    dataset: Dataset,
    options: FitOptions,
    definitions: Sequence[str] = (),
    versus: Sequence[str] = (),
) -> "SystemFit":
    """Fit typed equations to every row of a dataset that has a time."""
    if versus or options.quantity or options.profile:
        raise InputError("--versus, --quantity and --profile do not go with --time.")
    traces, constraints = Traces.of(dataset, options.noise), options.constraints()
    dynamics = read_system(text, traces, parse_definitions(definitions))
    return finished(dynamics, traces, best_shot(dynamics, traces, constraints), constraints)


@np.errstate(all="ignore")
def finished(
    dynamics: Dynamics, traces: Traces, shot: Shot, constraints: Mapping[str, Constraint]
) -> "SystemFit":
    """Refit under the noise that the solution leaves, and return the system with its errors.

    Where neighbouring residuals agree, the rows count as fewer, by Bartlett's factor (1 + ρ)/(1 - ρ).
    """
    shooting = dynamics.shooting(traces, constraints)
    measured = [place for place, state in enumerate(dynamics.states) if state in traces.columns]
    firsts, weights = shooting.rows.stretches(shot.length)[0], shooting.rows.weights
    count = math.ceil((len(shot.parameters) + len(firsts) * len(dynamics.states)) / len(measured))
    for _ in range(2):
        for place in measured:
            rows, curve = traces.measurements(dynamics.states[place]), shot.states[:, place]
            sigma = _noise(traces, dynamics.states[place], curve, count).sigma(rows, curve)
            weights[:, place] = 1 / np.maximum(
                sigma, max(FINEST * rows.y.std(), 0.01 * float(np.median(sigma)))
            )
        shot = min(shooting.descend(shot, 1e-8), replace(shot, chi2=1e300), key=lambda each: each.chi2)
    pulls = ((shooting.rows.measured - shot.states) * weights)[:, measured]
    linked = np.nan_to_num((pulls[1:] * pulls[:-1]).sum(axis=0) / (pulls**2).sum(axis=0)).max()
    widening = (
        math.sqrt((1 + min(linked, 0.98)) / (1 - min(linked, 0.98)))
        if linked > 2.5 / math.sqrt(len(pulls))
        else 1.0
    )
    widening *= math.sqrt(max((pulls**2).sum() / max(pulls.size - count * len(measured), 1), 1.0))
    is_fixed = np.array(
        [
            constraints.get(name, Constraint()).low == constraints.get(name, Constraint()).high
            for name in dynamics.names
        ],
        dtype=bool,
    )
    shifts, loose, of_starts = shooting.errors(shot, is_fixed)
    spread, values = (
        covariance_from(widening * shifts, loose),
        dict(zip(dynamics.names, shot.parameters.tolist(), strict=True)),
    )
    errors = [math.sqrt(each) if each < math.inf else None for each in spread.diagonal()]
    parameters = {
        name: Parameter(values[name], error) for name, error in zip(dynamics.names, errors, strict=True)
    }
    pieces = []
    for rows, own in zip(firsts, of_starts, strict=True):
        label = traces.labels[int(np.searchsorted(traces.bounds, rows[0], "right")) - 1]
        pieces.append(
            Piece(
                label,
                traces.times[rows[0]].item(),
                traces.times[rows[-1]].item(),
                tuple(shot.states[rows[0]].tolist()),
            )
        )
        for state, value, error in zip(dynamics.states, pieces[-1].start, own.tolist(), strict=True):
            is_known = not loose.any() or state in traces.columns
            parameters.setdefault(
                f"{state}(0){f'[{label}]' * bool(label)}",
                Parameter(value, widening * error if is_known else None),
            )
    sides = []
    for formula in (dynamics.formula(traces.time, place) for place in range(len(dynamics.states))):
        program, positions = formula.write_out(values, {})
        named = Parameters.unfitted(program, {name: places for name, places in positions.items() if places})
        sides.append(Equation(program, formula.columns, None, named, definitions=formula.definitions))
    units = {
        name: unit for name, column in traces.columns.items() if (unit := traces.dataset.units.get(column))
    }
    covariance = tuple(tuple(c if c < math.inf else None for c in row) for row in spread.tolist())
    record = {"noise": traces.noise, "substeps": shot.substeps, "fitted": count, "widening": widening}
    parts = tuple(sides), parameters, covariance, tuple(pieces), units, record
    return SystemFit(System(traces.time, dynamics.states, dynamics.inputs, *parts), traces)


def value_text(parameter: Parameter) -> str:
    """Return a value with two figures of its error."""
    value, error = parameter
    if not error:
        return f"{value:.6g}" + (" (not determined)" if error is None else " (fixed)")
    return value_with_error(value, error)


def _per(unit: str, second: str) -> str:
    """All that follows a slash is in the denominator, so m/s becomes m/s s."""
    return f"{unit} {second}" if "/" in unit else f"{unit}/{second}"


def _noise(traces: Traces, name: str, curve: Floats, count: int) -> Likelihood:
    measured = traces.measurements(name)
    return survey_around(measured, curve, count, traces.noise).noise.sized_to(
        measured, curve, len(curve) - count
    )


@dataclass(frozen=True, eq=False, repr=False)
class SystemFit:
    """Differential equations that were fitted or found. `system` is what is saved, simulated and exported."""

    system: System
    traces: Traces

    @property
    def model(self) -> System:
        return self.system

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        """By name, the `value` and the `error` of each parameter and each starting value."""
        return self.system.parameters

    @property
    def measured(self) -> list[str]:
        return [state for state in self.system.states if state in self.traces.columns]

    @cached_property
    def units(self) -> dict[str, str]:
        """The unit of each parameter and starting value, where those of the columns settle it."""
        system, known = self.system, dict(self.system.units)
        if not (second := known.get(system.time)):
            return {}
        for state in (state for state in system.states if state in known or state[:-1] in known):
            own = known.get(state) or _per(known[state[:-1]], second)
            known |= {state: own, f"{state}'": _per(own, second)}
        found: dict[str, str] = {}
        for state, side in zip(system.states, system.sides, strict=True):
            found |= parameter_units(side, known, known.get(f"{state}'"))
        starts = {name: known.get(name.partition("(0)")[0], "") for name in self.parameters if "(0)" in name}
        return found | starts

    def value_texts(self) -> dict[str, str]:
        """Return each parameter's value with its error and its unit."""
        return {
            name: f"{value_text(each)} {self.units.get(name, '')}".strip()
            for name, each in self.parameters.items()
        }

    def rows_of(self, piece: Piece) -> Ints:
        part = self.traces.parts[self.traces.labels.index(piece.trajectory)]
        times = self.traces.times[part]
        return part.start + np.flatnonzero((piece.first <= times) & (times <= piece.last))

    def solution(self, piece: Piece, is_dense: bool = False) -> tuple[Floats, Floats]:
        """Return times, on the piece's rows or more densely, and a column for each state there."""
        system, traces, rows = self.system, self.traces, self.rows_of(piece)
        between = max(_POINTS_OF_A_CURVE // len(traces.rows), 1) if is_dense else 1
        places = rows[0] + np.arange((len(rows) - 1) * 2 * between + 1) / (2 * between)
        halves = np.arange(2 * len(traces.rows)) / 2
        inputs = [np.interp(places, halves, traces.smooth(name, halves=True)) for name in system.inputs]
        times = np.interp(places[::2], rows, traces.times[rows])
        known, start = np.reshape(inputs, (len(inputs), len(places))).T[None], np.array([piece.start])
        return times, self._integrator.solve(
            times[None], known, np.zeros(1, np.int64), start, system.provenance["substeps"]
        )[0]

    @cached_property
    def _integrator(self) -> Integrator:
        return Integrator([side.program for side in self.system.sides])

    @cached_property
    def predicted(self) -> dict[str, Floats]:
        """Each state on each row of the traces."""
        return dict(
            zip(
                self.system.states,
                np.vstack([self.solution(p)[1] for p in self.system.pieces]).T,
                strict=True,
            )
        )

    @cached_property
    def noises(self) -> dict[str, Likelihood]:
        count = self.system.provenance["fitted"]
        return {name: _noise(self.traces, name, self.predicted[name], count) for name in self.measured}

    def pulls(self, name: str) -> Floats:
        return self.noises[name].pulls(self.traces.measurements(name), self.predicted[name])

    @cached_property
    @np.errstate(all="ignore")
    def warnings(self) -> list[str]:
        """A sentence for each reason not to quote the parameters as they stand."""
        said, count = [], self.system.provenance["fitted"]
        for name, noise in self.noises.items():
            measured, curve = self.traces.measurements(name), self.predicted[name]
            if np.abs(measured.y - curve).max() < _EXACT * measured.y.std():
                continue
            if (
                noise.is_known
                and (chance := noise.p_value(measured, curve, max(len(curve) - count, 1))) < REJECTED_BELOW
            ):
                said.append(f'χ² rejects these equations for "{name}" (p = {chance:.2g}).')
            elif not diagnose(noise, measured, curve, None, count, None).is_clean:
                share = np.sqrt(np.mean((measured.y - curve) ** 2)) / measured.y.std()
                said.append(
                    f'The solution misses "{name}" by {share:.2g} of its spread, and the residuals show a pattern.'
                )
        if loose := [name for name, (_, error) in self.parameters.items() if error is None]:
            said.append(f"The data do not determine {quoted(loose)}. Fix one of them.")
        return said

    @property
    def verdict(self) -> str:
        return next(iter(self.warnings), "The solution describes the data: its residuals show no pattern.")

    def remarks(self) -> list[str]:
        """Return a sentence for each other thing to know about the fit."""
        system, said = self.system, self.warnings[1:]
        said += [
            f'Noise of "{name}": {noise.describe(system.units.get(name, ""))}.'
            for name, noise in self.noises.items()
        ]
        if len(system.pieces) > len(self.traces.labels):
            said.append(
                f"Tiny changes of the start grow quickly, as in chaos, so the solution starts anew in each of "
                f"{len(system.pieces)} stretches."
            )
        if (widening := system.provenance["widening"]) > 1.1:
            said.append(
                f"The errors are enlarged {widening:.2g} times, since the residuals are not those of the noise."
            )
        if test := system.provenance.get("test"):
            figures = ", ".join(f'{each:.3g} in "{name}"' for name, each in test["rmse"].items())
            said.append(
                f"On {test['label']}, the solution has an RMSE of {figures}. The last fit then used every row."
            )
        return said

    def summary(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        sides = self.system.equations.items()
        return {
            "verdict": self.verdict,
            "warnings": self.warnings,
            "time": self.system.time,
            "formula": "; ".join(self.system.statements(symbols=True)),
            "equations": [
                {"target": left, "formula": formula_text(side), "nodes": side.nodes} for left, side in sides
            ],
            "parameters": {name: each._asdict() for name, each in self.parameters.items()},
            "covariance": self.system.covariance,
            "test": self.system.provenance.get("test"),
            "notes": self.remarks(),
        }

    def __repr__(self) -> str:
        width = max(map(len, self.parameters))
        table = "\n".join(f"{name:>{width}}  {text}" for name, text in self.value_texts().items())
        lines = [
            self.verdict,
            "",
            *self.system.statements(6),
            "",
            "As " + "; ".join(self.system.statements(symbols=True)),
        ]
        return "\n".join([*lines, table, "", *self.remarks()])
