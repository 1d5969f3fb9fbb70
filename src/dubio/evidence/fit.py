"""How a mask fits its image: what lies inside each class, and whether its outline follows an edge."""

from collections import defaultdict
from math import asinh, log, sqrt

import numpy as np

from dubio.cases.oriented import Oriented
from dubio.cases.resolved import ResolvedCase
from dubio.evidence.image import Scale
from dubio.evidence.shape import MOST_CLASSES
from dubio.evidence.slabs import Slab, as_volume, face_areas, slabs_of, structure_names
from dubio.jit import frozen, inline, kernel

#: The sums for a class: over its pixels, over pairs of neighbours inside it, and over pairs on its outline.
_SUMS = _SIZE, _TOTAL, _SQUARES, _INNER_PAIRS, _INNER_GAPS, _OUTER_PAIRS, _OUTER_GAPS, _OUTER_STEPS = range(8)
#: Keep logarithms finite: in spreads of the image, and in its mean gaps between neighbours.
_LEAST_SPREAD, _LEAST_GAP = 0.03, 0.1
_LARGEST = 1e6


@inline
def _add_pair(sums: np.ndarray, ours: int, theirs: int, step: float) -> None:
    if ours == theirs:
        sums[ours, _INNER_PAIRS] += 1
        sums[ours, _INNER_GAPS] += abs(step)
        return
    for label, sign in ((ours, 1.0), (theirs, -1.0)):
        sums[label, _OUTER_PAIRS] += 1
        sums[label, _OUTER_GAPS] += abs(step)
        sums[label, _OUTER_STEPS] += sign * step


@kernel
def _add_slab(labels: np.ndarray, grey: np.ndarray, along: np.ndarray, sums: np.ndarray) -> None:
    """`along` says for each axis whether its neighbours count."""
    for z in range(labels.shape[0]):
        for y in range(labels.shape[1]):
            for x in range(labels.shape[2]):
                label, value = labels[z, y, x], grey[z, y, x]
                sums[label, _SIZE] += 1
                sums[label, _TOTAL] += value
                sums[label, _SQUARES] += value * value
                if z and along[0]:
                    _add_pair(sums, label, labels[z - 1, y, x], value - grey[z - 1, y, x])
                if y and along[1]:
                    _add_pair(sums, label, labels[z, y - 1, x], value - grey[z, y - 1, x])
                if x and along[2]:
                    _add_pair(sums, label, labels[z, y, x - 1], value - grey[z, y, x - 1])


def measure(case: ResolvedCase, image: Oriented, zoom: int, scale: Scale) -> dict[str, float]:
    """The features of each class that is present. The image has `zoom` pixels for each of the mask's."""
    along = face_areas(case) > 0.5  # thick slices are too far apart to be neighbours
    sums: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(len(_SUMS)))
    for slab in slabs_of(case):
        labels, numbers = _numbered(slab.classes)
        own = np.zeros((len(labels), len(_SUMS)))
        _add_slab(frozen(numbers), _grey_of(slab, image, zoom, scale), along, own)
        for place in np.flatnonzero(own[:, _SIZE]):
            sums[int(labels[place])] += own[place]
    names = structure_names(case, sorted(sums))
    if len(names) > MOST_CLASSES:
        return {}
    whole = sum(sums.values(), np.zeros(len(_SUMS)))
    pairs = whole[_INNER_PAIRS] + whole[_OUTER_PAIRS] / 2
    usual_gap = (whole[_INNER_GAPS] + whole[_OUTER_GAPS] / 2) / max(pairs, 1) + 1e-3
    values = {"image.classes": float(len(names))}
    for label, name in names.items():
        features = _features(sums[label], usual_gap)
        values |= {f"image.{feature}.{name}": value for feature, value in features.items()}
    return values


def _features(sums: np.ndarray, usual_gap: float) -> dict[str, float]:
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


def _grey_of(slab: Slab, image: Oriented, zoom: int, scale: Scale) -> np.ndarray:
    """The standardised image under a slab. A finer image gives the middle pixel of each block."""
    channels, rest = slice(0, scale.channels), [slice(0, side) for side in image.shape[2:]]
    stop = slab.first + len(slab.classes)
    if zoom == 1:
        values = image.read((channels, slice(slab.first, stop), *rest))
    else:
        kept = (slice(None), slice(None), *[slice(zoom // 2, None, zoom)] * len(rest))
        planes = range(slab.first * zoom + zoom // 2, stop * zoom, zoom)
        values = np.concatenate(
            [image.read((channels, slice(at, at + 1), *rest))[kept].copy() for at in planes], 1
        )
    grey = np.ascontiguousarray(as_volume(scale.grey(values)))
    grey[~(np.abs(grey) < _LARGEST)] = 0
    return grey
