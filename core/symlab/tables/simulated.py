"""A toy of the SuperCDMS detector with the same columns, for trying symlab without the real table.

Phonons spread from the event to each channel. A far channel sees them later, and more of them have
scattered on the way, so its pulse starts later, rises more slowly and lasts longer. Nothing here is fitted
to the measured rows.
"""

import numpy as np
import pandas as pd

from symlab.arrays import Floats
from symlab.tables.supercdms import CHANNELS, FEATURES, POSITIONS, TARGET, UNITS
from symlab.tables.table import Table

NAME = "simulated"
EVENTS_PER_POSITION = 400
# Where each channel collects its phonons, as (x, y) in mm.
COLLECTORS = {"A": (0, -48), "B": (34, -22), "C": (0, 34), "D": (-26, -16), "F": (0, 0)}
DEPTH = 12.0  # mm from the event to the sensors' plane
SPEED = 0.9  # mm/µs, of a front of scattering phonons
SOURCE_SPREAD = 0.5  # mm
# The scatter of one measurement, in µs.
NOISE = {"start": 1.5, "rise": 1.0, "fall": 15.0, "width": 8.0}
# The electronics drift between positions by this share of the noise, which a random split can exploit.
DRIFT = 0.7
PILE_UP = 0.004  # the share of events with a second pulse on the tail


def simulate(seed: int = 0) -> Table:
    """Return events at the 13 source positions, in seconds and millimetres like the real table."""
    rng = np.random.default_rng(seed)
    position = np.repeat(np.arange(len(POSITIONS)), EVENTS_PER_POSITION)
    source = np.array(POSITIONS)[position]
    x, y = rng.normal((np.zeros_like(source), source), SOURCE_SPREAD)
    pulses = {channel: _pulse(x, y, *COLLECTORS[channel]) for channel in CHANNELS}
    tail = np.where(rng.random(len(source)) < PILE_UP, rng.exponential(150, len(source)), 0)
    columns = {}
    for name in FEATURES:
        channel, quantity = name[1], name[2:]
        time = pulses[channel][quantity] - (pulses["A"]["start"] if quantity == "start" else 0)
        scatter = rng.normal(size=len(source)) + DRIFT * rng.normal(size=len(POSITIONS))[position]
        time = time + NOISE[quantity] * scatter + (tail if quantity == "fall" else 0)
        columns[name] = np.round(time, 3) / 1e6
    frame = pd.DataFrame({"Row": np.arange(len(source), dtype=np.float64), **columns, TARGET: source})
    return Table("Simulated detector", frame, units=UNITS, kind=NAME)


def _pulse(x: Floats, y: Floats, at_x: float, at_y: float) -> dict[str, Floats]:
    """Return the times, in µs, that describe one channel's pulse."""
    distance = np.sqrt((x - at_x) ** 2 + (y - at_y) ** 2 + DEPTH**2)
    scattered = 1 - np.exp(-((distance / 40) ** 2))
    return {
        "start": distance / SPEED,
        "rise": 8 + 25 * scattered,
        "fall": 170 + distance,
        "width": 50 + 170 * scattered,
    }
