"""A search's trials and fits in the store."""

import json
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, astuple, replace
from itertools import zip_longest
from typing import Any

from symlab.engine.classic.hyperparameters import in_target_units
from symlab.engine.evolve import Fit
from symlab.engine.method import FrontPoint, Generation, Improvement
from symlab.model import Equation
from symlab.model.file import equation_from_json, equation_to_json
from symlab.model.format import program_from_json, program_to_json
from symlab.study.scoring.scores import Score
from symlab.study.storage.database import decoding
from symlab.study.storage.keys import FitKey
from symlab.study.storage.records import FitRecord, Trial
from symlab.study.storage.store import Store

_SCORES = ("training", "validation", "test")


class FitStore:
    """The records of one run. Only its coordinator writes them."""

    def __init__(self, store: Store, run_id: str) -> None:
        self.store, self.run_id = store, run_id

    def trials(self, folds: int, grouped: bool) -> list[Trial]:
        with self.store.transaction() as connection:
            # Fits first, so that each has its trial however far the run gets meanwhile.
            query = "SELECT trial, fold, state, summary FROM fits WHERE run = ?"
            fits = connection.execute(query, (self.run_id,)).fetchall()
            query = "SELECT number, pruned, hyperparameters FROM trials WHERE run = ? ORDER BY number"
            rows = connection.execute(query, (self.run_id,)).fetchall()
        with decoding(self.run_id):
            trials = [
                Trial(n, json.loads(values), folds, grouped, bool(pruned)) for n, pruned, values in rows
            ]
            for trial, fold, state, summary in fits:
                fields = json.loads(summary)
                fields |= {name: Score(**fields[name]) for name in _SCORES if fields[name]}
                trials[trial].fits[fold] = FitRecord(FitKey(trial, fold), state, **fields)
        return trials

    def save_trial(self, trial: Trial) -> None:
        with self.store.transaction() as connection:
            row = (self.run_id, trial.number, trial.pruned, json.dumps(trial.values))
            connection.execute("INSERT OR REPLACE INTO trials VALUES (?, ?, ?, ?)", row)

    def save_fit(self, record: FitRecord, fit: Fit | None) -> None:
        """Store a fit or its progress. One that is done never changes."""
        summary = {name: value for name, value in asdict(record).items() if name not in ("key", "state")}
        equation = json.dumps(equation_to_json(fit.equation)) if fit else None
        row = (
            self.run_id,
            *record.key,
            record.state,
            json.dumps(summary),
            equation,
            _pack(fit) if fit else None,
        )
        with self.store.transaction() as connection:
            connection.execute(
                "INSERT INTO fits VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET state = excluded.state,"
                " summary = excluded.summary, equation = excluded.equation, detail = excluded.detail"
                " WHERE state != 'done'",
                row,
            )

    def discard_unfinished(self, trials: Iterable[Trial]) -> None:
        """Remove every fit that is not done, from the store and from `trials`."""
        for trial in trials:
            trial.fits = {fold: fit for fold, fit in trial.fits.items() if fit.state == "done"}
        with self.store.transaction() as connection:
            connection.execute("DELETE FROM fits WHERE run = ? AND state != 'done'", (self.run_id,))

    def equation(self, key: FitKey) -> Equation:
        text = self._column("equation", key)
        with decoding(self.run_id):
            return equation_from_json(json.loads(text))

    def fit(self, key: FitKey) -> Fit:
        """Return a fit with its rivals, and its front and history in the target's units."""
        equation = self.equation(key)
        packed, text = self._column("detail", key), self._column("hyperparameters", key)
        with decoding(self.run_id):
            detail, values = json.loads(zlib.decompress(packed)), json.loads(text)
            front = tuple(
                FrontPoint(equation_from_json(point), in_target_units(error, values), excess_length)
                for (point, error), excess_length in zip_longest(
                    detail["front"], detail.get("excess_lengths", ())
                )
            )
            history = tuple(Generation(*numbers) for numbers in detail["history"])
            rivals = tuple(map(equation_from_json, detail.get("rivals", ())))
            remarks, rival_excess = (tuple(detail.get(name, ())) for name in ("remarks", "rival_excess"))
            trace = tuple(map(_improvement, detail.get("trace", ())))
            return Fit(equation, front, history, rivals, remarks, trace, rival_excess)

    def fits(self, keys: Iterable[FitKey]) -> dict[FitKey, Fit]:
        """Return those of the fits that are still there: a resumed run discards unfinished ones."""
        found = {}
        for key in sorted(keys, key=lambda key: (key.final, key)):
            with suppress(KeyError):
                found[key] = self.fit(key)
        return found

    def _column(self, name: str, key: FitKey) -> Any:
        with self.store.transaction() as connection:
            query = (
                f"SELECT {name} FROM fits JOIN trials USING (run)"
                " WHERE run = ? AND trial = ? AND fold = ? AND number = trial"
            )
            row = connection.execute(query, (self.run_id, *key)).fetchone()
        if row is None or row[0] is None:
            raise KeyError(f"Run {self.run_id} has no equation for fit {key.label}.")
        return row[0]


def _improvement(entry: list[Any]) -> Improvement:
    found = Improvement(*entry)
    return replace(found, program=program_from_json(entry[-1])) if found.program else found


def _pack(fit: Fit) -> bytes:
    detail = {
        "front": [(equation_to_json(point.equation), point.error) for point in fit.front],
        "excess_lengths": [point.excess_length for point in fit.front],
        "rivals": [equation_to_json(rival) for rival in fit.rivals],
        "rival_excess": fit.rival_excess,
        "remarks": fit.remarks,
        "trace": [
            list((vars(each) | {"program": each.program and program_to_json(each.program)}).values())
            for each in fit.trace
        ],
        "history": [astuple(generation) for generation in fit.history],
    }
    return zlib.compress(json.dumps(detail).encode(), level=1)
