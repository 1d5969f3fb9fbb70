"""Classes that have a channel each and may overlap: a model's independent sigmoids, or a truth's regions.

Against a truth with a binary channel for each sigmoid, Dice compares each channel with its own. Against a
label map, or with `labels` or `truth_map`, the channels are first painted into one label map.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from dubio.cases.masks import PIECE, Mask
from dubio.cases.predictions import Predictions
from dubio.maps.blocks import Region, blocks, everything, extent, inside

SIGMOIDS_NOTE = "channels do not sum to 1"
#: A region is nested in another that holds this share of it, unless it is nearly as large.
_INSIDE, _NEARLY = 0.8, 0.9
#: Classes that were thresholded one by one overlap in no more than this share of their pixels.
_FEW = 0.05


def painting_order(pieces: Iterable[np.ndarray], channels: int) -> tuple[int, ...]:
    """The channels in their own order, except that a region comes before those that are nested in it.

    `pieces` are (channels, ...), and say which pixels lie in each region.
    """
    sizes, shared = np.zeros(channels), np.zeros((channels, channels))
    for piece in pieces:
        flat = piece.reshape(channels, -1)
        sizes += np.count_nonzero(flat, axis=1)
        overlaps = flat[:, flat.sum(axis=0, dtype=np.uint16) > 1].astype(np.float32)
        shared += overlaps @ overlaps.T
    is_nested = (shared > _INSIDE * sizes[:, None]) & (sizes[:, None] < _NEARLY * sizes)
    order: list[int] = []
    for outer in range(channels):
        place = next((at for at, inner in enumerate(order) if is_nested[inner, outer]), len(order))
        order.insert(place, outer)
    return tuple(order)


def predicted_order(predictions: Predictions) -> tuple[int, ...]:
    pieces = (predictions.read(block).mean(axis=0) > 0.5 for block in _blocks(predictions))
    return painting_order(pieces, predictions.channels)


def _blocks(predictions: Predictions) -> Iterator[Region]:
    return predictions.blocks(everything(predictions.shape))


@dataclass(frozen=True)
class RegionMask(Mask):
    """A mask with a binary channel for each class but background. As a label map, the inner has the pixel."""

    #: Of each channel.
    labels: tuple[int, ...]
    order: tuple[int, ...]

    def read(self, region: Region) -> np.ndarray:
        painted = np.zeros(extent(region), np.min_scalar_type(max(self.labels)))
        for piece, planes in _planes(self, region):
            for channel in self.order:
                painted[inside(piece, region)][planes[channel] != 0] = self.labels[channel]
        return painted

    def pairs(self, predictions: Predictions, ignore: int | None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each sigmoid's mask and its true one, a block at a time, as its label and 0."""
        for block in _blocks(predictions):
            means = predictions.read(block).mean(axis=0)
            planes = self.array.read((slice(0, len(means)), *block))
            for label, mean, plane in zip(np.array(self.labels, np.int32), means, planes, strict=True):
                predicted = label * (mean > 0.5)
                if ignore is not None:
                    predicted[np.isnan(mean)] = ignore
                yield predicted, label * (plane != 0)


def as_regions(
    mask: Mask, predictions: Predictions, paint: tuple[int, ...] | None = None
) -> RegionMask | None:
    """The mask as regions, if it has a binary channel for each of the predictions' classes but background.

    Beside anything but sigmoids, channels may also be a grey saved as colours, or include background.
    """
    channels = mask.array.shape[0]
    labels = paint or tuple(range(1, predictions.classes or channels + 1))
    if not 1 < channels == len(labels):
        return None
    whole, stored, is_expected = everything(mask.shape), mask.array.stored, predictions.layout.independent
    is_grey = channels in (3, 4) and (
        not is_expected or (stored.axes.endswith("C") and stored.dtype.kind == "u")
    )
    in_first = in_one = in_several = 0
    for _, planes in _planes(mask, whole):
        if not any(((planes == 0) | (planes == one)).all() for one in (1, 255)):
            return None
        is_grey = is_grey and bool((planes[1:3] == planes[0]).all())
        counts = np.count_nonzero(planes, axis=0)
        in_one, in_several = in_one + int((counts == 1).sum()), in_several + int((counts > 1).sum())
        in_first += int(np.count_nonzero(planes[0]))
    pixels = prod(mask.shape)
    has_background = in_one == pixels
    if predictions.classes is None:  # then nothing says how many channels to expect
        has_background = 2 * in_first > pixels or (2 * in_one > pixels and in_several < _FEW * in_one)
    if is_grey or (has_background and not is_expected):
        return None
    order = painting_order((planes != 0 for _, planes in _planes(mask, whole)), channels)
    return RegionMask(mask.path, mask.array, labels, order)


def _planes(mask: Mask, region: Region) -> Iterator[tuple[Region, np.ndarray]]:
    channels = mask.array.shape[0]
    for piece in blocks(region, max(1, PIECE // channels)):
        yield piece, mask.array.read((slice(0, channels), *piece))
