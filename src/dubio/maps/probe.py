"""What an array's values say about its axes, from a small sample of them wherever that is enough."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from math import isfinite, prod
from typing import Any

import numpy as np

from dubio.errors import InputError
from dubio.maps.blocks import BLOCK_BYTES, Region, everything
from dubio.maps.values import ROUNDING

SUM_TOLERANCE = 0.02
SAMPLED_LINES = 64
#: Fewer distinct values than this may lie in [0, 1] by chance.
VARIED = 16
#: What 1 becomes in percent, or in an integer export that may since have been converted to a wider type.
USUAL_SCALES = (100.0, 2**8 - 1.0, 2**16 - 1.0, 2**32 - 1.0)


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
    return np.unravel_index(flat, shape)


class ValueProbe:
    """Looks at the values behind `read`: all of them if they are `at_hand`, else those around the centre."""

    _range: tuple[float, float] | None = None

    def __init__(
        self, shape: tuple[int, ...], read: Callable[[Region], np.ndarray], *, at_hand: bool = True
    ) -> None:
        self._shape, self._read, self._at_hand = shape, read, at_hand
        self._boxes: dict[tuple[int, ...], np.ndarray] = {}

    def _box(self, axis: int) -> np.ndarray:
        """Values that span the whole of `axis`."""
        if self._at_hand:
            return self._read(everything(self._shape))
        sides = list(self._shape)
        while prod(sides) > max(BLOCK_BYTES // 16, sides[axis]):
            longest = max((other for other in range(len(sides)) if other != axis), key=sides.__getitem__)
            sides[longest] = (sides[longest] + 1) // 2
        if tuple(sides) not in self._boxes:
            starts = [(length - side) // 2 for length, side in zip(self._shape, sides, strict=True)]
            region = tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))
            self._boxes[tuple(sides)] = self._read(region)
        return self._boxes[tuple(sides)]

    def _lines(self, axis: int) -> np.ndarray:
        """A few runs of values along `axis`, one a row."""
        values = np.moveaxis(self._box(axis), axis, -1)
        return values[scattered(values.shape[:-1])] if values.ndim > 1 else values[None]

    def _sums(self, axis: int) -> Any:
        return self._box(axis).sum(axis=axis, dtype=np.float32)

    @property
    def _extremes(self) -> tuple[float, float]:
        values = next(iter(self._boxes.values())) if self._boxes else self._box(int(np.argmin(self._shape)))
        return float(values.min()), float(values.max())

    @property
    def range(self) -> tuple[float, float]:
        """The least and the greatest value."""
        # Not a cached_property, which in Python 3.11 holds one lock for all threads.
        low, high = self._range = self._range or self._extremes
        if not (isfinite(low) and isfinite(high)):
            raise InputError("it holds NaN or infinity. Export this prediction again.")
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
        """Whether the values lie in [0, 1] once scaled, as integers always do."""
        return scale > 1 or (self.range[0] >= -ROUNDING and self.range[1] <= 1 + ROUNDING)

    @property
    def constant(self) -> bool:
        return self.range[0] == self.range[1]

    def looks_like_probabilities(self, axis: int | None) -> bool:
        """Whether varied values in [0, 1] sum to 1 along `axis`, or with no such axis, span that range."""
        lines = self._lines(int(np.argmax(self._shape)) if axis is None else axis)
        if not (lines.min() >= 0 and lines.max() <= 1) or len(np.unique(lines)) < VARIED:
            return False
        if axis is not None:
            return self.class_sum(axis) is not None
        # The logits of an untrained model may lie inside [0, 1], but do not just fill it.
        return self.within(1) and self.range[0] < 0.05 and self.range[1] > 0.95

    def repeats(self, axis: int) -> bool:
        """Whether every position along `axis` holds the same values, as when grey is saved as RGB."""
        values = np.moveaxis(self._box(axis), axis, 0)
        return all(np.array_equal(values[0], other) for other in values[1:])

    def class_sum(self, axis: int) -> ClassSum | None:
        """How the values sum to 1 along `axis`, if they do, apart from pixels that are 0 in every class."""
        stored = self._lines(axis)
        lines = stored.astype(np.float64)
        if not np.isfinite(lines).all():
            raise InputError("it holds NaN or infinity. Export this prediction again.")
        if lines.min() < -ROUNDING:
            exponentials = np.exp(np.minimum(lines, 1)).sum(axis=1)
            return ClassSum(True, 1.0) if np.abs(exponentials - 1).max() <= SUM_TOLERANCE else None
        sums, scale = lines.sum(axis=1), full_scale(stored.dtype)
        if scale > 1 and (sums == 1).all() and self.range[1] == 1:
            return ClassSum(False, 1.0)  # one-hot
        if lines.max() > max(1 + ROUNDING, lines.min(), sums.max() / 4):  # faint noise sums to anything
            scale = next((top for top in USUAL_SCALES if 0.9 <= sums.max() / top <= 1.1), scale)
        # Integer exports round every class down.
        slack = max(SUM_TOLERANCE, min(0.1, stored.shape[-1] / scale) if scale > 1 else 0) * scale

        def whole_or_empty(sums: np.ndarray) -> bool:
            return bool(((abs(sums - scale) <= slack) | (sums == 0)).all())

        if not whole_or_empty(sums):
            return None
        if not sums.all():  # the sample may have missed whatever lies inside a crop
            sums = self._sums(axis)
            if not (sums.any() and whole_or_empty(sums)):
                return None
        return ClassSum(False, scale)
