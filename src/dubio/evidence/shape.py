"""The evidence in a predicted mask: each class's size, form and place. See docs/evidence.md."""

from collections.abc import Collection
from math import log, prod

import numpy as np

from dubio.cases.resolved import ResolvedCase
from dubio.evidence.class_sums import ClassSums, class_sums
from dubio.evidence.slabs import face_areas, slabs_in, slabs_of, structure_names

#: A mask with more classes than this numbers its objects, and a column for each would mean nothing.
MOST_CLASSES = 500


def too_many_note() -> str:
    return f"no shape evidence: the mask has more than {MOST_CLASSES} classes"


def measure(case: ResolvedCase) -> dict[str, float] | None:
    """The features of each class that is present, or None if there are too many."""
    areas = face_areas(case.shape, case.spacing)
    sums = class_sums(slabs_of(case), case.shape[0], areas, case.background)
    return _features(sums, structure_names(case, list(sums)), case.shape, areas)


def measure_mask(
    mask: np.ndarray, spacing: tuple[float, ...] | None, left_out: Collection[int | None]
) -> dict[str, float] | None:
    """The same for a mask in memory, whose classes are named by their numbers."""
    areas = face_areas(mask.shape, spacing)
    sums = class_sums(slabs_in(mask), len(mask), areas, next(iter(left_out)))
    return _features(sums, {label: str(label) for label in sums if label not in left_out}, mask.shape, areas)


def _features(
    sums: dict[int, ClassSums], names: dict[int, str], grid: tuple[int, ...], areas: np.ndarray
) -> dict[str, float] | None:
    if len(names) > MOST_CLASSES:
        return None
    values = {"shape.classes": float(len(names))}
    foreground = sum(sums[label].size for label in names)
    dimensions = len(grid)
    axes = {"z": 0, "y": 1, "x": 2} if dimensions == 3 else {"y": 0, "x": 2}
    lengths = np.array(grid if dimensions == 3 else (grid[0], 1, grid[1]))
    middle = sum(sums[label].position for label in names) / max(foreground, 1) / lengths
    # A voxel's volume and its largest face are both this, in units of the finest step.
    voxel = 1 / prod(areas[axis] for axis in axes.values())
    for label, name in names.items():
        own = sums[label]
        place = own.position / own.size / lengths
        volume, surface = own.size * voxel, own.surface * voxel
        features = {
            "present": 1.0,
            "size": log(own.size / prod(grid)),
            "thickness": log(volume / surface),
            "compactness": log(volume ** (1 - 1 / dimensions) / surface),
            "pieces": max(0.0, round(log(own.size) - own.concentration / own.size, 9)),
        }
        features |= {f"place_{letter}": place[axis] for letter, axis in axes.items()}
        if len(names) > 1:
            features["share"] = log(own.size / foreground)
            features |= {f"offset_{letter}": place[axis] - middle[axis] for letter, axis in axes.items()}
        values |= {f"shape.{feature}.{name}": value for feature, value in features.items()}
    return values
