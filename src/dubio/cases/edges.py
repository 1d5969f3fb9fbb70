"""Whether a small prediction's edges meet a larger mask's when it is stretched, or when it is laid in as is.

It looks at pairs of nearby pixels, and asks only whether the two differ. So it needs no numbering.
"""

from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from dubio.cases.masks import Mask
from dubio.cases.memory import is_giant
from dubio.cases.predictions import Predictions
from dubio.maps.blocks import everything

#: So many pairs across an edge are looked at, and as many that cross none. Fewer than the least say nothing.
_PAIRS, _LEAST_PAIRS = 256, 8
#: In the search for a crop's place, which costs a pass over all places for each pair.
_SEARCHED = 48
_LOOKED_AT = 2**21
#: A picture is no square if one side is so many times the other.
_OBLONG = 1.15

#: Shaped (2, axes, pairs): the indices of each pair's two pixels.
Pairs = np.ndarray


class Fits(NamedTuple):
    """How well each reading fits: 1 if the edges are the same, and about 0 if they meet by chance."""

    stretched: float
    #: At its best place.
    cropped: float
    #: Stretched after the best flip or transposition.
    turned: float
    #: Stretched after a picture was padded or cut to a square, as before a network of fixed size.
    squared: float


def fits_of(predictions: Predictions, mask: Mask, reach: int) -> Fits | None:
    """None if the prediction has no edges, or a grid is a giant. A pair's pixels are `reach` apart."""
    if is_giant(mask.shape) or is_giant(predictions.shape):
        return None
    shape = predictions.shape
    across, along = _pairs(predictions, reach)
    if across.shape[2] < _LEAST_PAIRS:
        return None
    labels = mask.read(everything(mask.shape))

    def fit(seen: np.ndarray, offset: np.ndarray | None = None) -> float:
        """The share of the pairs across an edge that differ in the mask too, less that of the others."""
        shares = []
        for pairs in (across, along):
            here, there = _stretched(pairs, shape, seen.shape) if offset is None else pairs + offset[:, None]
            differ = seen[tuple(here)] != seen[tuple(there)]
            shares.append(float(differ.mean()) if differ.size else 0.0)
        return shares[0] - shares[1]

    flips = list(product((slice(None), slice(None, None, -1)), repeat=len(shape)))
    turned = [labels[flip] for flip in flips[1:]] + [labels.T[flip] for flip in flips]
    offset = _best_offset(labels, shape, across[..., :_SEARCHED], along[..., :_SEARCHED])
    cropped = 0.0 if offset is None else fit(labels, offset)
    squares = _squares(labels) if len(shape) == 2 and shape[0] == shape[1] else []
    return Fits(fit(labels), cropped, max(map(fit, turned)), max(map(fit, squares), default=0.0))


def _squares(labels: np.ndarray) -> list[np.ndarray]:
    """A picture that is not square, padded at its end or at both ends, and cut to its middle."""
    short, long = sorted(labels.shape)
    if long < _OBLONG * short:
        return []
    lacking = [long - side for side in labels.shape]
    at_the_end = np.pad(labels, [(0, each) for each in lacking], "edge")
    centred = np.pad(labels, [(each // 2, each - each // 2) for each in lacking], "edge")
    middle = tuple(slice((side - short) // 2, (side + short) // 2) for side in labels.shape)
    return [at_the_end, centred, labels[middle]]


def _pairs(predictions: Predictions, reach: int) -> tuple[Pairs, Pairs]:
    """A sample of the pairs that cross an edge, and of those that do not."""
    shape = predictions.shape
    is_finished = predictions.classes is None
    values = np.empty(shape, np.float32 if is_finished else np.int16)
    for region in predictions.blocks(everything(shape)):
        values[region] = predictions.read(region)[0, 0] if is_finished else predictions.likeliest(region)

    random = np.random.default_rng(0)
    count = min(_LOOKED_AT, 4 * prod(shape))
    first = np.array([random.integers(side, size=count, dtype=np.int32) for side in shape])
    axis = random.integers(len(shape), size=count)
    second = first.copy()
    between_them = int(is_finished)  # a finished map is also looked at in the middle of a pair
    distances = np.clip(np.array(shape) // 4, 1 + between_them, reach + between_them)
    second[axis, np.arange(count)] += distances[axis]
    pairs = np.stack([first, second])[..., (second < np.array(shape)[:, None]).all(axis=0)]
    here, there = values[tuple(pairs[0])], values[tuple(pairs[1])]
    crosses = here != there
    if is_finished:  # doubt is greatest on an edge
        between = values[tuple(pairs.sum(axis=0) // 2)]
        crosses = (between > np.maximum(here, there)) & (2 * between > np.nan_to_num(values).max())
    return pairs[..., np.flatnonzero(crosses)[:_PAIRS]], pairs[..., np.flatnonzero(~crosses)[:_PAIRS]]


def _stretched(pairs: Pairs, shape: tuple[int, ...], full: tuple[int, ...]) -> Pairs:
    """The pairs on the larger grid. Each is rounded outwards, so that it still spans its edge."""
    places = (pairs + 0.5) * np.divide(full, shape)[:, None] - 0.5
    outwards = np.stack([np.floor(places[0]), np.ceil(places[1])])
    rounded = np.where(pairs[0] != pairs[1], outwards, np.round(places))
    return np.clip(rounded, 0, np.subtract(full, 1)[:, None]).astype(np.intp)


def _best_offset(
    labels: np.ndarray, shape: tuple[int, ...], across: Pairs, along: Pairs
) -> np.ndarray | None:
    """Where a box of this shape has the most of these edges. None if there is no room for it."""
    room = np.subtract(labels.shape, shape) + 1
    if room.min() < 1:
        return None

    def differ(pair: np.ndarray) -> np.ndarray:
        here, there = (labels[tuple(map(slice, pixel, pixel + room))] for pixel in pair)
        return here != there

    votes = np.zeros_like(differ(across[..., 0]), np.int8)
    for pair in np.moveaxis(across, 2, 0):
        votes += differ(pair)
    for pair in np.moveaxis(along, 2, 0):
        votes -= differ(pair)
    return np.array(np.unravel_index(votes.argmax(), votes.shape))
