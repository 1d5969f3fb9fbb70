"""An object's form, held against the ellipse or ellipsoid that has the same centre and second moments."""

from dataclasses import dataclass
from math import pi

import numpy as np

from dubio.evidence.objects.finding import (
    EXPOSED,
    ON_BORDER,
    PAIRS_OF_AXES,
    POSITION,
    PRODUCTS,
    SIZE,
    SURFACE,
    Objects,
)

#: By the number of dimensions, the volume of a ball of radius 1.
_BALL = {1: 2.0, 2: pi, 3: 4 * pi / 3}


@dataclass(frozen=True)
class Ellipsoids:
    """In pixels, along the three axes of a slab. An image's middle axis is one pixel long."""

    centres: np.ndarray
    covariances: np.ndarray


def ellipsoids_of(objects: Objects) -> Ellipsoids:
    sizes = objects.sums[:, SIZE]
    centres = objects.sums[:, POSITION] / sizes[:, None]
    covariances = np.empty((len(objects), 3, 3))
    for (one, other), products in zip(PAIRS_OF_AXES, objects.sums[:, PRODUCTS].T, strict=True):
        covariances[:, one, other] = products / sizes - centres[:, one] * centres[:, other]
        covariances[:, other, one] = covariances[:, one, other]
    return Ellipsoids(centres, covariances)


def form_scores(objects: Objects, ellipsoids: Ellipsoids, axes: list[int]) -> dict[str, np.ndarray]:
    """`axes` are those of a slab that the case has."""
    sums, areas = objects.sums, objects.mask.areas[axes]
    covariances = ellipsoids.covariances[:, axes][:, :, axes]
    dimensions = len(axes)
    # Faces of pixels lie across the axes, so a convex body's surface is twice its shadow along each.
    smooth_surface = np.zeros(len(objects))
    for axis, area in enumerate(areas):
        across = np.delete(np.delete(covariances, axis, axis=1), axis, axis=2)
        smooth_surface += 2 * area * _volume(across, dimensions)
    variances = np.linalg.eigvalsh(covariances / np.outer(areas, areas))  # a step is 1 / area long
    touching = np.maximum(sums[:, SURFACE] - sums[:, EXPOSED] - sums[:, ON_BORDER], 0)
    return {
        "fill": sums[:, SIZE] / _volume(covariances, dimensions),
        "elongation": np.sqrt(variances[:, -1] / variances[:, 0]),
        "roughness": sums[:, SURFACE] / smooth_surface,
        "detached": 1 - objects.largest_piece / sums[:, SIZE],
        "contact": np.round(touching / sums[:, SURFACE], 9),
        "border": sums[:, ON_BORDER] / sums[:, SURFACE],
    }


def _volume(covariances: np.ndarray, dimensions: int) -> np.ndarray:
    """Of a solid ellipsoid in so many dimensions, or of its shadow if `covariances` lacks an axis."""
    kept = covariances.shape[1]
    squared_radius = dimensions + 2  # in standard deviations
    return _BALL[kept] * squared_radius ** (kept / 2) * np.sqrt(np.linalg.det(covariances))
