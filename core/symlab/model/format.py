"""Models and equations as JSON. Every later release must read this format: see docs/model-files.md."""

import json
import math
import os
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from sys import float_info
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    Field,
    JsonValue,
    PlainValidator,
    Strict,
    ValidationError,
    model_validator,
)

from symlab import __version__
from symlab.errors import InputError
from symlab.expression.operators import OPERATORS
from symlab.expression.parser import Definition
from symlab.expression.program import Node, Program, Variable
from symlab.files import replacing
from symlab.likelihoods.kinds import likelihood_from_json
from symlab.model.contents import Derived, GivenErrors, ModelContents, Uncertainty
from symlab.model.equation import Equation, Scaling
from symlab.model.parameters import Parameter, Parameters

FORMAT = "symlab-model"
VERSION = 3
MAX_BYTES = 20_000_000
MAX_NODES = 500_000

_VARIABLE = re.compile("x([0-9]{1,6})")


def _node(token: object) -> Node:
    if isinstance(token, str):
        if token in OPERATORS:
            return token
        if match := _VARIABLE.fullmatch(token):
            return Variable(int(match[1]))
    elif isinstance(token, int | float) and not isinstance(token, bool) and abs(token) <= float_info.max:
        return float(token)
    raise ValueError(f"{token!r:.40} is not an operator, a variable or a finite number")


def _checked(postfix: list[Node], inputs: int) -> Program:
    height = 0
    for node in postfix:
        height += 1 - (OPERATORS[node].arity if isinstance(node, str) else 0)
        if height < 1:
            raise ValueError(f'the operator "{node}" lacks an argument')
        if isinstance(node, Variable) and node.index >= inputs:
            raise ValueError(f"the program reads x{node.index}, but has only {inputs} columns")
    if height != 1:
        raise ValueError("the program is not one expression")
    return Program(tuple(postfix))


_Number = Annotated[float, Strict(), Field(allow_inf_nan=False)]
_Size = Annotated[_Number, Field(ge=0)]
_Postfix = list[Annotated[Any, PlainValidator(_node)]]


class _Scaling(BaseModel):
    center: tuple[_Number, ...]
    scale: tuple[_Number, ...]


class _Parameter(BaseModel):
    name: str
    positions: Annotated[tuple[Annotated[int, Field(ge=0)], ...], Field(min_length=1)]
    # Its row of the covariance, with null for an infinite variance.
    covariance: tuple[_Number | None, ...]


class _Result(BaseModel):
    value: _Number
    error: _Size | None


class _Definition(BaseModel):
    name: str
    arguments: Annotated[tuple[str, ...], Field(min_length=1)]
    body: _Postfix

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(_checked(self.body, len(self.arguments)).variables) < len(self.arguments):
            raise ValueError("a definition does not use all its arguments")
        if not all(name.isidentifier() for name in (self.name, *self.arguments)):
            raise ValueError("a definition has a name that is not a word")
        return self


class _Equation(BaseModel):
    program: _Postfix
    columns: tuple[str, ...]
    scaling: _Scaling | None = None
    parameters: list[_Parameter] | None = None
    freedom: Annotated[int, Field(ge=1)] | None = None
    shifts: tuple[tuple[_Number, ...], ...] = ()
    adjustments: tuple[str, ...] = ()
    beside: dict[str, dict[str, _Result]] = {}
    noise: Annotated[Any, PlainValidator(likelihood_from_json)] | None = None
    unrounded: "_Equation | None" = None
    bins: dict[str, tuple[str, str]] = {}
    is_density: bool = False
    labels: dict[str, tuple[str, ...]] = {}
    definitions: list[_Definition] = []

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _checked(self.program, len(self.columns))
        if self.scaling and not len(self.scaling.center) == len(self.scaling.scale) == len(self.columns):
            raise ValueError("the scaling needs one center and one scale for each column")
        if self.scaling and 0 in self.scaling.scale:
            raise ValueError("a scale is 0")
        for index, entry in enumerate(parameters := self.parameters or []):
            if not all(p < len(self.program) and isinstance(self.program[p], float) for p in entry.positions):
                raise ValueError(f"parameter {index} points to something that is not a constant")
            if len(entry.covariance) != len(parameters) or (entry.covariance[index] or 0) < 0:
                raise ValueError("the parameters' covariance is not a square table of variances")
        if any(len(shift) != len(parameters) for shift in self.shifts):
            raise ValueError("a shift needs one number for each parameter")
        if self.unrounded and (self.unrounded.columns != self.columns or self.unrounded.unrounded):
            raise ValueError(
                "the unrounded form must have the same columns, and no unrounded form of its own"
            )
        return self

    def equation(self) -> Equation:
        scaling = Scaling(self.scaling.center, self.scaling.scale) if self.scaling else None
        definitions = tuple(Definition(d.name, d.arguments, Program(tuple(d.body))) for d in self.definitions)
        program = Program(tuple(self.program))
        fitted, unrounded = self._parameters(), self.unrounded.equation() if self.unrounded else None
        of_the_fit = fitted, self.noise, self.labels, definitions, unrounded, self.bins, self.is_density
        return Equation(program, self.columns, scaling, *of_the_fit)

    def _parameters(self) -> Parameters | None:
        if self.parameters is None:
            return None
        return Parameters(
            tuple(entry.name for entry in self.parameters),
            tuple(self.program[entry.positions[0]] for entry in self.parameters),
            tuple(entry.positions for entry in self.parameters),
            tuple(tuple(math.inf if c is None else c for c in entry.covariance) for entry in self.parameters),
            self.freedom,
            self.shifts,
            self.adjustments,
            {
                key: {name: Parameter(result.value, result.error) for name, result in results.items()}
                for key, results in self.beside.items()
            },
        )


class _Derived(BaseModel):
    name: str
    program: _Postfix
    sources: tuple[str, ...]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _checked(self.program, len(self.sources))
        return self


class _Interval(BaseModel):
    level: Annotated[_Number, Field(gt=0, lt=1)]
    half_width: _Size
    widening: Annotated[_Number, Field(ge=1)] | None = None


class _Uncertainty(BaseModel):
    intervals: Annotated[list[_Interval], Field(min_length=1)]
    resolution: _Size
    bias: _Size | None
    rows: int
    groups: int | None

    def uncertainty(self) -> Uncertainty:
        half_widths = {interval.level: interval.half_width for interval in self.intervals}
        widening = {interval.level: interval.widening for interval in self.intervals if interval.widening}
        return Uncertainty(half_widths, self.resolution, self.bias, self.rows, self.groups, widening)


class _GivenErrors(BaseModel):
    both: tuple[str, ...]
    above: tuple[str, ...]
    below: tuple[str, ...]
    weights: str | None
    typical: Annotated[tuple[tuple[_Number, Annotated[_Number, Field(gt=0)]], ...], Field(min_length=1)]


class _Rival(_Equation):
    probability: Annotated[_Number, Field(ge=0, le=1)]


class _Model(BaseModel):
    target: str
    features: tuple[str, ...]
    equations: Annotated[list[_Equation], Field(min_length=1)]
    derived: list[_Derived] = []
    units: dict[str, str] = {}
    ranges: dict[str, tuple[_Number, _Number]] = {}
    target_mean: _Number | None = None
    target_min: _Number | None = None
    given_errors: _GivenErrors | None = None
    rivals: list[_Rival] = []
    uncertainty: _Uncertainty | None = None
    provenance: dict[str, JsonValue] = {}
    classes: tuple[()] | tuple[str, str] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        columns, every = self.equations[0].columns, [*self.equations, *self.rivals]
        if sum(rival.probability for rival in self.rivals) > 1:
            raise ValueError("the rivals' probabilities add up to more than 1")
        if len(set(columns)) < len(columns) or any(entry.columns != columns for entry in every):
            raise ValueError("every equation must list the same columns, each once")
        if self.contents().features != self.features:
            raise ValueError('"features" is not the list of raw columns that the equations take')
        # Counted with derived columns written out, which multiplies the size.
        sizes = {column.name: len(column.program) for column in self.derived}
        nodes = sum(
            sizes.get(columns[node.index], 1) if isinstance(node, Variable) else 1
            for entry in (*every, *(entry.unrounded for entry in every if entry.unrounded))
            for node in entry.program
        )
        if nodes > MAX_NODES:
            raise ValueError(f"it has {nodes:,} nodes, and the limit is {MAX_NODES:,}")
        return self

    def contents(self) -> ModelContents:
        return ModelContents(
            tuple(entry.equation() for entry in self.equations),
            self.target,
            tuple(
                Derived(entry.name, Program(tuple(entry.program)), entry.sources) for entry in self.derived
            ),
            self.units,
            self.provenance,
            self.ranges,
            self.uncertainty.uncertainty() if self.uncertainty else None,
            self.target_mean,
            self.target_min,
            GivenErrors(**self.given_errors.model_dump()) if self.given_errors else None,
            tuple((rival.probability, rival.equation()) for rival in self.rivals),
            self.classes,
        )


def program_from_json(tokens: list[Any]) -> Program:
    return Program(tuple(map(_node, tokens)))


def program_to_json(program: Program) -> list[str | float]:
    """Return the postfix list: operators by name, variable i as "xi", and constants as numbers."""
    return [f"x{node.index}" if isinstance(node, Variable) else node for node in program.postfix]


def equation_to_json(equation: Equation) -> dict[str, Any]:
    """Return an equation as plain data for `json.dumps`, in the form that model files use."""
    scaling = asdict(equation.scaling) if equation.scaling else None
    data: dict[str, Any] = {
        "program": program_to_json(equation.program),
        "columns": equation.columns,
        "scaling": scaling,
    }
    if (fitted := equation.parameters) is not None:
        data["parameters"] = [
            {
                "name": name,
                "positions": positions,
                "covariance": [c if math.isfinite(c) else None for c in row],
            }
            for name, positions, row in zip(fitted.names, fitted.positions, fitted.covariance, strict=True)
        ]
        data["freedom"] = fitted.freedom
    optional = {
        "shifts": fitted and fitted.shifts,
        "adjustments": fitted is not None and fitted.adjustments,
        "beside": fitted is not None
        and {
            key: {name: each._asdict() for name, each in other.items()}
            for key, other in fitted.beside.items()
        },
        "noise": equation.noise and equation.noise.to_json(),
        "unrounded": equation.unrounded and equation_to_json(equation.unrounded),
        "bins": dict(equation.bins),
        "is_density": equation.is_density,
        "labels": dict(equation.labels),
        "definitions": [d._asdict() | {"body": program_to_json(d.body)} for d in equation.definitions],
    }
    return data | {key: value for key, value in optional.items() if value}


def equation_from_json(data: Mapping[str, Any]) -> Equation:
    """Return the equation that `equation_to_json` wrote, exactly."""
    try:
        return _Equation.model_validate(data).equation()
    except ValidationError as error:
        raise InputError(f"A stored equation is damaged: {_first_problem(error)}.") from None


def model_to_text(model: ModelContents) -> str:
    """Return the text of a model file, with one line for each top-level key."""
    document = {
        "format": FORMAT,
        "version": VERSION,
        "symlab": __version__,
        "target": model.target,
        "features": model.features,
        "equations": [equation_to_json(equation) for equation in model.equations],
        **({"classes": model.classes} if model.classes else {}),
        "derived": [
            {"name": column.name, "program": program_to_json(column.program), "sources": column.sources}
            for column in model.derived
        ],
        "units": dict(model.units),
        "ranges": dict(model.ranges),
        "target_mean": model.target_mean,
        "target_min": model.target_min,
        "given_errors": model.given_errors and asdict(model.given_errors),
        "rivals": [{"probability": share, **equation_to_json(rival)} for share, rival in model.rivals],
        "uncertainty": _uncertainty_to_json(model.uncertainty) if model.uncertainty else None,
        # JSON has no NaN or infinity, so an undefined score becomes null.
        "provenance": json.loads(json.dumps(dict(model.provenance)), parse_constant=lambda _: None),
    }
    text = "{\n" + ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in document.items()) + "\n}\n"
    # A file that cannot be opened again is refused now, while the model still exists.
    contents_from_text(text, "The model")
    return text


def contents_from_text(text: str | bytes, name: str) -> ModelContents:
    """Return what is in a file's text or bytes; `name` stands for the file in messages."""
    if len(text) > MAX_BYTES:
        raise InputError(f"{name} is larger than a model file may be, which is {MAX_BYTES // 10**6} MB.")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is damaged or is not a model file: it is not JSON ({error}).") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f'{name} is not a symlab model file: it lacks "format": "{FORMAT}".')
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise InputError(f'{name} is damaged: its "version" is not a whole number from 1 up.')
    if version > VERSION:
        raise InputError(
            f"{name} is from a newer symlab: its format is version {version}, and symlab {__version__} "
            f"reads up to version {VERSION}. Upgrade symlab to open it."
        )
    try:
        return _Model.model_validate(document).contents()
    except ValidationError as error:
        raise InputError(f"{name} is damaged: {_first_problem(error)}.") from None


def save_model(model: ModelContents, path: str | os.PathLike[str]) -> None:
    """Write a model file. Whatever goes wrong, a file that was already there stays whole."""
    write_model_file(model_to_text(model), path)


def write_model_file(text: str, path: str | os.PathLike[str]) -> None:
    final = Path(path).expanduser().resolve()
    if final.exists() and not final.is_file():
        raise InputError(f'Cannot write the model to "{path}", which is a folder or a device. Name a file.')
    try:
        with replacing(final) as file:
            file.write(text.encode())
    except OSError as error:
        raise InputError(f'Cannot write the model file "{path}": {error.strerror}.') from None


def _uncertainty_to_json(uncertainty: Uncertainty) -> dict[str, Any]:
    fields = asdict(uncertainty)
    widening = {level: {"widening": factor} for level, factor in fields.pop("widening").items()}
    intervals = [
        {"level": level, "half_width": width, **widening.get(level, {})}
        for level, width in fields.pop("half_widths").items()
    ]
    return {"intervals": intervals, **fields}


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    return f"at {place[1:200]}, {message[0].lower()}{message[1:]}" if place else message
