"""The evidence in a predicted mask: each class's size, form and place.

A class's features are, with natural logarithms:

- `size`, `share`: the log of its share of the grid, and of the foreground.
- `thickness`: the log of volume over surface, in units of the finest voxel step. `compactness` is the same
  with size taken out.
- `pieces`: the entropy of its pieces' sizes, so that a speck hardly counts.
- `place_*`: its centre, from 0 to 1 along each axis. `offset_*` is that less the whole foreground's centre.
"""

from math import log, prod

import numpy as np

from dubio.cases.resolved import ResolvedCase
from dubio.evidence import structures
from dubio.evidence.class_sums import ClassSums, class_sums
from dubio.evidence.slabs import face_areas, slabs_in, slabs_of, structure_names
from dubio.maps.overlap import Overlap

#: A mask with more classes than this numbers its objects, and a column for each would mean nothing.
MOST_CLASSES = 500


def too_many_note() -> str:
    return f"no shape evidence: the mask has more than {MOST_CLASSES} classes"


def measure(case: ResolvedCase, *, with_doubt: bool) -> dict[str, float] | None:
    """The cells of each class, or None if there are too many. `with_doubt` adds those from the map."""
    areas = face_areas(case.shape, case.spacing)
    sums = class_sums(slabs_of(case), case.shape[0], areas, case.background)
    overlap = case.totals().overlap
    names = structure_names(case, _labels(sums, overlap))
    return _cells(sums, names, case.shape, areas, overlap, with_doubt=with_doubt and case.measure is not None)


def measure_mask(
    mask: np.ndarray,
    uncertainty: np.ndarray,
    overlap: Overlap,
    spacing: tuple[float, ...] | None,
    *,
    background: int | None,
    ignore: int | None,
) -> dict[str, float] | None:
    """The same for a mask in memory, given each class's summed `uncertainty`. Classes go by their numbers."""
    areas = face_areas(mask.shape, spacing)
    sums = class_sums(slabs_in(mask), len(mask), areas, background)
    sums = {label: own._replace(uncertainty=float(uncertainty[label])) for label, own in sums.items()}
    names = {label: str(label) for label in _labels(sums, overlap) if label not in (background, ignore)}
    return _cells(sums, names, mask.shape, areas, overlap, with_doubt=True)


def _labels(sums: dict[int, ClassSums], overlap: Overlap | None) -> list[int]:
    """Those that are predicted and, unless they are too many, the model's others."""
    is_known = overlap is not None and len(overlap.labels) <= MOST_CLASSES + 1
    return sorted({*sums, *(overlap.labels.tolist() if overlap and is_known else ())})


def _cells(
    sums: dict[int, ClassSums],
    names: dict[int, str],
    grid: tuple[int, ...],
    areas: np.ndarray,
    overlap: Overlap | None,
    *,
    with_doubt: bool,
) -> dict[str, float] | None:
    present = {label: name for label, name in names.items() if label in sums}
    if len(present) > MOST_CLASSES:
        return None
    cells = _features(sums, present, grid, areas)
    for label, name in present.items():
        cells |= structures.of_form(sums[label], name, areas)
    return cells | (structures.of_doubt(sums, overlap, names) if with_doubt else {})


def _features(
    sums: dict[int, ClassSums], names: dict[int, str], grid: tuple[int, ...], areas: np.ndarray
) -> dict[str, float]:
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
