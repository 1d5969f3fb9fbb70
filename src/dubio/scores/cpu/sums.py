"""Counts and totals: at or above thresholds, and for each class."""

import numpy as np

from dubio.jit import (
    RUN,
    at,
    count_bits,
    equal_to,
    frozen,
    inline,
    kernel,
    larger,
    lowest_bit,
    put,
    sum_where,
)
from dubio.scores.statistics import ClassSums

_PIECE = 4096  # stays in cache from one threshold to the next
_LANES = 4
_FEW = 4
_LARGEST_TABLE = 2**17


@inline
def _kept(values: np.ndarray, i: int, threshold: np.float32) -> tuple[np.float32, np.float32]:
    """1 and the value, or two zeros. It multiplies, since a conditional sum stays scalar."""
    chosen = np.float32(at(values, i) >= threshold)
    return chosen, chosen * at(values, i)


@kernel
def _above(values: np.ndarray, thresholds: np.ndarray, exact: bool, sums: np.ndarray) -> np.float32:
    largest = np.float32(0)
    for first in range(0, len(values), _PIECE):
        n = min(_PIECE, len(values) - first)
        quarter = 0 if exact else n // 4
        for i in range(n):
            largest = larger(largest, at(values, first + i))
        for k in range(len(thresholds)):
            threshold, count, total = thresholds[k], np.float32(0), 0.0
            for i in range(first, first + quarter):  # widening is the dear step, so four values share one
                a, b = _kept(values, i, threshold), _kept(values, i + quarter, threshold)
                c, d = _kept(values, i + 2 * quarter, threshold), _kept(values, i + 3 * quarter, threshold)
                count += (a[0] + b[0]) + (c[0] + d[0])
                total += (a[1] + b[1]) + (c[1] + d[1])
            for i in range(first + 4 * quarter, first + n):
                chosen, value = _kept(values, i, threshold)
                count += chosen
                total += value
            sums[0, k] += count
            sums[1, k] += total
    return largest


def above(values: np.ndarray, thresholds: list[float], *, exact: bool) -> tuple[np.ndarray, float]:
    """Rows of counts and of totals, with a column for each threshold; and the largest value.

    Totals have the precision of float32, or with `exact` that of float64, which a variance needs.
    """
    sums = np.zeros((2, len(thresholds)))
    return sums, float(_above(frozen(values).reshape(-1), np.array(thresholds, np.float32), exact, sums))


@inline
def _add(table: np.ndarray, cell: int, count: int, total: float) -> None:
    put(table, 2 * cell, at(table, 2 * cell) + count)
    put(table, 2 * cell + 1, at(table, 2 * cell + 1) + total)


@kernel
def _by_class(values: np.ndarray, labels: np.ndarray, lowest: int, table: np.ndarray) -> None:
    """A run of pixels mostly holds one or two classes, and each is summed in vector registers.

    What remains goes pixel by pixel, to alternating lanes of the table so that additions need not wait.
    """
    for first in range(0, len(values), RUN):
        n = min(RUN, len(values) - first)
        left = (1 << n) - 1
        while n == RUN and left:
            label = at(labels, first + lowest_bit(left))
            members = equal_to(labels, first, label, 0)
            _add(table, (label - lowest) * _LANES, count_bits(members), sum_where(values, first, members))
            left ^= members
            if count_bits(members) < _FEW:
                break
        while left:
            i = first + lowest_bit(left)
            _add(table, (at(labels, i) - lowest) * _LANES + (i & _LANES - 1), 1, at(values, i))
            left &= left - 1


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
    sizes, totals = np.einsum("clk->kc", table)
    kept = sizes > 0 if ignore is None else (sizes > 0) & (names != ignore)
    return ClassSums(names[kept], sizes[kept].astype(np.int64), totals[kept])


def merged(first: ClassSums, second: ClassSums) -> ClassSums:
    if not len(first.labels):
        return second
    labels, sizes, totals = (np.concatenate(pair) for pair in zip(first, second, strict=True))
    names, where = np.unique(labels, return_inverse=True)
    return ClassSums(names, np.bincount(where, sizes).astype(np.int64), np.bincount(where, totals))
