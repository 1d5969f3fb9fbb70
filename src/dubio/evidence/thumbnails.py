"""A raw image of any size and type as a few small 2-D pictures, which is what an encoder takes."""

from collections.abc import Iterator
from math import prod, sqrt

import numpy as np

from dubio.cases.oriented import Oriented
from dubio.evidence.pixels import is_known, without_alpha
from dubio.maps.blocks import Region, blocks, everything, inside, pixels_in_block
from dubio.scores.statistics import THICK, thick_axis

#: At most so many slices stand for a volume, and so many channels for an image that has more.
SLICES = 8
CHANNELS = 8
#: A slice is reduced to about so many pixels if it has more, and a strip to this length.
PIXELS = 512**2
LONGEST_SIDE = 2048
#: This percentage of the values lies beyond black, and as much beyond white.
SATURATED = 0.5
#: So many values are summed at once, in float64.
_PIECE = 2**20


def thumbnails(array: Oriented, spacing: tuple[float, ...] | None) -> np.ndarray:
    """From (C, *grid) to float32 (picture, channel, Y, X) in [0, 1], with one channel or three colours.

    Only a 2-D image has colours. Any other channel has units of its own, so it gives its own grey pictures.
    """
    if len(array.shape) == 3:
        channels = without_alpha(_reduced(array, across=None))
        if len(channels) == 3:
            return _stretched(channels)[None]
        channels = channels[:, None]
    else:
        across = 1 + _slice_axis(array.shape[1:], spacing)
        channels = np.moveaxis(_reduced(array, across), across, 1)
    return np.concatenate([_stretched(slices) for slices in channels])[:, None]


def _slice_axis(shape: tuple[int, ...], spacing: tuple[float, ...] | None) -> int:
    """The thick axis; else one that is far shorter than the others; else Z."""
    if (thick := thick_axis(spacing)) is not None:
        return thick
    shortest, middle, _ = sorted(shape)
    return shape.index(shortest) if THICK * shortest < middle else 0


def _reduced(array: Oriented, across: int | None) -> np.ndarray:
    """Some channels and slices, with pixels averaged in bins. A bin that has no known value is NaN."""
    area = prod(side for axis, side in enumerate(array.shape) if axis not in (0, across))
    scale = min(1, sqrt(PIXELS / area))
    bins = [_spread(array.shape[0], CHANNELS)]
    for axis, side in enumerate(array.shape[1:], start=1):
        bins.append(_spread(side, SLICES) if axis == across else _merged(side, scale))
    sums = np.zeros([axis.max() + 1 for axis in bins])
    counts = np.zeros_like(sums)
    for region, values in _pieces(array, bins):
        places = [axis[part] for axis, part in zip(bins, region, strict=True)]
        kept = [place >= 0 for place in places]
        for axis, keep in enumerate(kept):
            values = values if keep.all() else values.compress(keep, axis)
        places = [place[keep] for place, keep in zip(places, kept, strict=True)]
        known = is_known(values)
        target = tuple(slice(place[0], place[-1] + 1) for place in places)
        sums[target] += _summed(np.where(known, values, 0), places)
        counts[target] += _summed(known, places)
    with np.errstate(invalid="ignore"):
        return np.divide(sums, counts, out=sums)


def _spread(length: int, most: int) -> np.ndarray:
    """Numbers the middles of at most so many equal stretches of an axis. Other places are −1."""
    count = min(length, most)
    bins = np.full(length, -1)
    bins[(2 * np.arange(count) + 1) * length // (2 * count)] = np.arange(count)
    return bins


def _merged(length: int, scale: float) -> np.ndarray:
    """The pixel of a shrunk axis in which each place falls."""
    count = min(max(1, round(scale * length)), LONGEST_SIDE)
    return np.arange(length, dtype=np.int64) * count // length


def _pieces(array: Oriented, bins: list[np.ndarray]) -> Iterator[tuple[Region, np.ndarray]]:
    """The parts of the array that reach a bin. Blocks hold whole chunks, so that none is decoded twice."""

    def is_wanted(region: Region) -> bool:
        return all(axis[part].max() >= 0 for axis, part in zip(bins, region, strict=True))

    channels, *grid = everything(array.shape)
    chunks = array.chunks and array.chunks[1:]
    pixels = max(pixels_in_block(array.shape[0]), prod(chunks or ()))
    for place in blocks(tuple(grid), pixels, chunks):
        if is_wanted(block := (channels, *place)):
            values = array.read(block)
            for piece in filter(is_wanted, blocks(block, _PIECE)):
                yield piece, values[inside(piece, block)]


def _summed(values: np.ndarray, places: list[np.ndarray]) -> np.ndarray:
    """Sums over the runs of equal `places` along each axis."""
    for axis, place in reversed(list(enumerate(places))):
        _, starts = np.unique(place, return_index=True)
        if len(starts) < len(place):
            values = np.add.reduceat(values, starts, axis, dtype=np.float64)
    return values


def _stretched(values: np.ndarray) -> np.ndarray:
    """From black to white, whatever the units. Missing values and a constant picture are black."""
    known = values[np.isfinite(values)]
    if not known.size or known.min() == known.max():
        return np.zeros(values.shape, np.float32)
    black, white = np.percentile(known, [SATURATED, 100 - SATURATED], method="inverted_cdf")
    if black == white:  # a few spots on a flat ground
        black, white = known.min(), known.max()
    return np.nan_to_num((values.clip(black, white) - black) / (white - black)).astype(np.float32)
