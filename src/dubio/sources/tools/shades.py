"""Tells probabilities, logits and raw images apart by their values, where a name could stand for either."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from dubio.errors import InputError
from dubio.formats import open_array
from dubio.maps.blocks import blocks_as_stored
from dubio.maps.values import ROUNDING
from dubio.sources.class_sums import shares
from dubio.sources.options import ReadOptions

#: A model is this sure of most pixels on either side of 0.5. Few raw images are both so dark and so bright.
_SURE = 0.85


def _blocks(file: Path, options: ReadOptions) -> Iterator[tuple[np.ndarray, np.dtype]]:
    """The values that are data, on a scale of 1, each time with the type that they are stored in."""
    with suppress(InputError), open_array(file, role="image") as stored:  # scoring reports a refusal
        for region in blocks_as_stored(stored.shape, stored.axes, stored.chunks):
            values = shares(stored, stored.read(region), options)
            yield values[np.isfinite(values)], stored.dtype


def holds_logits(file: Path, options: ReadOptions) -> bool:
    """Whether some value is negative, as a logit is wherever there is background."""
    return any((values < -ROUNDING).any() for values, _ in _blocks(file, options))


def may_be_probabilities(file: Path, options: ReadOptions) -> bool:
    """Whether it holds fractions in [0, 1], or graded integers that keep to both ends of their scale."""
    for values, dtype in _blocks(file, options):
        if ((values < -ROUNDING) | (values > 1 + ROUNDING)).any():
            return False
        if not ((values > 0) & (values < 1)).any():
            continue
        if dtype.kind == "f":
            return True
        low, high = values[values <= 0.5], values[values > 0.5]
        if low.size and high.size:
            return bool(np.median(low) < 1 - _SURE and np.median(high) > _SURE)
    return False


def may_be_labels(file: Path, options: ReadOptions) -> bool:
    """Whether its values are whole numbers that do not look like probabilities."""
    for values, dtype in _blocks(file, options):
        if dtype.kind != "f":
            return not may_be_probabilities(file, options)
        if values.any():
            return bool(np.array_equal(values, np.floor(values)))
    return True
