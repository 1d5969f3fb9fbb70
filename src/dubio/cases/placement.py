"""The ways in which a mask or an image can lie on a prediction's grid. A matching shape proves nothing."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from dubio.cases.headers import AFFINE_AXES, turns
from dubio.cases.oriented import UPRIGHT, Frame, Oriented, letters_of, orient
from dubio.formats.stored import StoredArray, World
from dubio.maps.axes import SPATIAL, runs_x_first

#: Where each axis of a volume in RAS leads, in the order Z, Y, X: forwards, and backwards.
_SIDES = ("SI", "AP", "RL")
#: The `patient_directions` of such a volume.
RAS = "SAR"


def names_its_axes(stored: StoredArray) -> bool:
    """Whether the file itself says which axes are rows and columns."""
    return "Y" in stored.axes and "X" in stored.axes


def long_sides(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The lengths above 1."""
    return tuple(length for length in shape if length > 1)


def placements(
    stored: StoredArray,
    beside: Oriented,
    *,
    named: bool,
    reoriented: bool | None = False,
    is_checked: bool = False,
) -> list[Oriented]:
    """`stored` as (C, *spatial) in each way that it may correspond to `beside`, the likeliest first.

    `named` is whether the letters of `beside` are known rather than taken from their positions. `reoriented`
    is whether `beside` was turned to RAS without saying so, None if it may have been. `is_checked` is
    whether the argmax will choose, so that both of a header's transforms can be tried.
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
            frames = _aligned_frames(stored, _as_its_file_says(beside, stored))[: None if is_checked else 1]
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
    return _frame_by(stored.affine) if stored.world is World.PATIENT else None


def _frame_by(affine: np.ndarray | None) -> Frame | None:
    if affine is None or not np.isfinite(affine).all():
        return None
    return _frame_of(tuple(affine[:3, :3].ravel().round(6).tolist()))


@lru_cache(maxsize=256)
def _frame_of(directions: tuple[float, ...]) -> Frame | None:
    from nibabel.orientations import io_orientation

    affine = np.eye(4)
    affine[:3, :3] = np.reshape(directions, (3, 3))
    leads = io_orientation(affine)
    if np.isnan(leads).any():
        return None
    return tuple((AFFINE_AXES[axis], bool(leads[axis, 1] < 0)) for axis in np.argsort(-leads[:, 0]))


def patient_directions(array: Oriented) -> str | None:
    """For each axis of a volume, the side of the patient towards which its index grows, if the file says."""
    frame = _ras_frame(array.stored)
    spatial = [axis for axis in array.order if axis is not None and array.letters[axis] in SPATIAL]
    # The affine goes by the file's own letters, whatever the user has called its axes.
    own = [array.stored.axes[axis] for axis in spatial]
    if frame is None or sorted(own) != sorted(AFFINE_AXES):
        return None
    if _frame_by(array.stored.other_affine) not in (None, frame):  # it names both left and right
        return None
    sides = {
        letter: pair[::-1] if backwards else pair
        for (letter, backwards), pair in zip(frame, _SIDES, strict=True)
    }
    return "".join(sides[letter][axis in array.flipped] for axis, letter in zip(spatial, own, strict=True))


def aligned_frame(stored: StoredArray, beside: Oriented) -> Frame:
    """The frame of `beside`, corrected where the two headers put the same voxels in another order."""
    return _aligned_frames(stored, beside)[0]


def _aligned_frames(stored: StoredArray, beside: Oriented) -> list[Frame]:
    """One for each of the header's transforms that covers the same box as that of `beside`."""
    frames = []
    for turn in turns(stored, beside.stored):
        frame = []
        for letter, backwards in beside.frame:
            row = turn[AFFINE_AXES.index(letter)]
            frame.append((AFFINE_AXES[int(np.abs(row).argmax())], backwards != bool(row.sum() < 0)))
        frames.append(tuple(frame))
    return frames or [beside.frame]
