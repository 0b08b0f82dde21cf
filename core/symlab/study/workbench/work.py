"""What is open in the workbench, with everything that was open before it. Undo takes back any one step."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from symlab.errors import InputError
from symlab.model import Equation, Model
from symlab.study.fits.comparison import Comparison, compare, fit_rivals
from symlab.study.fits.goodness import Goodness, goodness
from symlab.study.fits.options import FitOptions
from symlab.study.workbench import edits
from symlab.study.workbench.bench import Bench, FitRange
from symlab.study.workbench.revision import Revision
from symlab.study.workbench.simplify import TIME_LIMIT, simplify
from symlab.study.workbench.sliders import Sliders
from symlab.study.workbench.sources import Opened

# Each may hold a dataset of its own.
_MOST_REVISIONS = 100


@dataclass
class Work:
    now: Revision
    earlier: list[Revision] = field(default_factory=list)
    # Controls carry this in their keys, so that none outlives the revision that it was drawn for.
    serial: int = 0
    # What the last step has to say.
    message: str = ""
    # The parameters that the sliders have moved. Refit goes on from those values, and any other step drops them.
    slid: dict[str, float] = field(default_factory=dict)
    _known: dict[object, Any] = field(default_factory=dict)

    @classmethod
    def on(cls, opened: Opened) -> "Work":
        return cls(Revision.of(opened))

    @property
    def opened(self) -> Opened:
        return self.now.opened

    @property
    def bench(self) -> Bench | None:
        return self.now.bench

    @property
    def equation(self) -> Equation:
        return self.now.equation

    @property
    def options(self) -> FitOptions:
        return self.now.options

    @property
    def problem(self) -> InputError | None:
        return self.now.mistake or self.now.failure

    def go_to(self, revision: Revision, message: str = "", can_return: bool = True) -> None:
        """Take a step, which Undo takes back if it `can_return`."""
        if can_return:
            self.earlier = [*self.earlier, self.now][-_MOST_REVISIONS:]
        self.now, self.message, self.serial, self._known = revision, message, self.serial + 1, {}
        self.slid = {}

    def undo(self) -> None:
        if self.earlier:
            self.go_to(self.earlier.pop(), can_return=False)

    def reset(self) -> None:
        """Return to the equation as it was opened."""
        self.go_to(Revision.of(self.opened))

    def change(self, equation: Equation, message: str = "") -> None:
        if equation == self.equation and equation.values == self.equation.values:
            self.go_to(self.now, message, can_return=False)
        else:
            self.go_to(self.now.with_equation(equation), message)

    def type(self, text: str, raw: bool) -> None:
        typed = self.now.typed(text, raw)
        is_new = typed.opened is not self.opened
        message = (
            "It keeps no parameter of the equation that was open, so it is fitted on every row." * is_new
        )
        # A slip is no step of its own, so Undo after mending it leads to the formula before.
        if self.now.mistyped and not self.now.stranded and self.earlier:
            self.undo()
        self.go_to(typed, message, can_return=typed.edit() != self.now.edit())

    def refit(self) -> None:
        """Fit the parameters from their present values."""
        exact = "Typed numbers are exact. Type a name for each one to fit, or press Weigh terms."
        self.keep_slid_values()
        self.go_to(self.now.refitted(), "" if self.equation.parameters else exact)

    def keep_slid_values(self) -> None:
        if self.slid:
            self.change(edits.with_formula(self.equation, self.equation.written(), self.slid))

    def sliders(self) -> Sliders:
        if "sliders" not in self._known:
            self._known["sliders"] = Sliders(self.goodness(sample=True), self.options.constraints())
        return self._known["sliders"]

    def use_range(self, within: FitRange | None) -> None:
        try:
            self.go_to(self.now.on_range(within))
        except InputError as error:
            self.message = str(error)

    def ask(self, options: FitOptions, raw: bool) -> None:
        self.go_to(self.now.asked(options, raw))

    def use_rows(self, fold: int | None, raw: bool = True) -> None:
        if self.bench and fold != self.bench.fold:
            self.go_to(self.now.on_fold(fold, raw))

    def weigh_terms(self) -> None:
        self.change(edits.weigh_terms(self.equation, self.now.taken_names))

    def simplify(self) -> None:
        """Take the shortest form. Constants are merged only if the user has neither named nor bounded any."""
        assert self.bench is not None
        before, options = self.equation, self.options
        keep_names = bool(options.constraints() or options.quantity) or not edits.has_only_numbered_names(
            before
        )
        result = simplify(before, self.bench.inputs(before), keep_names=keep_names)
        shorter = result.equation.nodes < before.nodes
        notes = [
            f"From {before.nodes} to {result.equation.nodes} nodes, with the same values on {result.rows_checked:,} "
            "rows in and around the data."
            if shorter
            else "No shorter form was found.",
            f"{result.refused} shorter forms gave other values and were refused." if result.refused else "",
            f"The search stopped at its limit of {TIME_LIMIT:g} s." if result.timed_out else "",
        ]
        named = (
            edits.with_parameters(result.equation, self.now.taken_names)
            if before.parameters
            else result.equation
        )
        self.change(named if shorter else before, " ".join(notes))

    def model(self) -> Model:
        """Return the equation as a model, with its origin and, if it has data, its scores and ranges."""
        now, known = self.now, self._known
        data, fit = now.opened.data_split, {"fit": now.fit} if now.fit else {}
        if data is None or now.bench is None:
            return Model((now.equation,), now.opened.target, provenance={"origin": now.opened.origin})
        if "model" not in known:
            known["model"] = now.bench.model(now.equation, data.provenance(now.opened.origin) | fit)
        return known["model"]

    def goodness(self, sample: bool = False) -> Goodness:
        """Return how well it describes the training rows: all, or those of the bench's `sample`."""
        bench, known = self.bench, self._known
        assert bench is not None
        sample = bench.sampled and (sample or not self.model().has_likelihood)
        if sample not in known:
            rows = bench.rows[~bench.validating] if sample else bench.training_rows
            known[sample] = goodness(self.model(), bench.dataset, rows)
        return known[sample]

    def comparison(self, formulas: Sequence[str]) -> Comparison | None:
        """Return the fit beside these rivals on the training rows, if there are any."""
        return (
            compare(self.goodness(), fit_rivals(self.goodness(), formulas, self.options))
            if formulas
            else None
        )
