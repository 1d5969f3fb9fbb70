"""Where in a map the uncertainty is."""

import numpy as np


def worst_patch(values: np.ndarray, side: int) -> tuple[slice, ...]:
    """The square or cube that `plm` measures: the one of largest mean, its side clipped to each axis."""
    sides = [min(side, length) for length in values.shape]
    sums = values
    for axis, length in enumerate(sides):
        running = np.moveaxis(np.cumsum(sums, axis=axis, dtype=np.float64), axis, 0)
        windows = running[length - 1 :].copy()
        windows[1:] -= running[:-length]
        sums = np.moveaxis(windows, 0, axis)
    corner = np.unravel_index(np.argmax(sums), sums.shape)
    return tuple(slice(int(start), int(start) + length) for start, length in zip(corner, sides, strict=True))
