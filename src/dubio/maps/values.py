"""The one form that a finished map has inside dubio: contiguous float32 in [0, 1]."""

import numpy as np
from numpy.typing import ArrayLike

from dubio.errors import InputError
from dubio.maps.kinds import AS_LOGITS

#: How far outside [0, 1] rounding can put a value. Half precision steps by 0.001 there.
ROUNDING = 0.005

#: What 1 becomes in percent, or in an integer export that may since have been converted to a wider type.
USUAL_SCALES = (100.0, 2**8 - 1.0, 1000.0, 10_000.0, 2**15 - 1.0, 2**16 - 1.0, 2**32 - 1.0)

_BITS_OF_ONE = 0x3F800000


class NotFiniteError(InputError):
    """An array holds NaN or infinity."""


class RangeError(InputError):
    """Somewhere the values leave the range of their kind."""


class ClassSumError(InputError):
    """Somewhere the classes' probabilities do not sum to 1."""


def usual_scale(peak: float) -> int | None:
    """The scale on which values that reach `peak` would be probabilities, of which some exceed 0.5."""
    return next((int(scale) for scale in USUAL_SCALES if scale / 2 < peak <= scale * (1 + ROUNDING)), None)


def check_range(low: float, high: float) -> None:
    """Refuse a map with these extremes unless they lie in [0, 1], give or take rounding."""
    if not (np.isfinite(low) and np.isfinite(high)):
        raise NotFiniteError("The map holds NaN or infinity. Check the model's output and export it again.")
    if low < -ROUNDING or high > 1 + ROUNDING:
        raise RangeError(
            f"The map runs from {low:.4g} to {high:.4g}, and an uncertainty map must lie in [0, 1]. Divide "
            "an entropy in nats by log(number of classes), pass logits with ",
            AS_LOGITS,
            ", and bring an unbounded score into [0, 1] by one monotone function for all cases.",
        )


def unit_map(array: ArrayLike) -> np.ndarray:
    """Scale uint8 and uint16, clip what rounding put outside [0, 1], and refuse anything further out."""
    values = np.asarray(array)
    if values.dtype.kind not in "biuf":
        raise InputError(f"The map has type {values.dtype}. Give an array of real numbers in [0, 1].")
    if values.size == 0:
        raise InputError(f"The map has shape {values.shape}, so it has no pixels. Check how it was made.")
    if values.dtype.kind == "u" and values.itemsize <= 2:
        return np.divide(values, np.iinfo(values.dtype).max, dtype=np.float32, order="C")
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(values, dtype=np.float32)
    # As unsigned integers, negative numbers (−0.0 too), NaN and all numbers above 1 exceed the bits of 1.
    if values.view(np.uint32).max() <= _BITS_OF_ONE:
        return values
    check_range(float(values.min()), float(values.max()))
    clipped = np.clip(values, 0, 1)
    return np.abs(clipped, out=clipped)
