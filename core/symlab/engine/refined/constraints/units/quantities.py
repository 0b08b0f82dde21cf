"""The dimensions of columns, and physical constants in the columns' own units."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.constraints.units.inference import PLAIN_NUMBERS
from symlab.errors import InputError
from symlab.expression.parser import is_reserved
from symlab.units import read_unit, registry

# Pint's names for them. To Pint itself, h is an hour, G a gauss and g a gram.
PHYSICAL_CONSTANTS = {
    "c": "speed_of_light",
    "h": "planck_constant",
    "hbar": "dirac_constant",
    "k_B": "boltzmann_constant",
    "G": "newtonian_constant_of_gravitation",
    "g": "standard_gravity",
    "e": "elementary_charge",
    "m_e": "electron_mass",
    "m_p": "proton_mass",
    "m_n": "neutron_mass",
    "epsilon_0": "vacuum_permittivity",
    "mu_0": "vacuum_permeability",
    "mu_B": "bohr_magneton",
    "N_A": "avogadro_constant",
    "R": "molar_gas_constant",
    "sigma": "stefan_boltzmann_constant",
}
_BASES = ("[length]", "[time]", "[mass]", "[temperature]", "[current]", "[substance]", "[luminosity]")
_OWN_CONSTANT = re.compile(r"([^\W\d]\w*)\s*=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*\*?\s*(.*)")


class Quantity(NamedTuple):
    """A size in SI units, and the powers of the base dimensions."""

    size: float
    dimension: Floats


def quantity(unit: str, of: str) -> Quantity:
    """Return what one `unit` is. `of` names its owner in a message."""
    if unit.strip() in PLAIN_NUMBERS:
        return Quantity(1.0, np.zeros(len(_BASES)))
    read = read_unit(unit)
    if read is None or not set(read.dimensionality) <= set(_BASES):
        raise InputError(
            f'The unit of {of}, "{unit}", is not a known one. Write it like km/s, or 1 for none.'
        )
    if registry().Quantity(0.0, read).to_base_units().magnitude or " since " in unit:
        raise InputError(
            f'The unit of {of}, "{unit}", has an arbitrary zero, so products of it mean nothing. '
            "Derive a column that counts from a true zero, such as one in K."
        )
    return _in_si(str(read))


def _in_si(unit: str) -> Quantity:
    one = registry().Quantity(1.0, unit).to_base_units()
    return Quantity(
        float(one.magnitude), np.array([one.dimensionality[base] for base in _BASES], dtype=np.float64)
    )


def read_constant(text: str) -> tuple[str, Quantity]:
    """Return the name and the value of "c", or of the likes of "L = 2.5 cm"."""
    if (text := text.strip()) in PHYSICAL_CONSTANTS:
        return text, _in_si(PHYSICAL_CONSTANTS[text])
    own = _OWN_CONSTANT.fullmatch(text)
    if not own or is_reserved(own[1]) or own[1] in ("pi", "π") or not 0 < abs(float(own[2])) < math.inf:
        raise InputError(
            f'"{text}" is not a constant. Give one of {", ".join(PHYSICAL_CONSTANTS)}, or your own, as in "L = 2.5 cm".'
        )
    unit = quantity(own[3], f'the constant "{own[1]}"')
    return own[1], unit._replace(size=float(own[2]) * unit.size)


def in_units_of(constant: Quantity, units: Sequence[Quantity]) -> float:
    """Return a constant's value in the system that the first independent `units` span, and else in SI."""
    system: list[Quantity] = []
    for unit in (*units, *(Quantity(1.0, base) for base in np.eye(len(_BASES)))):
        if np.linalg.matrix_rank(np.array([each.dimension for each in (*system, unit)])) > len(system):
            system.append(unit)
    powers = np.linalg.solve(np.array([unit.dimension for unit in system]).T, constant.dimension).round(9)
    return float(f"{constant.size / np.prod(np.array([unit.size for unit in system]) ** powers):.13g}")
