"""A bounded sample of a raw image, at its own resolution, so that noise and blur are as they were."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from dubio.cases.oriented import Oriented
from dubio.errors import InputError
from dubio.evidence.pixels import is_known, without_alpha
from dubio.maps.blocks import everything
from dubio.scores.statistics import thick_axis

#: Planes up to this many pixels are taken whole. Larger ones give a grid of tiles.
_WHOLE_PLANE = 2**20
_TILE, _TILES = 256, 4
#: A volume gives as many of its slices as fit in so many pixels, and never fewer than the second number.
_PIXELS, _FEWEST_SLICES = 2**21, 4
MOST_CHANNELS = 8
#: A volume of so few values is read at once. That is faster than slice by slice, but holds it twice.
_ONE_READ = 2**20


@dataclass(frozen=True)
class Windows:
    #: Shaped (channel, window, row, column), float32 and finite.
    values: np.ndarray
    #: Where each window's rows and columns lie in the plane, from −1 to 1. They broadcast against a channel.
    y: np.ndarray
    x: np.ndarray


def windows_of(image: Oriented, spacing: tuple[float, ...] | None) -> Windows:
    """A volume's slices lie across its thick axis, or else its first. Missing values are filled in."""
    channels, *grid = image.shape
    across = thick_axis(spacing) or 0
    height, width = (side for axis, side in enumerate(grid) if len(grid) == 2 or axis != across)
    is_whole = height * width <= _WHOLE_PLANE
    tall, wide = (height, width) if is_whole else (min(height, _TILE), min(width, _TILE))
    tiles = list(product(_spread(height, tall, _TILES), _spread(width, wide, _TILES)))
    count = max(_FEWEST_SLICES, _PIXELS // (len(tiles) * tall * wide))
    slices = _spread(grid[across], 1, count) if len(grid) == 3 else [None]

    values = np.empty((min(channels, MOST_CHANNELS), len(slices) * len(tiles), tall, wide), np.float32)
    with np.errstate(over="ignore"):
        if len(grid) == 3 and is_whole and len(slices) == grid[across] and values.size <= _ONE_READ:
            values[:] = np.moveaxis(image.read(everything((len(values), *grid))), 1 + across, 1)
        else:
            for window, (plane, (rows, columns)) in enumerate(product(slices, tiles)):
                region = [rows, columns]
                if plane is not None:
                    region.insert(across, plane)
                values[:, window] = image.read((slice(0, len(values)), *region)).reshape(-1, tall, wide)
    values = without_alpha(values)
    for number, channel in enumerate(values):
        known = is_known(channel)
        if not known.any():
            raise InputError(f"{'it' if len(values) == 1 else f'its channel {number}'} holds no finite value")
        if not known.all():
            channel[~known] = np.median(channel[known])
    y = np.tile([_centred(rows, height)[:, None] for rows, _ in tiles], (len(slices), 1, 1))
    x = np.tile([_centred(columns, width)[None] for _, columns in tiles], (len(slices), 1, 1))
    return Windows(values, y, x)


def _spread(length: int, side: int, most: int) -> list[slice]:
    """Up to `most` stretches of this side that do not overlap, each in the middle of its share."""
    count = min(most, length // side)
    starts = [int((index + 0.5) * length / count - side / 2) for index in range(count)]
    return [slice(start, start + side) for start in starts]


def _centred(piece: slice, length: int) -> np.ndarray:
    return ((2 * np.arange(piece.start, piece.stop) + 1) / length - 1).astype(np.float32)
