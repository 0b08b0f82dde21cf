"""Where an equation comes from, and which split of which data it is then worked on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from symlab.engine.evolve import find_method
from symlab.errors import InputError
from symlab.expression.parser import parse
from symlab.expression.printing.text import to_text
from symlab.expression.program import Program
from symlab.model import Equation, Model, Scaling
from symlab.study.fits.columns import other_columns
from symlab.study.fits.options import fit_record
from symlab.study.launching import check_search
from symlab.study.paper import published
from symlab.study.results import Results
from symlab.study.search import Search
from symlab.study.settings import Settings, load_preset
from symlab.study.storage.keys import FitKey
from symlab.study.storage.provenance import data_of, provenance
from symlab.study.storage.store import Store
from symlab.study.workbench.bench import Bench
from symlab.study.workbench.edits import over_columns, unfitted
from symlab.tables import supercdms
from symlab.tables.dataset import Dataset
from symlab.tables.splits import Split, make_split

_SPLIT_SETTINGS = ("split", "holdout", "test_fraction", "folds", "leave_one_out", "split_seed")


@dataclass(frozen=True, eq=False)
class DataSplit:
    """A kept dataset with a split, and the settings that make a search split it the same way."""

    dataset_id: str
    dataset: Dataset
    split: Split
    settings: Settings
    run: str | None = None

    def provenance(self, origin: str) -> dict[str, Any]:
        record = provenance(self.dataset, self.dataset_id, self.run, self.settings.model_dump(mode="json"))
        return record | {"origin": f"{origin}, in the workbench"}

    def search_from(self, equation: Equation) -> Settings:
        """Return the default search on the same split, with every fit beginning from this equation."""
        preset, start = load_preset(), equation.in_raw_units()
        if others := [name for name in start.variables if name not in self.dataset.features]:
            raise InputError(f'A search uses only the features, and "{others[0]}" is not one.')
        size = find_method(preset.method).hyperparameter("max_nodes")
        if start.nodes > size.high:
            raise InputError(
                f"In raw units this equation has {start.nodes:,} nodes, and a search takes at most {size.high}. "
                "Drop some terms, or open a smaller point of its front."
            )
        ranges = preset.ranges | ({"max_nodes": start.nodes} if start.nodes > int(size.default) else {})
        same_split = {name: getattr(self.settings, name) for name in _SPLIT_SETTINGS}
        return preset.with_changes(
            **same_split, starts=(to_text(start.program, start.columns),), ranges=ranges
        )


@dataclass(frozen=True, eq=False)
class Opened:
    """An equation over its dataset's features. If it was fitted without one fold, `fold` is that one.

    With `every_row` it is worked on without the split. `fit` is that entry of its model's provenance.
    Where `data_split` is None the data at hand lack its columns, and `note` says which.
    `source` names it in a link, and `at_hand` is the dataset and the run that were in use when it was opened.
    """

    equation: Equation
    target: str
    origin: str
    data_split: DataSplit | None
    fold: int | None = None
    note: str = ""
    every_row: bool = False
    fit: Any = None
    source: Mapping[str, str] = field(default_factory=dict)
    at_hand: DataSplit | None = None

    @property
    def first_fold(self) -> int | None:
        """The fold that is for validation until the user chooses other rows."""
        return None if self.every_row else self.fold or 0

    @property
    def is_typed(self) -> bool:
        return set(self.source) == {"dataset"}


def split_of_run(search: Search) -> DataSplit:
    return DataSplit(search.run.dataset, search.dataset, search.split, search.settings, search.run.id)


def split_of_dataset(store: Store, dataset_id: str, dataset: Dataset, run_id: str | None = None) -> DataSplit:
    """Return the split of that run or else the newest on this dataset, so that its test rows stay unseen."""
    runs = [run for run in store.runs("search") if run.dataset == dataset_id]
    if not runs:
        return DataSplit(dataset_id, dataset, make_split(dataset), load_preset())
    search = Search(store, next((run for run in runs if run.id == run_id), runs[0]))
    search.dataset = dataset
    return split_of_run(search)


def split_of_model(store: Store, model: Model, at_hand: DataSplit) -> DataSplit:
    """Return the split that the model was made on if the rows at hand are its own, and else the one at hand."""
    origin = model.provenance
    if data_of(origin).get("hash") != at_hand.dataset_id:
        return at_hand
    if origin.get("run") in [run.id for run in store.runs("search")]:
        return split_of_dataset(store, at_hand.dataset_id, at_hand.dataset, origin["run"])
    if not isinstance(origin.get("settings"), dict):
        return at_hand
    settings = load_preset().with_changes(
        **{k: v for k, v in origin["settings"].items() if k in _SPLIT_SETTINGS}
    )
    return DataSplit(at_hand.dataset_id, at_hand.dataset, check_search(at_hand.dataset, settings), settings)


def from_fit(results: Results, key: FitKey, nodes: int | None = None) -> Opened:
    """Open a fit's equation, or the point of its front that has this many nodes."""
    if key not in results.scored:
        raise InputError(f"Run {results.run.id} has no finished fit {key.label}.")
    fit = results.fit_store.fit(key)
    front = {point.equation.nodes: point.equation for point in fit.front}
    if nodes is not None and nodes not in front:
        raise InputError(f"The front of fit {key.label} has no equation of {nodes} nodes.")
    origin = f"Fit {results.scored[key].label} of run {results.run.id}" + (
        "" if nodes is None else f", {nodes} nodes on its front"
    )
    equation = fit.equation if nodes is None else front[nodes]
    note = "It was fitted on every fold, so its validation score is optimistic." if key.final else ""
    source = {"run": results.run.id, "trial": str(key.trial), "fold": str(key.fold)}
    data_split = split_of_run(results)
    return Opened(
        equation,
        results.dataset.target,
        origin,
        data_split,
        None if key.final else key.fold,
        note,
        source=source | ({} if nodes is None else {"nodes": str(nodes)}),
        at_hand=data_split,
    )


def from_model(model: Model, member: int, name: str, data_split: DataSplit) -> Opened:
    """Open one of a model's equations, on this split's data if those have its columns."""
    if not 0 <= member < len(model.equations):
        raise InputError(f"{name} has no equation number {member + 1}.")
    origin, equation = f"Equation {member + 1} of {name}", model.equations[member]
    data, scaling = data_split.dataset, Bench(data_split.dataset, data_split.split).scaling
    alone = replace(equation, program=model.raw_programs()[member], columns=model.features, scaling=None)
    # A derived column of the same name may have another formula here.
    if not set(model.derived) <= set(data.derived):
        equation = alone
    try:
        others = [name for name in other_columns(data) if name in equation.variables]
        equation = over_columns(equation, (*data.features, *others), scaling)
    except InputError as error:
        return Opened(
            alone,
            model.target,
            origin,
            None,
            note=f"It cannot be scored here. {error}",
        )
    fold = model.provenance.get("fold")
    same_rows = data_split.run is not None and model.provenance.get("run") == data_split.run
    same_rows |= (
        data_of(model.provenance).get("hash") == data_split.dataset_id and fit_record(model) is not None
    )
    known = same_rows and type(fold) is int and 0 <= fold < data_split.split.folds
    note = "It may have been fitted on these validation rows, so their score may be optimistic."
    every_row = same_rows and fold is None and fit_record(model) is not None
    note = "" if every_row else note
    if data_of(model.provenance).get("hash") != data_split.dataset_id:
        equation = unfitted(equation)
        note = (
            "It is not known to have been fitted to these rows, so its parameters have no errors here until Refit. "
            "If it has seen some of them, its scores are optimistic."
        )
        every_row = fit_record(model) is not None and fold is None
        same_rows = known = False
    if model.target != data.target:
        note = f'The model predicts "{model.target}", but is scored here against "{data.target}".'
    fit = model.provenance.get("fit") if same_rows and (known or every_row) else None
    return Opened(equation, data.target, origin, data_split, fold if known else None, note, every_row, fit)


def has_published_equation(dataset: Dataset) -> bool:
    return dataset.kind == supercdms.NAME and set(supercdms.FEATURES) <= set(dataset.features)


def published_equation(data_split: DataSplit) -> Opened:
    """Open the paper's Equation 4, whose inputs are standardised over the whole table."""
    data = data_split.dataset
    if not has_published_equation(data):
        raise InputError(
            "The paper's Equation 4 is for the whole SuperCDMS table. Load that on the Data page."
        )
    program = parse(published.equation_4(), supercdms.FEATURES).protected()
    scaling = Scaling.standard(data.frame[list(supercdms.FEATURES)].to_numpy())
    equation = Equation(program, tuple(supercdms.FEATURES), scaling)
    note = (
        "A published reference. It was trained on all 13 positions, so none of them is unseen to it, "
        "and its validation score here is optimistic."
    )
    equation = over_columns(equation, data.features, Bench(data, data_split.split).scaling)
    origin, source = f"Equation 4 of {published.CITATION}", {"dataset": data_split.dataset_id, "paper": "4"}
    return Opened(equation, data.target, origin, data_split, note=note, source=source, at_hand=data_split)


def blank(data_split: DataSplit) -> Opened:
    """Open the equation 0, in raw units, for the user to type over."""
    return Opened(
        Equation(Program.constant(0), data_split.dataset.features),
        data_split.dataset.target,
        "A typed formula",
        data_split,
        every_row=True,
        source={"dataset": data_split.dataset_id},
        at_hand=data_split,
    )
