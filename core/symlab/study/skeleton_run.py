"""Skeletons as a stored run: starting one, carrying it out, and reading what it has found.

Its attachments are "split", "surrogate" (a model file, if one stands in), "surrogate scores", a "variable N"
for each feature, a "revised N" for each that an equation revised, "drafts" (the cross-check's equation, as a model
file) and "model". Each is stored once it is known, so a resumed run goes on from there.
"""

import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from symlab.errors import InputError
from symlab.model import Equation, Model
from symlab.model.file import model_from_text, model_to_text
from symlab.names import quoted
from symlab.skeletons.explanation import Explanation
from symlab.skeletons.merge.merging import GENERATIONS
from symlab.skeletons.storing import explanation_from_json, explanation_to_json
from symlab.skeletons.surrogate.training import STEPS
from symlab.study.execution import control
from symlab.study.execution.job import Job, Stopped
from symlab.study.skeleton_study import Scores, SkeletonStudy, as_surrogate, split_for_skeletons
from symlab.study.storage.provenance import provenance
from symlab.study.storage.store import Run, Store
from symlab.tables import catalog
from symlab.tables.dataset import Dataset
from symlab.tables.splits import Split

KIND = "skeletons"
# In format 1 a skeleton was stored in another way; `explanation_from_json` reads both.
FORMAT = 2


@dataclass(frozen=True)
class SkeletonSettings:
    """`steps` train the surrogate, and `generations` are those of `refined` in the merge."""

    seed: int = 0
    merge: bool = False
    steps: int = STEPS
    generations: int = GENERATIONS
    format: int = FORMAT


def start_skeletons(
    store: Store, dataset: Dataset, settings: SkeletonSettings, surrogate: Model | None = None
) -> str:
    """Store a run with its data and split, queue it, and return its id."""
    attachments = {"split": split_for_skeletons(dataset).to_bytes()}
    if surrogate:
        as_surrogate(surrogate, dataset).predict(dataset.X[:1])  # Names any column that is missing.
        attachments["surrogate"] = model_to_text(surrogate).encode()
    dataset_id = catalog.keep(dataset)
    name = f"skeletons of {dataset.name}"
    run_id = store.create(KIND, name, dataset_id, dataset.name, asdict(settings), attachments)
    control.launch(store, run_id)
    return run_id


def start_merge(store: Store, run_id: str) -> None:
    """Ask a run that has ended for its merged equation."""
    control.launch(store, run_id, settings={**store.run(run_id).settings, "merge": True, "format": FORMAT})


class SkeletonResults:
    """What a run had stored when each part was first asked for."""

    def __init__(self, store: Store, run: Run) -> None:
        if run.settings["format"] > FORMAT:
            raise InputError(f"Run {run.id} was made by a later symlab, {run.version}. Upgrade to open it.")
        self.store, self.run, self.settings = store, run, SkeletonSettings(**run.settings)

    @cached_property
    def split(self) -> Split:
        return Split.from_bytes(self._stored("split"))

    @cached_property
    def stand_in(self) -> Model | None:
        return model_from_text(text) if (text := self._stored("surrogate")) else None

    @cached_property
    def surrogate_scores(self) -> Scores:
        return json.loads(self._stored("surrogate scores") or "{}")

    @cached_property
    def explanations(self) -> list[Explanation]:
        """Each variable's explanation so far, as the cross-check and the merge have left it."""
        revised = (self._stored(f"revised {index}") for index in range(len(self.unrevised)))
        return [
            explanation_from_json(text) if text else each
            for each, text in zip(self.unrevised, revised, strict=True)
        ]

    @cached_property
    def unrevised(self) -> list[Explanation]:
        found: list[Explanation] = []
        while text := self._stored(f"variable {len(found)}"):
            found.append(explanation_from_json(text))
        return found

    @cached_property
    def drafts(self) -> list[Equation] | None:
        return list(model_from_text(text).equations) if (text := self._stored("drafts")) else None

    @cached_property
    def model(self) -> Model | None:
        return model_from_text(text) if (text := self._stored("model")) else None

    @property
    def notes(self) -> list[str]:
        """What the reader should know of the sets: which were measured, and which rows were left out."""
        notes = []
        if wild := self.surrogate_scores.get("validation", {}).get("wild_rows"):
            notes.append(
                f"Rows left out for lying far from the surrogate, unlike their neighbours: {wild:,}."
            )
        for each in self.explanations:
            if (sets := each.sets) and sets.are_measured:
                groups = quoted(dict.fromkeys(sets.groups))
                left_out = f" Outliers left out: {sets.wild}." * bool(sets.wild)
                notes.append(f'The sets of "{each.column}" were measured, in the groups {groups}.{left_out}')
        return notes

    def summary(self) -> dict[str, Any]:
        """Return what `symlab skeletons --json` prints."""
        scores = self.model.provenance["scores"] if self.model else {}
        return {
            "run": self.run.id,
            "state": self.run.state,
            "skeletons": {each.column: each.skeleton for each in self.explanations},
            "formula": self.model.equations[0].formula() if self.model else None,
            "validation": scores.get("validation"),
            "test": scores.get("test"),
            "surrogate": self.surrogate_scores.get("validation"),
            "variables": {each.column: _details(each) for each in self.explanations},
        }

    def _stored(self, name: str) -> bytes:
        return self.store.attachment(self.run.id, name) or b""


def _details(explanation: Explanation) -> dict[str, Any]:
    fields = ("skeleton", "score", "error", "correlation")
    candidates = [{name: getattr(each, name) for name in fields} for each in explanation.candidates]
    groups = list(explanation.sets.groups) if explanation.sets else []
    return {
        "verdict": explanation.verdict,
        "effect": explanation.effect,
        "groups": groups,
        "candidates": candidates,
    }


def execute(job: Job) -> str:
    """Do whatever the run has not yet stored."""
    stored, dataset = SkeletonResults(job.store, job.run), catalog.load(job.run.dataset)
    settings, columns = stored.settings, dataset.features
    # In units of about one variable's time.
    total = 8 + len(columns) + 3 * settings.merge

    def advance(message: str, done: float) -> None:
        if job.stop_requested():
            raise Stopped
        job.report(message=message, summary={"share": done / total})

    def keep(name: str, text: str) -> None:
        job.store.attach(job.run.id, name, text.encode())

    def keep_revisions() -> None:
        for index, explanation in enumerate(map(study.explain, columns)):
            if explanation.verdict == "revised":
                keep(f"revised {index}", explanation_to_json(explanation))

    study = SkeletonStudy(
        dataset,
        stored.stand_in,
        settings.seed,
        settings.steps,
        stored.split,
        lambda share: advance("Training the surrogate", 5 * share),
    )
    # Format 1 held derived columns fixed, so such sets are made again.
    is_usable = len(study.free.names) == len(columns) or all(
        each.sets.columns for each in stored.unrevised if each.sets
    )
    study.explained = {each.column: each for each in stored.unrevised if is_usable}
    study.drafts = stored.drafts
    keep("surrogate scores", json.dumps(study.surrogate_scores))
    job.await_compilation()
    for index in range(len(study.explained), len(columns)):
        advance(f"Explaining {columns[index]}, {index + 1} of {len(columns)}", 5 + index)
        keep(f"variable {index}", explanation_to_json(study.explain(columns[index])))
    advance("Checking the skeletons against the rows", 5 + len(columns))
    study.cross_check(job.stop_requested)
    # A search that was cut short is not kept.
    advance("Checking the skeletons against the rows", 8 + len(columns))
    keep_revisions()
    if study.drafts:
        keep("drafts", model_to_text(Model(tuple(study.drafts), dataset.target)))
    if settings.merge:
        advance("Merging the skeletons", 8 + len(columns))
        model = study.merge(settings.generations, job.stop_requested)
        advance("Merging the skeletons", total)
        keep_revisions()
        origin = provenance(dataset, job.run.dataset, job.run.id, asdict(settings))
        keep("model", model_to_text(replace(model, provenance={**model.provenance, **origin})))
        job.report(summary={"validation": model.provenance["scores"]["validation"]})
    return ""
