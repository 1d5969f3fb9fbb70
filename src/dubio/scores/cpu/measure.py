"""Fills a plan's statistics from a map that arrives in bands."""

from collections.abc import Callable, Iterable

import numpy as np

from dubio.scores.cpu import occasional, sums
from dubio.scores.cpu.patches import patch_maxima
from dubio.scores.cpu.ranks import Ranking
from dubio.scores.cpu.slabs import LabelledMap, Slab, slabs
from dubio.scores.cpu.windows import window_mass
from dubio.scores.statistics import WEIGHTS, Plan, Statistics, Tail


def measure(
    bands: Callable[[], Iterable[LabelledMap]],
    shape: tuple[int, ...],
    plan: Plan,
    *,
    background: int | None,
    ignore: int | None,
    thick: int | None,
) -> Statistics:
    """`bands` yields the map and its labels in pieces along the first axis, and may be called twice."""
    s = Statistics(background=background)
    s.above = dict.fromkeys([0.0, *plan.thresholds], Tail(0, 0.0, 0.0))
    s.patches, s.mass = dict.fromkeys(plan.patches, 0.0), dict.fromkeys(plan.weights, 0.0)
    s.interiors = dict.fromkeys(plan.rims, s.classes)
    ranking = Ranking(plan.squares) if plan.quantiles or plan.foreground_rank else None
    axes = [axis for axis in range(len(shape)) if axis != thick]
    sides = np.array([[min(side, shape[axis]) for axis in axes] for side in s.patches])
    before = max([1, *(rim.thickness for rim in plan.rims)])
    after = max([before, *(side - 1 for side in plan.patches)]) if thick != 0 else 0

    whole = None
    for slab in slabs(bands(), shape[0], before, after, ignore):
        _add_totals(s, plan, slab)
        if ranking is not None:
            ranking.add(slab.values[slab.own])
        _add_local(s, plan, slab, sides, thick)
        if plan.classes:
            _add_classes(s, slab, ignore, axes)
        if plan.squares or plan.means:
            occasional.add_powers(s, plan, slab)
        if plan.pairs:
            occasional.add_pairs(s, slab, axes)
        whole = slab if slab.stop - slab.start == shape[0] else None
    s.count, s.total = s.above[0.0][:2]

    if ranking is not None and s.count:
        if ranking.aim(plan.ranks(s.count, int(s.foreground.sizes.sum()))):
            for slab in [whole] if whole else slabs(bands(), shape[0], 0, 0, ignore):
                ranking.refine(slab.values)
        s.top = ranking.top()
    return s


def _add_totals(s: Statistics, plan: Plan, slab: Slab) -> None:
    found, largest = sums.above(slab.values[slab.own], list(s.above), exact=plan.squares)
    s.maximum = max(s.maximum, largest)
    for (threshold, tail), (size, total) in zip(s.above.items(), found.T.tolist(), strict=True):
        s.above[threshold] = Tail(tail.size + int(size), tail.total + total, tail.squares)


def _add_local(s: Statistics, plan: Plan, slab: Slab, sides: np.ndarray, thick: int | None) -> None:
    for plane, start, stop in slab.planes(thick):
        plane = np.ascontiguousarray(plane)
        if plan.weights:
            mass = window_mass(plane, start, stop, plan.weights, slab.holes).tolist()
            s.mass = {name: so_far + mass[WEIGHTS.index(name)] for name, so_far in s.mass.items()}
        if plan.patches:
            best = patch_maxima(plane, start, stop, sides, slab.holes).tolist()
            s.patches = {
                side: max(old, new) for (side, old), new in zip(s.patches.items(), best, strict=True)
            }


def _add_classes(s: Statistics, slab: Slab, ignore: int | None, axes: list[int]) -> None:
    assert slab.labels is not None
    values, labels = slab.values[slab.own], slab.labels[slab.own]
    s.classes = sums.merged(s.classes, sums.by_class(values, labels, ignore))
    for rim, so_far in s.interiors.items():
        inside = occasional.interior(slab.labels, rim, axes)[slab.own]
        s.interiors[rim] = sums.merged(so_far, sums.by_class(values[inside], labels[inside], ignore))
