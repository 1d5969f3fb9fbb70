"""Pixels that hold a mark for "no data" in place of a value."""

from math import isinf, isnan

import numpy as np

#: The stored values that stand for no data. NaN may be one.
Marks = tuple[float, ...]
#: No model gives a logit this far from 0.
FAR_LOGIT = 999


def is_marked(values: np.ndarray, marks: Marks) -> np.ndarray:
    """Which values are one of the marks, as their type stores it."""
    marked = np.zeros_like(values, bool)
    for mark in marks:
        if values.dtype.kind != "f":
            marked |= values == np.float64(mark)
        elif isnan(mark):
            marked |= np.isnan(values)
        else:
            with np.errstate(over="ignore"):
                stored = values.dtype.type(mark)
            # The lowest float32 is the usual mark, and people copy it with too few digits.
            is_vast = abs(mark) > 1e30 and not isinf(mark)
            marked |= np.isclose(values, stored, rtol=1e-3) if is_vast else values == stored
    return marked


def blanked(values: np.ndarray, marks: Marks) -> np.ndarray:
    """The values with 0 in place of the marks."""
    return np.where(is_marked(values, marks), values.dtype.type(0), values) if marks else values


def holes_in(block: np.ndarray, marks: Marks, possible: tuple[float, float]) -> np.ndarray:
    """The pixels of (samples, channels, ...) that have no data.

    A mark in the range of `possible` values, such as 0, counts only where every channel has it.
    """
    low, high = possible
    doubtful = tuple(mark for mark in marks if low <= mark <= high)
    sure = tuple(mark for mark in marks if mark not in doubtful)
    in_sample = is_marked(block, sure).any(axis=1) | is_marked(block, doubtful).all(axis=1)
    return np.asarray(in_sample.any(axis=0))


def spelled(mark: float) -> int | float:
    """A mark as one would write it."""
    if abs(mark) < 1e15 and mark == int(mark):
        return int(mark)
    is_single = abs(mark) <= float(np.finfo(np.float32).max) and float(np.float32(mark)) == mark
    return float(str(np.float32(mark))) if is_single else mark
