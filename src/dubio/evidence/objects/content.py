"""What the uncertainty map and the image hold inside each object, and just outside it.

`contrast` is the distance of its mean from the pixels around it, and `edge` the mean step across its outline,
both in the image's standard deviations. The rest are over `contrast`: `variation` is the spread inside it,
and `hollow` and `seam` are how far its centre and its line of contact lean towards the surroundings'
brightness.
"""

from math import exp, isnan

import numpy as np

from dubio.evidence.objects.finding import SIZE, Objects
from dubio.evidence.objects.form import Ellipsoids
from dubio.evidence.slabs import Slab
from dubio.jit import frozen, inline, kernel

#: The sums of the map. A pixel's weight falls with its distance from the centre of the object's ellipsoid.
_DOUBT, _WEIGHTS, _WEIGHTED_DOUBT = range(3)
#: The sums of the image, over the pixels that it has a value for.
_KNOWN, _GREY, _SQUARES, _KNOWN_WEIGHTS, _WEIGHTED_GREY = range(3, 8)
#: Over pairs of neighbours across the outline, and over those of them whose other pixel is another object's.
_PAIRS, _OUTSIDE, _GAPS, _SEAM_PAIRS, _SEAM = range(8, 13)
#: Keeps ratios finite, in spreads of the image.
_LEAST = 0.03


@inline
def _add_pair(sums: np.ndarray, ours: int, theirs: int, here: float, there: float) -> None:
    if ours == theirs or isnan(here - there):
        return
    for own, other, outside in ((ours, theirs, there), (theirs, ours, here)):
        if own > 0:
            sums[own - 1, _PAIRS] += 1
            sums[own - 1, _OUTSIDE] += outside
            sums[own - 1, _GAPS] += abs(here - there)
            if other > 0:
                sums[own - 1, _SEAM_PAIRS] += 1
                sums[own - 1, _SEAM] += (here + there) / 2


@inline
def _weight(centre: np.ndarray, precision: np.ndarray, z: int, y: int, x: int) -> float:
    """exp(−d²), where d is the distance from the centre in the object's own standard deviations."""
    dz, dy, dx = z - centre[0], y - centre[1], x - centre[2]
    squares = precision[0, 0] * dz * dz + precision[1, 1] * dy * dy + precision[2, 2] * dx * dx
    products = precision[0, 1] * dz * dy + precision[0, 2] * dz * dx + precision[1, 2] * dy * dx
    return exp(-squares - 2 * products)


@kernel
def _add_pixels(
    owners: np.ndarray,
    doubt: np.ndarray,
    grey: np.ndarray,
    first: int,
    centres: np.ndarray,
    precisions: np.ndarray,
    sums: np.ndarray,
) -> None:
    for z in range(owners.shape[0]):
        for y in range(owners.shape[1]):
            for x in range(owners.shape[2]):
                own = owners[z, y, x] - 1
                if own < 0:
                    continue
                weight = _weight(centres[own], precisions[own], first + z, y, x)
                sums[own, _DOUBT] += doubt[z, y, x]
                sums[own, _WEIGHTS] += weight
                sums[own, _WEIGHTED_DOUBT] += weight * doubt[z, y, x]
                value = np.float64(grey[z, y, x])
                if not isnan(value):
                    sums[own, _KNOWN] += 1
                    sums[own, _GREY] += value
                    sums[own, _SQUARES] += value * value
                    sums[own, _KNOWN_WEIGHTS] += weight
                    sums[own, _WEIGHTED_GREY] += weight * value


@kernel
def _add_outlines(
    owners: np.ndarray, grey: np.ndarray, counted: int, along: np.ndarray, sums: np.ndarray
) -> None:
    """The first `counted` planes serve only as neighbours. `along` says which axes have neighbours."""
    for z in range(counted, owners.shape[0]):
        for y in range(owners.shape[1]):
            for x in range(owners.shape[2]):
                own, value = owners[z, y, x], grey[z, y, x]
                if z and along[0]:
                    _add_pair(sums, own, owners[z - 1, y, x], value, grey[z - 1, y, x])
                if y and along[1]:
                    _add_pair(sums, own, owners[z, y - 1, x], value, grey[z, y - 1, x])
                if x and along[2]:
                    _add_pair(sums, own, owners[z, y, x - 1], value, grey[z, y, x - 1])


class Contents:
    """Sums the map and the image over each object, from slabs that come in order."""

    def __init__(self, objects: Objects, ellipsoids: Ellipsoids) -> None:
        self._sizes = objects.sums[:, SIZE]
        self._centres = frozen(ellipsoids.centres)
        self._precisions = frozen(np.linalg.inv(ellipsoids.covariances))
        self._along = objects.mask.areas > 0.5  # thick slices are too far apart to be neighbours
        self._sums = np.zeros((len(objects), _SEAM + 1))
        self._last: tuple[np.ndarray, np.ndarray] | None = None

    def add(self, painted: Slab, doubt: np.ndarray, grey: np.ndarray | None) -> None:
        """`doubt` and `grey` are the map and the standardised image under the slab."""
        owners = painted.classes
        shown = np.full(owners.shape, np.nan, np.float32) if grey is None else grey
        arrays = frozen(owners), frozen(np.asarray(doubt, np.float32)), frozen(shown)
        _add_pixels(*arrays, painted.first, self._centres, self._precisions, self._sums)
        if grey is None:
            return
        if self._last is not None:
            owners, grey = np.concatenate([self._last[0], owners]), np.concatenate([self._last[1], grey])
        _add_outlines(frozen(owners), frozen(grey), len(owners) - len(shown), self._along, self._sums)
        self._last = owners[-1:].copy(), grey[-1:].copy()

    def map_scores(self) -> dict[str, np.ndarray]:
        return {
            "uncertainty": self._sums[:, _DOUBT] / self._sizes,
            "core_uncertainty": self._mean(_WEIGHTED_DOUBT, _WEIGHTS),
        }

    def image_scores(self) -> dict[str, np.ndarray]:
        """They are the same for an image and its negative."""
        inside = self._mean(_GREY, _KNOWN)
        spread = np.sqrt(np.maximum(self._mean(_SQUARES, _KNOWN) - inside**2, 0))
        step = inside - self._mean(_OUTSIDE, _PAIRS)
        # In units of the step, so that positive is towards what lies outside.
        outwards = -np.sign(step) / (np.abs(step) + _LEAST)
        return {
            "contrast": np.abs(step),
            "edge": self._mean(_GAPS, _PAIRS),
            "variation": spread / (np.abs(step) + _LEAST),
            "hollow": (self._mean(_WEIGHTED_GREY, _KNOWN_WEIGHTS) - inside) * outwards,
            "seam": (self._mean(_SEAM, _SEAM_PAIRS) - inside) * outwards,
        }

    def _mean(self, total: int, count: int) -> np.ndarray:
        """NaN where nothing was counted."""
        counts = self._sums[:, count]
        return self._sums[:, total] / np.where(counts > 0, counts, np.nan)
