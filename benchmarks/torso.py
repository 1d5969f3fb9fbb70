"""A phantom of many organs: ellipsoids in a box, whose sizes, forms and places vary between patients."""

from dataclasses import dataclass
from itertools import product

import numpy as np

#: Millimetres along z, y and x. The patient's left is towards higher x.
SPACING = (3.0, 2.0, 2.0)
#: Each organ has a cell of so many voxels, and there are four cells from right to left.
_CELL, _COLUMNS = np.array([8, 12, 12]), 4
_NAMED = ("adrenal gland", "kidney", "lung", "hip", "femur", "psoas", "scapula")


#: For each organ, a box around it and a value for each voxel there.
Boxes = list[tuple[tuple[slice, ...], np.ndarray]]


@dataclass(frozen=True)
class Patient:
    image: np.ndarray
    truth: np.ndarray
    logits: Boxes

    def mask(self) -> np.ndarray:
        return _labels(self.logits, np.array(self.truth.shape))

    def probabilities(self) -> np.ndarray:
        """Shaped (classes, z, y, x)."""
        odds = np.zeros((len(self.logits) + 1, *self.truth.shape), np.float32)
        odds[0] = 1
        for own, (box, logits) in zip(odds[1:], self.logits, strict=True):
            own[box] = np.exp(logits)
        return odds / odds.sum(axis=0)


@dataclass(frozen=True)
class Torso:
    """One anatomy. Labels 1 and 2 are a right and a left organ, and so are 3 and 4, and so on."""

    organs: int = 14

    @property
    def names(self) -> dict[int, str]:
        pairs = [*_NAMED, *(f"rib {number}" for number in range(1, self.organs))]
        return {n + 1: f"{('right', 'left')[n % 2]} {pairs[n // 2]}" for n in range(self.organs)}

    def patient(self, rng: np.random.Generator) -> Patient:
        centres, radii, grid = self._layout()
        scale = rng.normal(1, 0.04)
        centres = (centres - grid / 2) * scale + grid / 2 + rng.normal(0, 1, 3)
        centres = centres + rng.normal(0, 0.05, centres.shape) * _CELL
        radii = radii * scale * rng.lognormal(0, 0.05, (len(radii), 1)) * rng.lognormal(0, 0.05, radii.shape)
        truth = _labels(_depths(centres, radii, grid), grid)
        greys = np.append(0, np.repeat(np.random.default_rng(1).uniform(0.3, 1, self.organs), 2))
        # The model errs most where it is least sure.
        doubt = rng.lognormal(0, 0.3, (len(radii), 1))
        seen = _depths(centres + doubt * rng.normal(0, 0.25, centres.shape), radii, grid)
        logits = [(box, depth * 12 / unsure) for (box, depth), unsure in zip(seen, doubt, strict=True)]
        return Patient(np.float32(greys[truth] + rng.normal(0, 0.15, truth.shape)), truth, logits)

    def _layout(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The usual centres and radii, and the grid."""
        rows = 2 if self.organs <= 40 else 4
        levels = -(-self.organs // (rows * _COLUMNS))
        cells = np.array(list(product(range(levels), range(rows), (1, 2, 0, 3))))[: self.organs]
        radii = np.repeat(np.random.default_rng(0).uniform(0.25, 0.5, (self.organs, 3)), 2, axis=0)
        return (cells + 1.25) * _CELL, radii[: self.organs] * _CELL, (cells.max(axis=0) + 2.5) * _CELL


def _depths(centres: np.ndarray, radii: np.ndarray, grid: np.ndarray) -> Boxes:
    """1 at an organ's centre, and 0 on its surface."""
    depths = []
    for centre, radius in zip(centres, radii, strict=True):
        ends = np.clip([centre - 2 * radius, centre + 2 * radius + 1], 0, grid).astype(int)
        box = tuple(slice(first, stop) for first, stop in ends.T)
        squares = [
            ((axis - at) / by) ** 2 for axis, at, by in zip(np.ogrid[box], centre, radius, strict=True)
        ]
        depths.append((box, 1 - np.sqrt(sum(squares))))
    return depths


def _labels(depths: Boxes, grid: np.ndarray) -> np.ndarray:
    labels, deepest = np.zeros(grid.astype(int), np.uint8), np.zeros(grid.astype(int))
    for label, (box, depth) in enumerate(depths, 1):
        labels[box][depth > deepest[box]] = label
        deepest[box] = np.maximum(depth, deepest[box])
    return labels
