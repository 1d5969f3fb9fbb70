"""A case's predicted classes in slabs, for evidence that must not hold a whole giant."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from dubio.cases.resolved import ResolvedCase

_PIXELS = 2**20
#: Fewer planes than this would leave too few neighbours across them.
_FEWEST_PLANES = 2


class Slab(NamedTuple):
    """Whole slices of a volume. An image counts as a volume whose slices are its rows, each one row high."""

    first: int
    classes: np.ndarray
    #: The uncertainty map of the same pixels, if there is one.
    values: np.ndarray | None = None


def slabs_of(case: ResolvedCase) -> Iterator[Slab]:
    for band in case.bands():
        assert band.classes is not None
        yield from slabs_in(band.classes, band.region[0].start, band.values if case.measure else None)


def slabs_in(classes: np.ndarray, first: int = 0, values: np.ndarray | None = None) -> Iterator[Slab]:
    planes = max(_FEWEST_PLANES, _PIXELS // prod(classes.shape[1:]))
    for start in range(0, len(classes), planes):
        part = slice(start, start + planes)
        yield Slab(
            first + start, as_volume(classes[part]), None if values is None else as_volume(values[part])
        )


def as_volume(array: np.ndarray) -> np.ndarray:
    return array if array.ndim == 3 else array[:, None]


def face_areas(grid: tuple[int, ...], spacing: tuple[float, ...] | None) -> np.ndarray:
    """The area of a voxel's face across each axis of a slab, where the largest is 1."""
    steps = spacing or [1.0] * len(grid)
    areas = [min(steps) / step for step in steps]
    return np.array(areas if len(areas) == 3 else [areas[0], 0.0, areas[1]])


def structure_names(case: ResolvedCase, labels: list[int]) -> dict[int, str]:
    """How columns name each of these classes. Background and the ignored label have no name."""
    names = dict(case.convention.class_names) if case.convention.named_classes else {}
    return {
        label: names.get(label, str(label)) for label in labels if label not in (case.background, case.ignore)
    }
