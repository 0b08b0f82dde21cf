"""The settings of a search, as typed, as stored and as TOML."""

import json
import tomllib
from collections.abc import Mapping
from typing import Any, Literal

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from symlab.engine.evolve import METHODS, find_method
from symlab.engine.method import Value
from symlab.errors import InputError
from symlab.likelihoods.kinds import AUTO, noise_names
from symlab.paths import app_root
from symlab.study.storage.keys import FINAL_FOLDS

DEFAULT_PRESET = "quick"
# The paper keeps three trials, so its stop rule waits for three good ones.
TRIALS_KEPT = 3
PAPER_STOP_R2 = 0.985
UNGROUPED_SPLITS = ("random", "blocks", "none")
MAX_SEED = 2**32 - 1


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Range(Strict):
    """Where a hyperparameter is drawn from, evenly or evenly in its logarithm."""

    low: int | float
    high: int | float
    log: bool = False


class Sweep(Strict):
    """Trials take these values of one hyperparameter in turn, each with a seed of its own."""

    name: str
    values: tuple[Value, ...] = Field(min_length=1)


class Settings(Strict):
    """Everything that decides a search's equations, apart from the data."""

    description: str = ""
    method: str = "refined"
    functions: tuple[str, ...] | None = None
    split: Literal["auto", "random", "groups", "blocks", "none"] = "auto"
    holdout: tuple[float | str, ...] = ()
    test_fraction: float = Field(0.3, gt=0, lt=1)
    folds: int = Field(5, ge=2, le=100)
    leave_one_out: bool = False
    split_seed: int = Field(0, ge=0, le=MAX_SEED)
    seed: int = Field(0, ge=0, le=MAX_SEED)
    trials: int | None = Field(None, ge=1)
    time_limit: float | None = Field(None, gt=0)
    stop_r2: float | None = Field(None, le=1)
    sampler: Literal["random", "tpe"] = "random"
    # TPE draws trial n from the trials up to n - lag, so that `lag` trials can be at work together.
    lag: int = Field(2, ge=1)
    prune: bool = False
    final: Literal["auto", "none", "training", "all"] = "auto"
    noise: Literal[noise_names()] = AUTO  # type: ignore[valid-type]
    # What is known beforehand, as for `Knowledge`. The groups of `per_group` are the dataset's.
    template: str | None = None
    definitions: tuple[str, ...] = ()
    per_group: bool = False
    require: tuple[str, ...] = ()
    domain: dict[str, tuple[float, float]] = {}
    constants: tuple[str, ...] = ()
    tolerance: float | None = Field(None, ge=1e-12, lt=1)
    # Formulas, in raw values, that each fit begins from.
    starts: tuple[str, ...] = ()
    # A formula, in raw values, whose parameters each fit adjusts in place of a search, from starts as NAME=VALUE.
    refit: str | None = None
    refit_from: tuple[str, ...] = ()
    # Formulas that the result is compared with. They have no say in the search.
    versus: tuple[str, ...] = ()
    # The generations that fits reached when a clock cut them, by the fit's label.
    replay: dict[str, int] = {}
    sweep: Sweep | None = None
    ranges: dict[str, Range | Value] = {}

    @model_validator(mode="before")
    @classmethod
    def _holdout_implies_groups(cls, fields: Any) -> Any:
        overruled = (
            isinstance(fields, Mapping) and fields.get("holdout") and fields.get("split") in UNGROUPED_SPLITS
        )
        return {**fields, "split": "groups"} if overruled else fields

    @property
    def fills_time(self) -> bool:
        """Whether the fits evolve until the time limit: one trial has it, and no number of generations."""
        return self.time_limit is not None and self.trials == 1 and "generations" not in self.ranges

    @property
    def final_rows(self) -> str:
        """The rows of the final fit: "training", "all" or "none". The paper's methods combine equations instead."""
        if self.final != "auto":
            return self.final
        return "training" if find_method(self.method).uses_knowledge else "none"

    @property
    def final_fold(self) -> int | None:
        return FINAL_FOLDS.get(self.final_rows)

    def with_changes(self, **changes: Any) -> "Settings":
        """Return a checked copy with some keys of a settings file replaced, each as a whole, `ranges` too."""
        return read_settings(self.model_dump() | changes)

    def with_method(self, name: str) -> "Settings":
        """Return these settings for another method, with its quick ranges unless it shares these."""
        if find_method(name).hyperparameters == find_method(self.method).hyperparameters:
            return self.with_changes(method=name)
        own = f"{DEFAULT_PRESET}-{name}"
        quick = load_preset(own if own in preset_names() else DEFAULT_PRESET)
        return self.with_changes(method=name, ranges=quick.ranges, functions=quick.functions, sweep=None)

    def with_budget(self, trials: int | None, time_limit: float | None) -> "Settings":
        """Return these settings with the limits that are given. A number of trials alone never meets a clock."""
        if trials is not None:
            return self.with_changes(trials=trials, time_limit=time_limit)
        if self.sweep:
            trials = max(self.trials or 0, len(self.sweep.values))
        return self.with_changes(
            trials=trials or self.trials, time_limit=self.time_limit if time_limit is None else time_limit
        )

    def to_toml(self) -> str:
        """Return the text that `from_toml` and `symlab search --settings` read."""
        return tomli_w.dumps(self.model_dump(exclude_none=True))


def read_settings(fields: Mapping[str, Any]) -> Settings:
    try:
        return Settings.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(str(part) for part in first["loc"] if part != "Range")
        if first["type"] == "extra_forbidden":
            is_range = any(
                name == entry.name for method in METHODS.values() for entry in method.hyperparameters
            )
            hint = ' It is a hyperparameter, so it belongs under "ranges".' if is_range else ""
            raise InputError(f'There is no setting "{name}".{hint}') from None
        raise InputError(
            f'The setting "{name}" cannot be {first["input"]!r}: {first["msg"].lower()}.'
        ) from None


def from_toml(content: bytes) -> Settings:
    try:
        return read_settings(tomllib.loads(content.decode("utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"The settings file is not TOML in UTF-8: {error}.") from None


def to_brief(settings: Settings, preset: str | None) -> str:
    """Return how the settings differ from a preset, or from the defaults, as text short enough for a link."""
    base = (load_preset(preset) if preset else read_settings({})).model_dump(mode="json")
    changes = {name: value for name, value in settings.model_dump(mode="json").items() if value != base[name]}
    return json.dumps({"preset": preset} | changes, separators=(",", ":"))


def from_brief(text: str) -> tuple[Settings, str | None]:
    """Return the settings and the preset that `to_brief` was given."""
    try:
        changes = dict(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        raise InputError("They are cut short or garbled.") from None
    preset = changes.pop("preset", None)
    return read_settings(
        (load_preset(preset) if preset else read_settings({})).model_dump() | changes
    ), preset


def preset_names() -> list[str]:
    names = sorted(path.stem for path in (app_root() / "data" / "presets").glob("*.toml"))
    return sorted(names, key=lambda name: not name.startswith(DEFAULT_PRESET))


def load_preset(name: str = DEFAULT_PRESET) -> Settings:
    """Return the settings of a preset.

    Args:
        name: "quick", "tune", "quick-classic", "quick-gplearn", "paper", or "paper-case-1" to "paper-case-3".
    """
    if name not in preset_names():
        raise InputError(f'There is no preset "{name}". Choose from: {", ".join(preset_names())}.')
    return from_toml((app_root() / "data" / "presets" / f"{name}.toml").read_bytes())
