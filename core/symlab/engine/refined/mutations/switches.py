"""Moving a switch to its best place. No derivative can, since nothing changes until it passes a row."""

import numpy as np

from symlab.fitting.autodiff import ADD_SCALED, NONE
from symlab.fitting.cost import Cost
from symlab.fitting.kernels import OPCODES
from symlab.fitting.tape import FormTape

_STEP = OPCODES["step"]


def place_switches(tape: FormTape, cost: Cost) -> bool:
    """Move each `step(u + c)` by its c, and return whether any moved. Those that switch together move together."""
    steps, moved = tape.steps, False
    if _STEP not in steps[:, 0].tolist():
        return False
    arguments = [a for a in steps[steps[:, 0] == _STEP, 1].tolist() if _offset(steps, a) != NONE]
    values = dict(
        zip(arguments, tape.step_values(cost.table, np.array(arguments, dtype=np.int64)), strict=True)
    )
    while values:
        u = next(iter(values.values()))
        signs = {a: np.sign(v @ u) for a, v in values.items() if np.allclose(np.abs(v), np.abs(u))}
        values = {a: v for a, v in values.items() if a not in signs}
        if not signs:
            break
        offsets, direction = [_offset(steps, a) for a in signs], np.array(list(signs.values()))
        start, sides, order = tape.constants[offsets], [], np.argsort(u[: cost.rows], kind="stable")
        for side in (-1.0, 1.0):
            tape.constants[offsets] = start + side * direction * 2 * np.abs(u).max()
            sides.append(np.nan_to_num(tape.residuals(cost)[order] ** 2, nan=1e30, posinf=1e30))
        x = u[order]
        totals = np.where(x[1:] > x[:-1], np.cumsum(sides[0] - sides[1])[:-1], np.inf)
        below, above = x[totals.argmin() :][:2]
        tape.constants[offsets] = start - direction * (below + above) / 2
        moved |= not below < 0 < above
    return moved


def _offset(steps: np.ndarray, step: int) -> int:
    """Return the constant term of the sum that ends at a step, or NONE."""
    while step != NONE and steps[step, 0] == ADD_SCALED:
        if steps[step, 2] == NONE:
            return int(steps[step, 3])
        step = steps[step, 1]
    return NONE
