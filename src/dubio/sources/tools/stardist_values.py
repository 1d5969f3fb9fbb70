"""Tells StarDist's files by their values, where their names do not."""

from math import prod
from pathlib import Path

import numpy as np

from dubio.errors import InputError
from dubio.formats import open_array
from dubio.formats.stored import Role
from dubio.maps.probe import full_scale

#: Larger files are not looked at.
_MOST_PIXELS = 2**26
#: The objects that are measured.
_MOST_OBJECTS = 200
_LEAST_PIXELS = 30


def _grid(path: Path, role: Role, key: str | None = None, sides: int = 3) -> np.ndarray | None:
    """The file's values, if it can be read and has at most so many axes."""
    try:
        with open_array(path, key=key, role=role) as stored:
            if prod(stored.shape) > _MOST_PIXELS or not 2 <= sum(side > 1 for side in stored.shape) <= sides:
                return None
            return stored.whole().squeeze()
    except InputError:
        return None  # scoring reports it


def holds_objects(path: Path) -> bool:
    """Whether it holds flat regions of whole numbers on a background of 0."""
    labels = _grid(path, "mask")
    if labels is None or labels.min() != 0 or not np.array_equal(labels, np.floor(labels)):
        return False
    inside = labels[..., 1:] != 0
    return bool(inside.any() and (labels[..., 1:] == labels[..., :-1])[inside].mean() > 0.5)


def is_distance_to_edge(prob: Path, mask: Path, key: str | None) -> bool:
    """Whether the values rise from each object's edge to its centre in step with the distance."""
    values = _grid(prob, "prediction", key, count_axes(mask))
    if values is None or (labels := _grid(mask, "mask")) is None or labels.ndim != values.ndim:
        return False
    if labels.dtype.kind not in "iu" or not 0 <= labels.min() < labels.max() < 2**24:
        return False
    # On a grid of 2, StarDist predicts for every other pixel.
    steps = [np.arange(side) * full // side for side, full in zip(values.shape, labels.shape, strict=True)]
    labels = labels[np.ix_(*steps)]
    values = values / np.float32(full_scale(values.dtype))
    inside = values[labels != 0]
    if inside.size < _LEAST_PIXELS or not np.isfinite(inside).all() or (inside > 0.5).mean() > 0.7:
        return False
    seen, distances = _beside_distances(values, labels)
    if min(seen.std(), distances.std()) < 0.05 or np.abs(seen - distances).mean() > 0.15:
        return False
    return bool(np.corrcoef(seen, distances)[0, 1] > 0.85)


def count_axes(path: Path) -> int:
    """Those longer than 1, or 0 if the file cannot be read."""
    try:
        with open_array(path, role="image") as stored:
            return sum(side > 1 for side in stored.shape)
    except InputError:
        return 0


def _beside_distances(values: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values in the first objects, and each of those pixels' distance to the edge over the greatest."""
    from scipy.ndimage import distance_transform_edt, find_objects

    boxes = [(label, box) for label, box in enumerate(find_objects(labels), 1) if box]
    seen, distances = [], []
    for label, box in boxes[:_MOST_OBJECTS]:
        inside = labels[box] == label
        framed = np.pad(inside, 1)
        distance = distance_transform_edt(framed)[framed]
        seen.append(values[box][inside])
        distances.append(distance / distance.max())
    return np.concatenate(seen), np.concatenate(distances)
