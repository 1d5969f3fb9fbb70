"""A bounded sample of a raw image, at its own resolution, so that noise and blur are as they were."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from dubio.cases.oriented import Oriented
from dubio.scores.statistics import thick_axis

#: Planes up to this many pixels are taken whole. Larger ones give a grid of tiles.
_WHOLE_PLANE = 2**20
_TILE, _TILES = 256, 4
#: A volume gives as many of its slices as fit in so many pixels, and never fewer than the second number.
_PIXELS, _FEWEST_SLICES = 2**21, 4
MOST_CHANNELS = 8


@dataclass(frozen=True)
class Windows:
    #: Shaped (channel, window, row, column), float32 and finite.
    values: np.ndarray
    #: Where each window's rows and columns lie in the plane, from −1 to 1. They broadcast against a channel.
    y: np.ndarray
    x: np.ndarray


def windows_of(image: Oriented, spacing: tuple[float, ...] | None) -> Windows | None:
    """None for an image with no finite value. A volume's slices lie across its thickest axis."""
    channels, *grid = image.shape
    across = thick_axis(spacing) or 0
    height, width = (side for axis, side in enumerate(grid) if len(grid) == 2 or axis != across)
    is_whole = height * width <= _WHOLE_PLANE
    tall, wide = (height, width) if is_whole else (min(height, _TILE), min(width, _TILE))
    tiles = list(product(_spread(height, tall, _TILES), _spread(width, wide, _TILES)))
    count = max(_FEWEST_SLICES, _PIXELS // (len(tiles) * tall * wide))
    slices = _spread(grid[across], 1, count) if len(grid) == 3 else [None]

    parts, places = [], []
    for plane, (rows, columns) in product(slices, tiles):
        region = [rows, columns]
        if plane is not None:
            region.insert(across, plane)
        part = image.read((slice(0, min(channels, MOST_CHANNELS)), *region))
        parts.append(part.reshape(-1, tall, wide))
        places.append((_centred(rows, height)[:, None], _centred(columns, width)[None]))
    with np.errstate(over="ignore"):
        values = np.stack(_without_alpha(parts), axis=1).astype(np.float32)
    finite = np.isfinite(values)
    if not finite.any():
        return None
    if not finite.all():
        values[~finite] = np.median(values[finite])
    y, x = (np.stack(each) for each in zip(*places, strict=True))
    return Windows(values, y, x)


def _spread(length: int, side: int, most: int) -> list[slice]:
    """Up to `most` stretches of this side that do not overlap, each in the middle of its share."""
    count = min(most, length // side)
    starts = [int((index + 0.5) * length / count - side / 2) for index in range(count)]
    return [slice(start, start + side) for start in starts]


def _centred(piece: slice, length: int) -> np.ndarray:
    return ((2 * np.arange(piece.start, piece.stop) + 1) / length - 1).astype(np.float32)


def _without_alpha(parts: list[np.ndarray]) -> list[np.ndarray]:
    """Drop a last channel that is opaque throughout, as picture editors add."""
    if len(parts[0]) not in (2, 4) or parts[0].dtype.kind != "u":
        return parts
    opaque = np.iinfo(parts[0].dtype).max
    return [part[:-1] for part in parts] if all((part[-1] == opaque).all() for part in parts) else parts
