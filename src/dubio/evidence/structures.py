"""What the review of each structure needs beyond its shape evidence.

- `sprawl`: the log of the size of the ellipsoid with its moments, over its own size.
- `elongation`: the log of that ellipsoid's longest axis over its shortest.
- `exposure`: the share of its surface that lies against background, the border aside.
- `scatter`: the share of its pixels' variance that lies between its pieces. A small, far island raises it.
- `border`: the share of its pixels whose piece touches the border.
"""

from collections.abc import Mapping
from math import log, pi, prod, sqrt

import numpy as np

from dubio.evidence.class_sums import ClassSums
from dubio.maps.overlap import Overlap
from dubio.table.structures import structure_column

#: The product of an ellipse's or an ellipsoid's standard deviations, over its size. No form has less.
_ROUND = {2: 1 / (4 * pi), 3: 3 / (4 * pi * 5**1.5)}
#: A pixel is a box and no point, which adds a twelfth to the variance along each axis.
_OF_A_PIXEL = np.eye(3) / 12


def of_form(sums: ClassSums, name: str, areas: np.ndarray) -> dict[str, float]:
    """The cells of one class that is present. `areas` is from `face_areas`."""
    axes = slice(None) if areas[1] else slice(None, None, 2)  # an image has no middle axis
    steps = 1 / areas[axes]
    centre = sums.position[axes] / sums.size
    in_pixels = sums.moments[axes, axes] / sums.size - centre[:, None] * centre + _OF_A_PIXEL[axes, axes]
    variances = np.linalg.eigvalsh(in_pixels * steps[:, None] * steps).tolist()
    between_pieces = float((sums.piece_moments[axes] / sums.size - centre**2) @ steps**2)
    volume = sums.size * prod(steps.tolist())
    inside = sums.surface - sums.on_border
    measures = {
        "pixels": int(sums.size),
        "pieces": sums.pieces,
        "border": sums.cut_size / sums.size,
        "exposure": sums.exposed / inside if inside > 1e-6 else 0.0,
        "scatter": max(0.0, between_pieces) / sum(variances) if sums.pieces > 1 else 0.0,
        "sprawl": round(log(sqrt(prod(variances)) / volume / _ROUND[len(steps)]), 6),
        "elongation": round(log(variances[-1] / variances[0]) / 2, 6),
    }
    return {structure_column(measure, name): value for measure, value in measures.items()}


def of_doubt(
    sums: Mapping[int, ClassSums], overlap: Overlap | None, names: Mapping[int, str]
) -> dict[str, float]:
    """The cells from a map, and from probabilities or votes if there are any. Absent classes have `mass`."""
    cells = {
        structure_column("uncertainty", names[label]): own.uncertainty / own.size
        for label, own in sums.items()
        if label in names
    }
    if overlap is None:
        return cells
    columns = (overlap.labels, overlap.mass, overlap.hit, overlap.area)
    for label, mass, hit, area in zip(*(column.tolist() for column in columns), strict=True):
        if label in names:
            cells[structure_column("mass", names[label])] = mass
        if label in names and label in sums and area:
            cells[structure_column("soft_dice_loss", names[label])] = max(0.0, 1 - 2 * hit / (mass + area))
    return cells
