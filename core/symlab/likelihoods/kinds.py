"""The list of the kinds of noise, by the names that `--noise` and model files use."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from symlab.errors import InputError
from symlab.likelihoods.base import Likelihood
from symlab.likelihoods.constant import ConstantNoise
from symlab.likelihoods.counting import Binomial, Poisson, ScaledCounts, TwoClasses
from symlab.likelihoods.given_errors import ExtraScatter, KnownCovariance, KnownErrors
from symlab.likelihoods.measurements import Measurements
from symlab.likelihoods.relative import RelativeNoise
from symlab.likelihoods.varying import VaryingNoise

KINDS: tuple[type[Likelihood], ...] = (
    KnownErrors,
    KnownCovariance,
    ExtraScatter,
    ConstantNoise,
    RelativeNoise,
    VaryingNoise,
    Poisson,
    ScaledCounts,
    TwoClasses,
    Binomial,
)
# These two leave the kind to the table. The second also sets outliers aside.
AUTO, ROBUST = "auto", "robust"


def noise_names() -> tuple[str, ...]:
    """Return what `--noise` takes."""
    return (AUTO, *(kind.law for kind in KINDS if kind.can_be_asked_for), ROBUST)


def kinds_for(name: str, measured: Measurements) -> list[type[Likelihood]]:
    """Return the kinds that `--noise NAME` allows for these measurements, or explain why it allows none."""
    if name not in noise_names():
        raise InputError(f'There is no noise "{name}". Choose from: {", ".join(noise_names())}.')
    # Rows with errors have no other plain least squares than that with their errors.
    if name == ConstantNoise.law and measured.errors is not None:
        name = KnownErrors.law
    named = [kind for kind in KINDS if name in (AUTO, ROBUST, kind().kind)]
    if possible := [kind for kind in named if not kind.refusal(measured)]:
        return possible
    raise InputError(next(kind for kind in named if kind.can_be_asked_for).refusal(measured))


def likelihood_from_json(data: Mapping[str, Any]) -> Likelihood:
    """Return what `Likelihood.to_json` wrote. Damage raises ValueError."""
    kind = next((kind for kind in KINDS if isinstance(data, Mapping) and kind.law == data.get("law")), None)
    doubts = data.get("for_new_rows", []) if kind else None
    if kind is None or not isinstance(doubts, list):
        raise ValueError(f"the noise needs one of the laws {', '.join(kind.law for kind in KINDS)}")
    others = [(likelihood_from_json(other), other.get("probability")) for other in doubts]
    return _reader(kind.law).validate_python({**data, "for_new_rows": [pair[::-1] for pair in others]})


@cache
def _reader(law: str) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(next(kind for kind in KINDS if kind.law == law))
