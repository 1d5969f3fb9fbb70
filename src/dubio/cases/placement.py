"""The ways in which a mask or an image can lie on a prediction's grid. A matching shape proves nothing."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from dubio.cases.oriented import UPRIGHT, Frame, Oriented, letters_of, orient
from dubio.formats.stored import StoredArray
from dubio.maps.axes import SPATIAL, runs_x_first

#: The order of an affine's columns.
AFFINE_AXES = "XYZ"
#: Where each axis of a volume in RAS leads, in the order Z, Y, X: forwards, and backwards.
_SIDES = ("SI", "AP", "RL")


def names_its_axes(stored: StoredArray) -> bool:
    """Whether the file itself says which axes are rows and columns."""
    return "Y" in stored.axes and "X" in stored.axes


def long_sides(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The lengths above 1."""
    return tuple(length for length in shape if length > 1)


def placements(
    stored: StoredArray, beside: Oriented, *, named: bool, reoriented: bool | None = False
) -> list[Oriented]:
    """`stored` as (C, *spatial) in each way that it may correspond to `beside`, the likeliest first.

    `named` is whether the letters of `beside` are known rather than taken from their positions. `reoriented`
    is whether `beside` was turned to RAS without saying so, None if it may have been.
    """
    theirs = [
        letter for axis, letter in enumerate(beside.letters) if axis in beside.order and letter in SPATIAL
    ]
    ras = None if reoriented is False else _ras_frame(stored)
    ways = []
    for channel in channel_axes(stored, len(theirs)):
        letters = letters_of(stored, channel)
        ours = [letter for letter in letters if letter in SPATIAL]
        if not names_its_axes(stored):
            in_step = letters.translate(dict(zip(map(ord, ours), theirs, strict=False)))
            options = [(in_step, beside.frame) if len(ours) == len(theirs) else (letters, UPRIGHT)]
            if names_its_axes(beside.stored):
                options.append((letters, UPRIGHT))
        elif named:
            frames = [aligned_frame(stored, _as_its_file_says(beside, stored))]
            if ras:
                frames = [ras] if reoriented else [*frames, ras]
            options = [(letters, frame) for frame in frames]
        else:
            frames = [UPRIGHT, tuple((letter, False) for letter in ours)]
            if ras:
                frames.append(ras)
            options = [(letters, frame) for frame in frames]
        ways += [orient(stored, letters, frame, lead="C") for letters, frame in options]
    return list(dict.fromkeys(ways))


def _as_its_file_says(beside: Oriented, other: StoredArray) -> Oriented:
    """`beside` in its file's own letters. Two NIfTI files correspond even if the user renamed one's axes."""
    own = beside.stored.axes
    if not names_its_axes(beside.stored) or runs_x_first(own) != runs_x_first(other.axes):
        return beside
    renamed = {new: old for new, old in zip(beside.letters, own, strict=True) if new in SPATIAL}
    if set(renamed) != set(renamed.values()):
        return beside
    return replace(beside, frame=tuple((renamed.get(letter, letter), flip) for letter, flip in beside.frame))


def channel_axes(stored: StoredArray, dimensions: int) -> list[int | None]:
    """Which axis may hold colours or one-hot classes. TIFF writers take three slices for colours."""
    long = [axis for axis, length in enumerate(stored.shape) if length > 1]
    if len(long) <= dimensions:
        return [None]
    named = [axis for axis in long if stored.axes[axis] == "C"]
    return [*named] if named else [*dict.fromkeys((long[-1], long[0]))]


def _ras_frame(stored: StoredArray) -> Frame | None:
    """How the file's axes lie once it is turned to RAS; None if it has no usable orientation."""
    if stored.affine is None or not np.isfinite(stored.affine).all():
        return None
    return _frame_of(tuple(stored.affine[:3, :3].ravel().round(6).tolist()))


@lru_cache(maxsize=256)
def _frame_of(directions: tuple[float, ...]) -> Frame | None:
    from nibabel.orientations import io_orientation

    affine = np.eye(4)
    affine[:3, :3] = np.reshape(directions, (3, 3))
    turns = io_orientation(affine)
    if np.isnan(turns).any():
        return None
    return tuple((AFFINE_AXES[axis], bool(turns[axis, 1] < 0)) for axis in np.argsort(-turns[:, 0]))


def patient_directions(array: Oriented) -> str | None:
    """For each axis of a volume, the side of the patient towards which its index grows, if the file says."""
    frame = _ras_frame(array.stored)
    spatial = [axis for axis in array.order if axis is not None and array.letters[axis] in SPATIAL]
    # The affine goes by the file's own letters, whatever the user has called its axes.
    own = [array.stored.axes[axis] for axis in spatial]
    if frame is None or sorted(own) != sorted(AFFINE_AXES):
        return None
    sides = {
        letter: pair[::-1] if backwards else pair
        for (letter, backwards), pair in zip(frame, _SIDES, strict=True)
    }
    return "".join(sides[letter][axis in array.flipped] for axis, letter in zip(spatial, own, strict=True))


def _index_map(stored: StoredArray, other: StoredArray) -> np.ndarray | None:
    """From the voxel indices of `stored` to those of `other`; None if they are the same or unknown."""
    if stored.affine is None or other.affine is None or np.array_equal(stored.affine, other.affine):
        return None
    if not np.isfinite([stored.affine, other.affine]).all() or abs(np.linalg.det(other.affine)) < 1e-30:
        return None
    return np.linalg.solve(other.affine, stored.affine)


def aligned_frame(stored: StoredArray, beside: Oriented) -> Frame:
    """The frame of `beside`, corrected where the two headers put the same voxels in another order.

    Many scripts save masks with an identity affine, so a header counts only if both cover the same box.
    """
    mapping = _index_map(stored, beside.stored)
    if mapping is None:
        return beside.frame
    turn = np.round(mapping[:3, :3])
    is_turn = np.abs(mapping[:3, :3] - turn).max() < 0.01 and np.array_equal(turn @ turn.T, np.eye(3))
    last = np.array([stored.shape[stored.axes.index(a)] - 1 if a in stored.axes else 0 for a in AFFINE_AXES])
    if not is_turn or np.abs(mapping[:3, 3] - (turn < 0) @ last).max() > 0.5:
        return beside.frame
    frame = []
    for letter, backwards in beside.frame:
        row = turn[AFFINE_AXES.index(letter)]
        frame.append((AFFINE_AXES[int(np.abs(row).argmax())], backwards != bool(row.sum() < 0)))
    return tuple(frame)


def headers_disagree(placed: Oriented, beside: Oriented) -> bool:
    """Whether two files that are compared voxel by voxel claim to point in different directions."""
    mapping = _index_map(placed.stored, beside.stored)
    if mapping is None or placed.frame != beside.frame:
        return False
    return bool((mapping[:3, :3].argmax(axis=1) != np.arange(3)).any() or (mapping.diagonal() <= 0).any())
