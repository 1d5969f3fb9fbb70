"""Counts and totals: at or above thresholds, and for each class."""

import numpy as np

from dubio.jit import EVERY, RUN, at, equal_to, frozen, kernel, larger, put
from dubio.scores.statistics import ClassSums

_PIECE = 4096  # stays in cache from one threshold to the next
_LANES = 4
_LARGEST_TABLE = 2**17


@kernel
def _above(values: np.ndarray, thresholds: np.ndarray, sums: np.ndarray) -> float:
    largest = np.float32(0)
    for first in range(0, len(values), _PIECE):
        n = min(_PIECE, len(values) - first)
        for i in range(n):
            largest = larger(largest, at(values, first + i))
        for k in range(len(thresholds)):
            threshold, count, total = thresholds[k], np.float32(0), 0.0
            for i in range(n):
                value = at(values, first + i)
                chosen = np.float32(value >= threshold)  # a factor, since a conditional sum stays scalar
                count += chosen
                total += chosen * value
            sums[0, k] += count
            sums[1, k] += total
    return largest


def above(values: np.ndarray, thresholds: list[float]) -> tuple[np.ndarray, float]:
    """Rows of counts and of totals, with a column for each threshold; and the largest value."""
    sums = np.zeros((2, len(thresholds)))
    return sums, float(_above(frozen(values).reshape(-1), np.array(thresholds, np.float32), sums))


@kernel
def _by_class(values: np.ndarray, labels: np.ndarray, lowest: int, table: np.ndarray) -> None:
    """Neighbouring pixels add to different lanes of the table, so that they need not wait for each other."""
    for first in range(0, len(values), RUN):
        n, head = min(RUN, len(values) - first), at(labels, first)
        if n == RUN and equal_to(labels, first, head, 0) == EVERY:
            total = 0.0
            for i in range(RUN):
                total += at(values, first + i)
            index = (head - lowest) * _LANES * 2
            put(table, index, at(table, index) + RUN)
            put(table, index + 1, at(table, index + 1) + total)
            continue
        for i in range(first, first + n):
            index = ((at(labels, i) - lowest) * _LANES + (i & _LANES - 1)) * 2
            put(table, index, at(table, index) + 1)
            put(table, index + 1, at(table, index + 1) + at(values, i))


def by_class(values: np.ndarray, labels: np.ndarray, ignore: int | None) -> ClassSums:
    if not values.size:
        return ClassSums(*np.zeros((3, 0), np.int64))
    lowest, highest = int(labels.min()), int(labels.max())
    if highest - lowest < _LARGEST_TABLE:
        names = np.arange(lowest, highest + 1)
    else:
        (names, labels), lowest = np.unique(labels, return_inverse=True), 0
    table = np.zeros((len(names), _LANES, 2))
    _by_class(frozen(values).reshape(-1), frozen(labels).reshape(-1), lowest, table)
    sizes, totals = sum(table[:, lane] for lane in range(_LANES)).T
    kept = sizes > 0 if ignore is None else (sizes > 0) & (names != ignore)
    return ClassSums(names[kept], sizes[kept].astype(np.int64), totals[kept])


def merged(first: ClassSums, second: ClassSums) -> ClassSums:
    if not len(first.labels):
        return second
    labels, sizes, totals = (np.concatenate(pair) for pair in zip(first, second, strict=True))
    names, where = np.unique(labels, return_inverse=True)
    return ClassSums(names, np.bincount(where, sizes).astype(np.int64), np.bincount(where, totals))
