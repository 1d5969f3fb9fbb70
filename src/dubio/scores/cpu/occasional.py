"""Statistics that no preset needs, in plain NumPy: they are not worth a kernel's compile time."""

from collections.abc import Iterator

import numpy as np

from dubio.scores.cpu.slabs import Slab
from dubio.scores.statistics import Pairs, Plan, Rim, Statistics

_PIECE = 2**21


def _row_ranges(slab: Slab) -> Iterator[tuple[int, int]]:
    step = max(1, _PIECE // slab.values[0].size)
    return ((row, min(row + step, slab.stop)) for row in range(slab.start, slab.stop, step))


def add_powers(s: Statistics, plan: Plan, slab: Slab) -> None:
    """Squares, logarithms and reciprocals."""
    for start, stop in _row_ranges(slab):
        rows = slab.values[start:stop]
        values = rows[rows >= 0].astype(np.float64)
        if plan.squares:
            s.squares += float(np.square(values).sum())
            for threshold, tail in s.above.items():
                squares = float(np.square(values[values >= np.float32(threshold)]).sum())
                s.above[threshold] = tail._replace(squares=tail.squares + squares)
        if plan.means:
            with np.errstate(divide="ignore"):
                s.logs += float(np.log(values).sum())
                s.reciprocals += float((1 / values).sum())


def add_pairs(s: Statistics, slab: Slab, axes: list[int]) -> None:
    for start, stop in _row_ranges(slab):
        for axis in axes:
            lines = np.moveaxis(slab.values[start : stop + (axis == 0)], axis, 0)
            valid = (lines[:-1] >= 0) & (lines[1:] >= 0)
            a, b = lines[:-1][valid].astype(np.float64), lines[1:][valid].astype(np.float64)
            size, total, products, gaps = s.pairs
            s.pairs = Pairs(
                size + a.size, total + (a + b).sum(), products + (a * b).sum(), gaps + np.square(a - b).sum()
            )


def interior(labels: np.ndarray, rim: Rim, axes: list[int]) -> np.ndarray:
    """Pixels with only their own class within `rim.thickness` steps. The map's border is a boundary."""
    inside = np.ones(labels.shape, bool)
    for _ in range(rim.thickness):
        before = inside.copy()
        for axis in axes:
            # Eroding the result of the previous axis, and not the original, reaches the diagonals.
            source = np.moveaxis(before if rim.faces else inside.copy(), axis, 0)
            target, own = np.moveaxis(inside, axis, 0), np.moveaxis(labels, axis, 0)
            same = own[:-1] == own[1:]
            target[:-1] &= same & source[1:]
            target[1:] &= same & source[:-1]
            target[0] = target[-1] = False
    return inside
