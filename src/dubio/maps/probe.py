"""What an array's values say about its axes, from a small sample of them wherever that is enough."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import inf, isfinite, prod
from typing import Any

import numpy as np

from dubio.errors import InputError
from dubio.maps.blocks import BLOCK_BYTES, Region, blocks_as_stored, everything, with_side
from dubio.maps.nodata import Marks, blanked
from dubio.maps.values import ROUNDING, USUAL_SCALES, NotFiniteError

SUM_TOLERANCE = 0.02
SAMPLED_LINES = 64
#: Fewer distinct values than this may lie in [0, 1] by chance.
VARIED = 16
#: A softmax sums to 1 this closely, even in half precision. Sigmoids that share out the pixels do not.
_EXACT = 0.002
#: A pixel is certain from this probability on.
_CERTAIN = 0.9
_NOT_FINITE = "it holds NaN or infinity. Check the model's output and export it again."


class BlankError(InputError):
    """An array holds nothing but 0, or 0 and 1 on a scale of hundreds."""

    def __init__(self, values: str = "0") -> None:
        super().__init__(f"every value is {values}, so it is no prediction.")


def full_scale(dtype: np.dtype) -> float:
    """The stored value that stands for 1."""
    return float(np.iinfo(dtype).max) if dtype.kind == "u" and dtype.itemsize <= 2 else 1.0


@dataclass(frozen=True)
class ClassSum:
    """Along one axis the values, divided by `scale`, or their exponentials, sum to 1."""

    logits: bool
    scale: float


@lru_cache(maxsize=64)
def scattered(shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """The same few positions for every array of this shape, so that a case is always read the same way."""
    count = prod(shape)
    flat = (
        np.arange(count) if count <= SAMPLED_LINES else np.random.default_rng(0).choice(count, SAMPLED_LINES)
    )
    return np.unravel_index(flat, shape) if len(shape) > 1 else (flat,)


class ValueProbe:
    """Looks at the values behind `read`.

    A few values may suggest a reading, since reducing the array checks each pixel against it. What would go
    unchecked is decided from all of them, a piece at a time unless they are `at_hand`. `axes` and `chunks`
    are the file's, and give the order of the pieces.
    """

    _range: tuple[float, float] | None = None

    def __init__(
        self,
        shape: tuple[int, ...],
        read: Callable[[Region], np.ndarray],
        *,
        at_hand: bool = True,
        axes: str = "",
        chunks: tuple[int, ...] | None = None,
    ) -> None:
        self._shape, self._read, self._at_hand = shape, read, at_hand
        self._axes, self._chunks = axes, chunks
        self._boxes: dict[tuple[int, ...], np.ndarray] = {}

    def without(self, marks: Marks) -> "ValueProbe":
        """A probe to which a pixel with no data is 0 in every class."""
        if not marks:
            return self
        read = (
            blanked(self._read(everything(self._shape)), marks).__getitem__
            if self._at_hand
            else lambda region: blanked(self._read(region), marks)
        )
        return ValueProbe(self._shape, read, at_hand=self._at_hand, axes=self._axes, chunks=self._chunks)

    def pieces(self, axis: int | None = None) -> Iterator[np.ndarray]:
        """All values, in pieces that span the whole of `axis`."""
        across = tuple(1 if each == axis else length for each, length in enumerate(self._shape))
        lines = max(1, BLOCK_BYTES // 16 * prod(across) // prod(self._shape))
        for region in blocks_as_stored(across, self._axes, self._chunks, lines):
            if axis is not None:
                region = with_side(region, axis, slice(0, self._shape[axis]))
            yield self._read(region)

    def _box(self, axis: int) -> np.ndarray:
        """Values that span the whole of `axis`, and that are not all 0 unless the array's are."""
        if self._at_hand:
            return self._read(everything(self._shape))
        sides = list(self._shape)
        while prod(sides) > max(BLOCK_BYTES // 16, sides[axis]):
            longest = max((other for other in range(len(sides)) if other != axis), key=sides.__getitem__)
            sides[longest] = (sides[longest] + 1) // 2
        if tuple(sides) not in self._boxes:
            starts = [(length - side) // 2 for length, side in zip(self._shape, sides, strict=True)]
            region = tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))
            box = self._read(region)
            if not box.any() and self._range != (0, 0):
                box = next(filter(np.any, self.pieces(axis)), box)
                self._range = self._range if box.any() else (0, 0)
            self._boxes[tuple(sides)] = box
        return self._boxes[tuple(sides)]

    def _lines(self, axis: int) -> np.ndarray:
        """A few runs of values along `axis`, one a row."""
        values = np.moveaxis(self._box(axis), axis, -1)
        return values[scattered(values.shape[:-1])] if values.ndim > 1 else values[None]

    def filled_lines(self, axis: int) -> np.ndarray:
        """The same, of runs that are not all 0. There may be none."""
        lines = self._lines(axis)
        if lines.any(axis=1).all() or len(self._shape) == 1:
            return lines[lines.any(axis=1)]
        return self._lines_with_values(axis)

    def _lines_with_values(self, axis: int) -> np.ndarray:
        values = np.moveaxis(self._box(axis), axis, -1)
        filled = np.flatnonzero(values.any(axis=-1))
        return values[np.unravel_index(filled[scattered(filled.shape)], values.shape[:-1])]

    def _sums(self, axis: int) -> Iterator[Any]:
        return (piece.sum(axis=axis, dtype=np.float32) for piece in self.pieces(axis))

    def _peaks(self, axis: int) -> Iterator[Any]:
        return (piece.max(axis=axis) for piece in self.pieces(axis))

    @property
    def _extremes(self) -> tuple[float, float]:
        pieces = [self._box(0)] if self._at_hand else self.pieces()
        ends = np.array([(piece.min(), piece.max()) for piece in pieces], np.float64)
        return float(ends.min()), float(ends.max())

    @property
    def range(self) -> tuple[float, float]:
        """The least and the greatest value."""
        # Not a cached_property, which in Python 3.11 holds one lock for all threads.
        low, high = self._range = self._range or self._extremes
        if not (isfinite(low) and isfinite(high)):
            raise NotFiniteError(_NOT_FINITE)
        return low, high

    @property
    def _glimpse(self) -> tuple[float, float]:
        """The range of some of the values."""
        if self._at_hand:
            return self.range
        box = next(iter(self._boxes.values())) if self._boxes else self._box(int(np.argmin(self._shape)))
        return float(box.min()), float(box.max())

    def range_without(self, value: float) -> tuple[float, float]:
        """The range of all other values. It runs from infinity to its negative if there are none."""
        low, high = inf, -inf
        for piece in self.pieces():
            if (others := piece[piece != value]).size:
                low, high = min(low, float(others.min())), max(high, float(others.max()))
        return low, high

    @property
    def span(self) -> str:
        """The range in words."""
        return "its values run from {:.4g} to {:.4g}".format(*self.range)

    def refuse_blank(self, dtype: np.dtype) -> None:
        """Refuse what is left of probabilities that were truncated to integers."""
        if self.range == (0, 0):
            raise BlankError
        if full_scale(dtype) > 1 and self.range[1] == 1:
            raise BlankError("0 or 1")

    def within(self, scale: float) -> bool:
        """Whether the values lie in [0, 1] once scaled."""
        return _fits(self.range, scale)

    def seems_within(self, scale: float) -> bool:
        """The same, without reading a large array through if part of it does."""
        return _fits(self._glimpse, scale) or self.within(scale)

    @property
    def constant(self) -> bool:
        return self._glimpse[0] == self._glimpse[1] and self.range[0] == self.range[1]

    def looks_like_probabilities(self, axis: int | None) -> bool:
        """Whether varied values in [0, 1] sum to 1 along `axis`, or with no such axis, span that range."""
        lines = self._lines(int(np.argmax(self._shape)) if axis is None else axis)
        if not (lines.min() >= 0 and lines.max() <= 1):
            return False
        if axis is not None:
            return len(np.unique(self.filled_lines(axis))) >= VARIED and self.class_sum(axis) is not None
        # The logits of an untrained model may lie inside [0, 1], but do not just fill it.
        is_filled = self.within(1) and self.range[0] < 0.05 and self.range[1] > 0.95
        return is_filled and len(np.unique(self.filled_lines(int(np.argmax(self._shape))))) >= VARIED

    def repeats(self, axis: int) -> bool:
        """Whether every position along `axis` holds the same values, as when grey is saved as RGB."""
        return all((piece == piece.take([0], axis)).all() for piece in self.pieces(axis))

    def class_sum(self, axis: int, scale: float | None = None) -> ClassSum | None:
        """How a few pixels sum to 1 along `axis`, if they do. Those that are 0 in every class say nothing."""
        stored = self.filled_lines(axis)
        lines = stored.astype(np.float64)
        if not lines.size:
            return None
        if not np.isfinite(lines).all():
            raise NotFiniteError(_NOT_FINITE)
        if lines.min() < -ROUNDING * (scale or 1):
            exponentials = np.exp(np.minimum(lines / (scale or 1), 1)).sum(axis=1)
            return ClassSum(True, scale or 1.0) if np.abs(exponentials - 1).max() <= SUM_TOLERANCE else None
        sums = lines.sum(axis=1)
        if scale is None:
            scale = full_scale(stored.dtype)
            if scale > 1 and (self._lines(axis).sum(axis=1) == 1).all() and self.range[1] == 1:
                return ClassSum(False, 1.0)  # one-hot
            if lines.max() > max(1 + ROUNDING, lines.min(), sums.max() / 4):  # faint noise sums to anything
                scale = next((top for top in USUAL_SCALES if 0.9 <= sums.max() / top <= 1.1), scale)
        is_whole = np.abs(sums - scale) <= self._slack(axis, scale)
        return ClassSum(False, scale) if is_whole.all() else None

    def sums_throughout(self, axis: int, scale: float) -> bool:
        """Whether every pixel sums to `scale` along `axis`, or to 0."""
        slack = self._slack(axis, scale)
        return not any(((abs(sums - scale) > slack) & (sums != 0)).any() for sums in self._sums(axis))

    def are_classes(self, axis: int, scale: float) -> bool:
        """Whether the channels along `axis` share one probability, and are no sigmoids of their own.

        If only some pixels sum to 1, the uncertain ones decide, since sigmoids do so where one is certain.
        """
        if self.sums_throughout(axis, scale):
            return self._glimpse != (0, 0)
        slack = self._slack(axis, scale) if scale > 1 else _EXACT
        uncertain = whole = 0
        for sums, peaks in zip(self._sums(axis), self._peaks(axis), strict=True):
            is_uncertain = (peaks < _CERTAIN * scale) & (sums != 0)
            uncertain += int(is_uncertain.sum())
            whole += int((is_uncertain & (abs(sums - scale) <= slack)).sum())
        return 2 * whole > uncertain

    def _slack(self, axis: int, scale: float) -> float:
        """How far a sum may be from `scale`. Integer exports round every class down."""
        return max(SUM_TOLERANCE, min(0.1, self._shape[axis] / scale) if scale > 1 else 0) * scale


def _fits(extremes: tuple[float, float], scale: float) -> bool:
    return extremes[0] >= -ROUNDING * scale and extremes[1] <= (1 + ROUNDING) * scale
