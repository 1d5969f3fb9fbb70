"""Which of a raw image's values and channels show something."""

import numpy as np

#: Rasters often mark missing pixels with the largest float, or its negative.
_NO_DATA = np.float32(1e30)


def is_known(values: np.ndarray) -> np.ndarray:
    """False for NaN, infinities and marks of missing data."""
    return np.abs(values) < _NO_DATA if values.dtype.kind == "f" else np.ones(values.shape, bool)


def without_alpha(channels: np.ndarray) -> np.ndarray:
    """Drop the last of two or four channels if it is an alpha that hides nothing, in whatever units."""
    if len(channels) not in (2, 4):
        return channels
    alpha = channels[-1]
    is_opaque = alpha.min() == alpha.max() and not (channels > alpha).any()
    return channels[:-1] if is_opaque else channels
