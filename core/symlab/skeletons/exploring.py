"""Searching around an equation that is not exact, by changing its functions and its factors.

More terms can make a wrong form as close as one likes, and then hide it. So the search goes back to the short
equations, changes them, and lets them grow again.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np

from symlab.skeletons import editing
from symlab.skeletons.growth import Grower, best_first
from symlab.skeletons.reshaping import reshaped, rewired
from symlab.skeletons.sums import Sum

# The next equation to change is the best at each of these prices of length in turn, so all lengths get a turn.
_PRICES = (0.8, 0.4, 0.0, 2.0, 0.6, 0.2, 1.2, 0.0)
_LONGEST = 16
# Work is the total length of the equations changed. The search ends after this much, or once it has spent
# this many times the best equation's length without a gain.
_MOST_WORK, _PATIENCE = 200, 6
_FINALISTS = 8


class _Entry(NamedTuple):
    """A tree, and the logarithm of its error."""

    misfit: float
    length: float
    tree: Sum

    def cost(self, price: float) -> float:
        return self.misfit + price * self.length


@np.errstate(all="ignore")
def explore(
    trees: Sequence[Sum], grower: Grower, rng: np.random.Generator, stop: Callable[[], bool]
) -> list[Sum]:
    """Return the best few equations that changing the trees leads to."""
    pool: dict[Hashable, _Entry] = {}

    def keep(trees: Iterable[Sum]) -> None:
        for tree in trees:
            for each in grower.shrinkings(tree):
                outline = editing.outline(each.tree)
                misfit = each.score - grower.price * editing.size(each.tree)
                # Its smaller versions are then known too.
                if outline in pool and pool[outline].misfit < misfit + grower.price / 4:
                    break
                pool[outline] = _Entry(misfit, editing.length(each.tree), each.tree)

    def ranked(keys: Iterable[Hashable], price: float = 0.0) -> list[Hashable]:
        return sorted(keys, key=lambda key: pool[key].cost(max(price, grower.price)))

    keep(trees)
    changed: set[Hashable] = set()
    least, work, last_gain = np.inf, 0.0, 0.0
    for price in cycle(_PRICES):
        unchanged = (key for key in pool if key not in changed)
        waiting = [key for key in unchanged if _is_promising(pool[key], pool.values(), grower.price)]
        if not waiting or stop() or grower.is_exact((best := pool[ranked(pool)[0]]).tree):
            break
        if best.cost(grower.price) < least - grower.price:
            least, last_gain = best.cost(grower.price), work
        if work > min(_MOST_WORK, last_gain + _PATIENCE * best.length):
            break
        key = ranked(waiting, price)[0]
        changed.add(key)
        work += pool[key].length
        keep(_children(pool[key], grower, rng))
    # So few rows may misjudge a short equation, so the best at each price is a finalist too.
    short = [key for price in _PRICES for key in ranked(pool, price)[:1]]
    return [pool[key].tree for key in dict.fromkeys([*ranked(pool)[:_FINALISTS], *short])]


def _children(parent: _Entry, grower: Grower, rng: np.random.Generator) -> Iterator[Sum]:
    """Yield the best trees that are one change away, and the shorter ones, as they are and grown further."""
    rows = grower.robust(parent.tree)
    fits = [grower.rate(each.tree) for each in reshaped(parent.tree, rows, rng, steps=4)]
    fits += [grower.fit(each) for each in rewired(parent.tree, rows.X)]
    lengths = [(editing.length(each.tree), each) for each in best_first(fits)]
    by_cut = ([each for length, each in lengths if length < parent.length - cut] for cut in (0.5, 1.5, 2.5))
    shorter = best_first(each for found in by_cut for each in found[:1])
    for count, steps in ((12, 10), (6, 20)):
        fits = [grower.fit(each.tree, steps, 1e-4) for each in best_first(fits)[:count]]
    fits = best_first(fits)
    yield from (each.tree for each in (*shorter, *fits))
    yield grower.steady(parent.tree).tree
    # A short equation lacks too much for its first fit to say which function is right.
    for tree in (parent.tree, *(each.tree for each in (*shorter, *fits[: 6 if parent.length < 4 else 2]))):
        yield grower.grow(tree, 3).tree


def _is_promising(entry: _Entry, others: Iterable[_Entry], price: float) -> bool:
    """Return whether it is short enough to change, and is not a shorter equation with an idle part."""
    gains = ((each.misfit - entry.misfit, entry.length - each.length) for each in others)
    is_echo = any(extra > 0.5 and -0.2 * price < gain < 0.5 * price * extra for gain, extra in gains)
    return 1 < entry.length <= _LONGEST and not is_echo
