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
def _descend(
    packed: np.ndarray, earlier: np.ndarray, first: int, bins: int, base: int, shift: int, k: int
) -> tuple[int, int, float, float, bool]:
    """Walk down `bins` bins of a `_Histogram`, which begin at `first`, to the k-th largest value.

    Bin i of them starts at the bits `base + (i << shift)`. Returns that value's bin, how many of the k lie in
    it, the total of the bins above, the bin's mean, and whether it may hold unequal values.
    """
    total, has_earlier = 0.0, earlier.shape[1] > 0
    for i in range(bins - 1, -1, -1):
        both = at(packed, first + i)
        count, low = both >> 40, both & _ONE_COUNT - 1
        if has_earlier:
            count, low = count + earlier[0, first + i], low + earlier[1, first + i]
        if count:
            bits = base + (i << shift)
            floor = np.float64(float_of(bits))
            mean = floor + (float_of(bits + 1) - floor) * (low / count)
            if k <= count:
                return i, k, total, mean, count > 1 and low > 0
            k -= count
            total += mean * count
    return 0, 0, total, 0.0, False


class _Histogram:
    """Each bin's count and its sum of low bits. They stay packed while they fit, as a small map's all do."""

    def __init__(self, bins: int) -> None:
        self.packed = np.zeros(bins, np.int64)
        #: A row of counts and one of sums, of the values that `packed` no longer holds.
        self.earlier = np.empty((2, 0), np.int64)
        self._held = 0

    def room_for(self, values: int) -> np.ndarray:
        """`packed`, ready to take so many more values."""
        if self._held + values > _PIECE:
            self.earlier, self._held = self.unpacked(), 0
            self.packed[:] = 0
        self._held += values
        return self.packed

    def unpacked(self) -> np.ndarray:
        held = np.stack([self.packed >> 40, self.packed & _ONE_COUNT - 1])
        return held + self.earlier if self.earlier.size else held


class Ranking:
    """Call `add` on every piece of a map, then `aim`; if that says so, `refine` on every piece again."""

    def __init__(self, squares: bool) -> None:
        self._coarse = _Histogram(_BINS + 1)
        self._squares = np.zeros(_BINS + 1) if squares else None

    def add(self, values: np.ndarray) -> None:
        for piece in _pieces(values):
            _count(piece, self._coarse.room_for(len(piece)))
            if self._squares is not None:
                bins = np.minimum(piece >> _COARSE, _BINS)
                self._squares += np.bincount(
                    bins, np.square(piece.view(np.float32), dtype=np.float64), _BINS + 1
                )

    def aim(self, ranks: list[int]) -> bool:
        """Find each rank's bin, and say whether any of them may hold unequal values."""
        coarse = self._coarse
        self._found = {k: _descend(coarse.packed, coarse.earlier, 0, _BINS, 0, _COARSE, k) for k in ranks}
        self._split = sorted({index for index, *_, is_mixed in self._found.values() if is_mixed})
        self._fine = _Histogram(len(self._split) * _SPLITS)
        return bool(self._split)

    def refine(self, values: np.ndarray) -> None:
        for piece in _pieces(values):
            _count_within(piece, np.array(self._split, np.uint32), self._fine.room_for(len(piece)))

    def top(self) -> dict[int, Tail]:
        return {k: self._tail(k, *found) for k, found in self._found.items()}

    def _tail(self, k: int, index: int, inside: int, total: float, smallest: float, is_mixed: bool) -> Tail:
        squares = np.nan if self._squares is None else self._squares[index + 1 : _BINS].sum()
        if is_mixed:
            fine, first = self._fine, self._split.index(index) * _SPLITS
            last, inside, more, smallest, _ = _descend(
                fine.packed, fine.earlier, first, _SPLITS, index << _COARSE, _FINE, inside
            )
            total += more
            if self._squares is not None:
                counts, lows = fine.unpacked()[:, first : first + _SPLITS]
                floors = (np.arange(_SPLITS, dtype=np.int32) << _FINE | index << _COARSE).view(np.float32)
                means = floors + np.spacing(floors) * (lows / np.maximum(counts, 1))
                squares += (counts * means**2)[last + 1 :].sum()
        return Tail(k, total + inside * smallest, float(squares + inside * smallest**2), smallest)


def _pieces(values: np.ndarray) -> list[np.ndarray]:
    """The values' bits."""
    flat = frozen(values).reshape(-1).view(np.uint32)
    return [flat[start : start + _PIECE] for start in range(0, len(flat), _PIECE)]
