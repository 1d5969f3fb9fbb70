"""Sums of the k largest values, for any number of k, without sorting.

Non-negative floats order as their bits do. A first pass counts values by their upper 16 bits. Within such a
bin a value is linear in its lower bits, so their sum gives the bin's exact total. A second pass splits only
the bins in which a k falls, by 12 more bits. Values left unsorted differ by under 2 parts in a million.
"""

import numpy as np

from dubio.jit import EVERY, RUN, at, count_bits, equal_to, float_of, frozen, inline, kernel, lowest_bit, put
from dubio.scores.statistics import Tail

_COARSE, _FINE = 16, 4  # bits below a bin
_BINS = 0x3F80 + 1  # up to the bits of 1.0; one more takes the holes
_SPLITS = 1 << (_COARSE - _FINE)
_ONE_COUNT = 1 << 40  # a count and a sum of low bits share an integer, so a value costs one addition
_PIECE = 1 << 22  # so many values overflow neither


@kernel
def _count(bits: np.ndarray, packed: np.ndarray) -> None:
    for first in range(0, len(bits), RUN):
        n, times = min(RUN, len(bits) - first), 1
        if n == RUN and equal_to(bits, first, at(bits, first), 0) == EVERY:
            n, times = 1, RUN  # additions to one bin would wait for each other
        for i in range(first, first + n):
            value = np.int64(at(bits, i))
            index = min(value >> _COARSE, _BINS)
            put(packed, index, at(packed, index) + times * (_ONE_COUNT | value & 0xFFFF))


@inline
def _add_fine(packed: np.ndarray, slot: int, value: int, times: int) -> None:
    index = slot * _SPLITS + (value >> _FINE & _SPLITS - 1)
    put(packed, index, at(packed, index) + times * (_ONE_COUNT | value & 0xF))


@kernel
def _count_within(bits: np.ndarray, bins: np.ndarray, packed: np.ndarray) -> None:
    whole = len(bits) // RUN * RUN
    for slot in range(len(bins)):
        for i in range(whole, len(bits)):
            _add_fine(packed, slot, np.int64(bits[i]), bits[i] >> _COARSE == bins[slot])
    for first in range(0, whole, RUN):
        for slot in range(len(bins)):
            members = equal_to(bits, first, bins[slot], _COARSE)
            while members:  # each round takes one value, and its repeats
                value = at(bits, first + lowest_bit(members))
                same = equal_to(bits, first, value, 0)
                _add_fine(packed, slot, np.int64(value), count_bits(same))
                members ^= same
                if count_bits(same) == 1:  # few repeats here, so stop looking for them
                    while members:
                        _add_fine(packed, slot, np.int64(at(bits, first + lowest_bit(members))), 1)
                        members &= members - 1


@kernel
def _unpack(packed: np.ndarray, counts: np.ndarray, lows: np.ndarray) -> None:
    for i in range(len(counts)):
        counts[i] += packed[i] >> 40
        lows[i] += packed[i] & _ONE_COUNT - 1


@kernel
def _descend(
    counts: np.ndarray, lows: np.ndarray, base: int, shift: int, k: int
) -> tuple[int, int, float, float]:
    """Walk down the bins to the k-th largest value. Bin i starts at the bits `base + (i << shift)`.

    Returns that value's bin, how many of the k lie in it, the total of the bins above, and the bin's mean.
    """
    total = 0.0
    for i in range(len(counts) - 1, -1, -1):
        if counts[i]:
            bits = base + (i << shift)
            floor = np.float64(float_of(bits))
            mean = floor + (float_of(bits + 1) - floor) * (lows[i] / counts[i])
            if k <= counts[i]:
                return i, k, total, mean
            k -= counts[i]
            total += mean * counts[i]
    return 0, 0, total, 0.0


class Ranking:
    """Call `add` on every piece of a map, then `aim`; if that says so, `refine` on every piece again."""

    def __init__(self, squares: bool) -> None:
        self._coarse = np.zeros((2, _BINS), np.int64)
        self._squares = np.zeros(_BINS + 1) if squares else None

    def add(self, values: np.ndarray) -> None:
        for piece in _pieces(values):
            packed = np.zeros(_BINS + 1, np.int64)
            _count(piece, packed)
            _unpack(packed, *self._coarse)
            if self._squares is not None:
                bins = np.minimum(piece >> _COARSE, _BINS)
                self._squares += np.bincount(
                    bins, np.square(piece.view(np.float32), dtype=np.float64), _BINS + 1
                )

    def aim(self, ranks: list[int]) -> bool:
        """Find each rank's bin, and say whether any of them may hold unequal values."""
        counts, lows = self._coarse
        self._found = {k: _descend(counts, lows, 0, _COARSE, k) for k in ranks}
        self._split = sorted({i for i, *_ in self._found.values() if counts[i] > 1 and lows[i] > 0})
        self._fine = np.zeros((2, len(self._split) * _SPLITS), np.int64)
        return bool(self._split)

    def refine(self, values: np.ndarray) -> None:
        for piece in _pieces(values):
            packed = np.zeros(self._fine.shape[1], np.int64)
            _count_within(piece, np.array(self._split, np.uint32), packed)
            _unpack(packed, *self._fine)

    def top(self) -> dict[int, Tail]:
        return {k: self._tail(k, *found) for k, found in self._found.items()}

    def _tail(self, k: int, index: int, inside: int, total: float, smallest: float) -> Tail:
        squares = np.nan if self._squares is None else self._squares[index + 1 : _BINS].sum()
        if index in self._split:
            counts, lows = self._fine.reshape(2, -1, _SPLITS)[:, self._split.index(index)]
            last, inside, more, smallest = _descend(counts, lows, index << _COARSE, _FINE, inside)
            total += more
            if self._squares is not None:
                floors = (np.arange(_SPLITS, dtype=np.int32) << _FINE | index << _COARSE).view(np.float32)
                means = floors + np.spacing(floors) * (lows / np.maximum(counts, 1))
                squares += (counts * means**2)[last + 1 :].sum()
        return Tail(k, total + inside * smallest, float(squares + inside * smallest**2), smallest)


def _pieces(values: np.ndarray) -> list[np.ndarray]:
    """The values' bits."""
    flat = frozen(values).reshape(-1).view(np.uint32)
    return [flat[start : start + _PIECE] for start in range(0, len(flat), _PIECE)]
