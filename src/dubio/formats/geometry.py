"""Axis names and orientation, as several formats state them."""

from collections.abc import Iterable

import numpy as np

_LETTERS = {
    **{letter: letter.upper() for letter in "xyzct"},
    **dict.fromkeys(("channel", "channels", "class", "classes"), "C"),
    **dict.fromkeys(("sample", "samples"), "S"),
    "time": "T",
}

#: Multiplies ITK's world coordinates, which point left, posterior and superior, into RAS.
LPS = (-1.0, -1.0, 1.0)


def axis_letters(names: Iterable[object]) -> str:
    """One letter for each axis' name, and ? for a name that says nothing."""
    return "".join(_LETTERS.get(str(name).lower(), "?") for name in names)


def ras_affine(directions: np.ndarray, origin: np.ndarray, signs: tuple[float, ...]) -> np.ndarray | None:
    """The affine into RAS. Each row of `directions` is a step along a voxel axis, in the file's world."""
    if directions.shape not in ((2, 2), (2, 3), (3, 3)) or not np.isfinite(directions).all():
        return None
    if directions.shape == (2, 3):  # a plane in space
        normal = np.cross(*directions)
        directions = np.vstack([directions, normal / (np.linalg.norm(normal) or 1)])
    size = len(directions)
    affine = np.eye(4)
    affine[:size, :size] = directions.T
    affine[:size, 3] = origin[:size]
    return np.diag([*signs, 1.0]) @ affine
