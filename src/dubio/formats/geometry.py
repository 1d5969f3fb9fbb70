"""Axis names, units and orientation, as several formats state them."""

from collections.abc import Iterable

import numpy as np

_LETTERS = {
    **{letter: letter.upper() for letter in "xyzct"},
    **dict.fromkeys(("channel", "channels", "class", "classes"), "C"),
    **dict.fromkeys(("sample", "samples"), "S"),
    "time": "T",
}
_MICROMETRES = {
    **dict.fromkeys(("Å", "angstrom"), 1e-4),
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    **dict.fromkeys(("mm", "millimeter"), 1e3),
    **dict.fromkeys(("cm", "centimeter"), 1e4),
    **dict.fromkeys(("m", "meter"), 1e6),
}

#: Multiplies ITK's world coordinates, which point left, posterior and superior, into RAS.
LPS = (-1.0, -1.0, 1.0)


def axis_letters(names: Iterable[object]) -> str:
    """One letter for each axis' name, and ? for a name that says nothing."""
    return "".join(_LETTERS.get(str(name).lower(), "?") for name in names)


def micrometres(step: float | str | None, unit: str | None) -> float | None:
    """A step in micrometres. An unknown unit is taken for that: it is OME's default, with many spellings."""
    return None if step is None else float(step) * _MICROMETRES.get(unit or "", 1.0)


def ras_affine(directions: np.ndarray, origin: np.ndarray, signs: tuple[float, ...]) -> np.ndarray | None:
    """The affine into RAS. Each row of `directions` is a step along a voxel axis, in the file's world."""
    size = len(directions)
    if size not in (2, 3) or directions.shape != (size, size) or not np.isfinite(directions).all():
        return None
    affine = np.eye(4)
    affine[:size, :size] = directions.T
    affine[:size, 3] = origin[:size]
    return np.diag([*signs, 1.0]) @ affine
