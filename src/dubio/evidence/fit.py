"""How a mask fits its image: what lies inside each class, and whether its outline follows an edge.

`inside` is asinh of a class's mean grey, and `variation` the log of its standard deviation. `grain` and
`edge` are the logs of the mean difference between neighbouring pixels, inside it and across its outline, in
units of the image's mean difference. `step` runs from −1, if it is darker than its surroundings all along the
outline, to 1.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from math import asinh, ceil, isnan, log, prod, sqrt

import numpy as np

from dubio.cases.oriented import Oriented
from dubio.cases.resolved import ResolvedCase
from dubio.evidence.image import Scale
from dubio.evidence.shape import MOST_CLASSES
from dubio.evidence.slabs import Slab, as_volume, face_areas, slabs_of, structure_names
from dubio.jit import at, frozen, inline, kernel
from dubio.maps.blocks import everything, pixels_in_block

#: The sums for a class: over its pixels, over pairs of neighbours inside it, and over pairs on its outline.
_SUMS = _SIZE, _TOTAL, _SQUARES, _INNER_PAIRS, _INNER_GAPS, _OUTER_PAIRS, _OUTER_GAPS, _OUTER_STEPS = range(8)
#: Keep logarithms finite: in spreads of the image, and in its mean gaps between neighbours.
_LEAST_SPREAD, _LEAST_GAP = 0.03, 0.1
#: A pixel that lies so many spreads from the mean is missing, as NaN is.
_LARGEST = 1e6


@inline
def _inner_pair(sums: np.ndarray, ours: int, theirs: int, step: float) -> tuple[float, float]:
    """What a pair adds to the inner pairs and gaps. One on an outline goes straight into `sums`."""
    if isnan(step):
        return 0.0, 0.0
    if ours == theirs:
        return 1.0, abs(step)
    for label, sign in ((ours, 1.0), (theirs, -1.0)):
        sums[label, _OUTER_PAIRS] += 1
        sums[label, _OUTER_GAPS] += abs(step)
        sums[label, _OUTER_STEPS] += sign * step
    return 0.0, 0.0


@kernel
def _add_slab(
    labels: np.ndarray, grey: np.ndarray, counted: int, along: np.ndarray, sums: np.ndarray
) -> None:
    """The first `counted` planes serve only as neighbours. `along` says which axes have neighbours."""
    depth, height, width = labels.shape
    for z in range(counted, depth):
        for y in range(height):
            across, down, aside = z > 0 and along[0], y > 0 and along[1], along[2]
            for x in range(width):
                i = (z * height + y) * width + x
                label, value = at(labels, i), at(grey, i)
                if isnan(value):
                    continue
                pairs = gaps = 0.0  # added once, since each addition to `sums` waits for the one before
                for has, j in ((across, i - height * width), (down, i - width), (aside and x > 0, i - 1)):
                    if has:
                        pair, gap = _inner_pair(sums, label, at(labels, j), value - at(grey, j))
                        pairs, gaps = pairs + pair, gaps + gap
                sums[label, _SIZE] += 1
                sums[label, _TOTAL] += value
                sums[label, _SQUARES] += value * value
                sums[label, _INNER_PAIRS] += pairs
                sums[label, _INNER_GAPS] += gaps


def measure(case: ResolvedCase, image: Oriented, zoom: int, scale: Scale) -> dict[str, float] | None:
    """The features of each class that is present, or None if there are too many.

    The image has `zoom` pixels for each of the mask's, along every axis.
    """
    along = face_areas(case.shape, case.spacing) > 0.5  # thick slices are too far apart to be neighbours
    sums: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(len(_SUMS)))
    for classes, grey, counted in _overlapping_slabs(case, _Planes(image, scale.channels), zoom, scale):
        labels, numbers = _numbered(classes)
        own = np.zeros((len(labels), len(_SUMS)))
        _add_slab(frozen(numbers), grey, counted, along, own)
        for place in np.flatnonzero(own.any(axis=1)):
            sums[int(labels[place])] += own[place]
    names = structure_names(case, sorted(sums))
    if len(names) > MOST_CLASSES:
        return None
    whole = sum(sums.values(), np.zeros(len(_SUMS)))
    pairs = whole[_INNER_PAIRS] + whole[_OUTER_PAIRS] / 2
    usual_gap = float(whole[_INNER_GAPS] + whole[_OUTER_GAPS] / 2) / max(float(pairs), 1) + 1e-3
    values = {"image.classes": float(len(names))}
    for label, name in names.items():
        features = _features(sums[label].tolist(), usual_gap)
        values |= {f"image.{feature}.{name}": value for feature, value in features.items()}
    return values


def _features(sums: list[float], usual_gap: float) -> dict[str, float]:
    mean = sums[_TOTAL] / sums[_SIZE]
    features = {
        "inside": asinh(mean),
        "variation": log(sqrt(max(sums[_SQUARES] / sums[_SIZE] - mean**2, 0)) + _LEAST_SPREAD),
    }
    if sums[_INNER_PAIRS]:
        features["grain"] = log(sums[_INNER_GAPS] / sums[_INNER_PAIRS] / usual_gap + _LEAST_GAP)
    if sums[_OUTER_PAIRS]:
        features["edge"] = log(sums[_OUTER_GAPS] / sums[_OUTER_PAIRS] / usual_gap + _LEAST_GAP)
        features["step"] = sums[_OUTER_STEPS] / (sums[_OUTER_GAPS] + 1e-6)
    return features


def _numbered(classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A list of labels, and each pixel's place in it."""
    if classes.dtype == np.uint8:
        return np.arange(256), classes
    labels, places = np.unique(classes, return_inverse=True)
    return labels, places.reshape(classes.shape)


class _Planes:
    """Reads an image's rows or slices in order, and ahead to the end of their chunk, which is costly."""

    def __init__(self, image: Oriented, channels: int) -> None:
        self._image, self._channels = image, channels
        self._chunk = image.chunks[1] if image.chunks else 1
        self._most = pixels_in_block(channels) // prod(image.shape[2:])
        self._first, self._held = 0, np.empty((channels, 0))

    def read(self, first: int, stop: int) -> np.ndarray:
        if stop > self._first + self._held.shape[1]:
            _, whole, *rest = everything(self._image.shape)
            ahead = min(ceil(stop / self._chunk) * self._chunk, first + self._most, whole.stop)
            region = (slice(0, self._channels), slice(first, max(stop, ahead)), *rest)
            del self._held  # so that two blocks are never in memory
            self._first, self._held = first, self._image.read(region)
        return self._held[:, first - self._first : stop - self._first]


def grey_reader(image: Oriented, zoom: int, scale: Scale) -> Callable[[Slab], np.ndarray]:
    """A function that gives the standardised image under each slab of one pass, in their order."""
    return partial(_grey_of, planes=_Planes(image, scale.channels), zoom=zoom, scale=scale)


def _overlapping_slabs(
    case: ResolvedCase, planes: _Planes, zoom: int, scale: Scale
) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """Each slab's classes and grey values, and how many of their first planes end the slab before."""
    seam = None
    for slab in slabs_of(case):
        classes, grey = slab.classes, _grey_of(slab, planes, zoom, scale)
        if seam is not None:
            classes, grey = np.concatenate([seam[0], classes]), np.concatenate([seam[1], grey])
        yield classes, grey, len(classes) - len(slab.classes)
        seam = classes[-1:].copy(), grey[-1:].copy()


def _grey_of(slab: Slab, planes: _Planes, zoom: int, scale: Scale) -> np.ndarray:
    """The standardised image under a slab, NaN where missing. A finer one gives each block's middle pixel."""
    stop = slab.first + len(slab.classes)
    if zoom == 1:
        values = planes.read(slab.first, stop)
    else:
        middles = range(slab.first * zoom + zoom // 2, stop * zoom, zoom)
        values = np.concatenate([_thinned(planes.read(z, z + 1), zoom) for z in middles], axis=1)
    grey = np.ascontiguousarray(as_volume(scale.grey(values)))
    grey[~(np.abs(grey) < _LARGEST)] = np.nan
    return grey


def _thinned(plane: np.ndarray, zoom: int) -> np.ndarray:
    middles = [slice(zoom // 2, None, zoom)] * (plane.ndim - 2)
    return plane[(slice(None), slice(None), *middles)].copy()
