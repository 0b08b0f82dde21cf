"""Searching around an equation that is not exact, by changing its functions.

More terms can make a wrong form as close as one likes, and then hide it. So the search goes back to the short
equations, changes their functions, and lets them grow again.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from symlab.skeletons import editing
from symlab.skeletons.growth import SHORT, Grower, best_first
from symlab.skeletons.reshaping import reshaped
from symlab.skeletons.sums import Sum

# The next equation to change is the best at each of these prices in turn, so all sizes get their turn.
_PRICES = (0.8, 0.4, 1.6, 0.6, 0.25)


class _Entry(NamedTuple):
    """A tree, and the logarithm of its error."""

    misfit: float
    size: float
    tree: Sum


@np.errstate(all="ignore")
def explore(
    trees: Sequence[Sum], grower: Grower, rounds: int, rng: np.random.Generator, stop: Callable[[], bool]
) -> list[Sum]:
    """Return the best few equations that changing the trees' functions leads to, in at most `rounds` rounds."""
    pool: dict[Hashable, _Entry] = {}

    def keep(tree: Sum) -> None:
        for each in grower.shrinkings(tree):
            outline, size = editing.outline(each.tree), editing.size(each.tree)
            entry = _Entry(each.score - grower.price * size, size, each.tree)
            # Its smaller versions are then known too.
            if outline in pool and pool[outline].misfit < entry.misfit + 0.1:
                break
            pool[outline] = entry

    def ranked() -> list[Sum]:
        return [each.tree for each in sorted(pool.values(), key=lambda e: e.misfit + grower.price * e.size)]

    for tree in trees:
        keep(tree)
    changed: set[Hashable] = set()
    for price in islice(cycle(_PRICES), rounds):
        waiting = [
            key for key, entry in pool.items() if key not in changed and _is_promising(entry, pool.values())
        ]
        if not waiting or stop() or grower.is_exact(ranked()[0]):
            break
        key = min(waiting, key=lambda key: pool[key].misfit + price * pool[key].size)
        changed.add(key)
        parent = pool[key].tree
        fits = [grower.rate(each.tree) for each in reshaped(parent, grower.robust(parent), rng)]
        for count, steps in ((12, 12), (5, 30)):
            fits = [grower.fit(each.tree, steps, 1e-3) for each in best_first(fits)[:count]]
        for rank, each in enumerate(best_first(fits)):
            keep(grower.grow(each.tree, 5 if rank < 2 else 0).tree)
    return ranked()[:8]


def _is_promising(entry: _Entry, others: Iterable[_Entry]) -> bool:
    """Return whether it is short enough to change, and owes its fit to more than a shorter equation does."""
    shorter = (each for each in others if each.size < entry.size - 0.5)
    return 2 < entry.size <= SHORT and all(entry.misfit < each.misfit - 0.2 for each in shorter)
