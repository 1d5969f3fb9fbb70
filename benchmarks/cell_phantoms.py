"""Volumes of round cells with thick slices, and an imitated instance model's output for them.

The model sees a blurred, noisy image, so it doubts dim cells and takes some debris for cells. It also merges
some neighbours and cuts some cells in two, both with full confidence.
"""

from pathlib import Path

import numpy as np
from scipy import ndimage, special

SPACING = (2.0, 1.0, 1.0)
_SHAPE = (24, 96, 96)
_CELLS, _DEBRIS = 70, 8
_MERGED, _CUT = 0.25, 0.05


def write(folder: Path, count: int, seed: int) -> None:
    """Folders of `predictions`, `objects`, `true_objects` and `images`."""
    rng = np.random.default_rng(seed)
    for case in range(count):
        for name, array in _case(rng).items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            np.save(folder / name / f"case{case}.npy", array)


def _case(rng: np.random.Generator) -> dict[str, np.ndarray]:
    places = np.moveaxis(np.indices(_SHAPE), 0, -1) * SPACING
    radius = rng.uniform(5, 7)
    centres = _centres(rng, radius)
    radii = radius * rng.lognormal(0, 0.12, (len(centres), 3))
    radii[-_DEBRIS:] *= 0.6
    distances = np.stack(
        [np.linalg.norm((places - centre) / own, axis=-1) for centre, own in zip(centres, radii, strict=True)]
    )
    nearest, is_inside = distances.argmin(axis=0), distances.min(axis=0) < 1
    brightness = rng.lognormal(0, 0.25, len(centres))
    brightness[-_DEBRIS:] *= 0.7
    image = ndimage.gaussian_filter(is_inside * brightness[nearest], 1 / np.array(SPACING))
    image += rng.normal(0, 0.15, _SHAPE)
    foreground = special.expit(12 * (ndimage.gaussian_filter(image, 1 / np.array(SPACING)) - 0.5))
    objects = _with_faults((nearest + 1) * (foreground > 0.5), places, centres, rng)
    return {
        "predictions": foreground.astype(np.float32),
        "objects": objects.astype(np.uint16),
        "true_objects": ((nearest + 1) * is_inside * (nearest < len(centres) - _DEBRIS)).astype(np.uint16),
        "images": image.astype(np.float32),
    }


def _centres(rng: np.random.Generator, radius: float) -> np.ndarray:
    """Near enough to touch."""
    centres = np.empty((0, 3))
    while len(centres) < _CELLS + _DEBRIS:
        new = rng.uniform(0, np.multiply(_SHAPE, SPACING))
        if (np.linalg.norm(centres - new, axis=1) > 1.6 * radius).all():
            centres = np.vstack([centres, new])
    return centres


def _with_faults(
    objects: np.ndarray, places: np.ndarray, centres: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    free = set(range(1, len(centres) + 1))
    for number, centre in enumerate(centres, start=1):
        own, draw = objects == number, rng.random()
        touching = sorted(free & set(objects[ndimage.binary_dilation(own)].tolist()) - {number})
        if number in free and draw < _CUT:
            objects[own & ((places - centre) @ rng.normal(size=3) > 0)] = number + len(centres)
            free -= {number}
        elif number in free and draw < _CUT + _MERGED and touching:
            objects[objects == touching[0]] = number
            free -= {number, touching[0]}
    return objects
