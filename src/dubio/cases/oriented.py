"""A stored array seen in dubio's axis order: (Z,) Y, X, without spatial axes of length 1."""

from dataclasses import dataclass, field, replace

import numpy as np

from dubio.errors import InputError
from dubio.formats.stored import StoredArray
from dubio.maps.axes import SPARE, SPATIAL, name_spatial
from dubio.maps.blocks import Region, everything

#: The spatial axes in the order wanted, each with whether it runs backwards.
Frame = tuple[tuple[str, bool], ...]
UPRIGHT: Frame = tuple((letter, False) for letter in SPATIAL)


@dataclass(frozen=True)
class Oriented:
    """Two are equal if they read the stored axes in the same order and directions."""

    stored: StoredArray = field(compare=False)
    #: The stored axis behind each axis; None adds one of length 1. Other stored axes are read at 0.
    order: tuple[int | None, ...]
    flipped: frozenset[int]
    #: What each stored axis is called, and how those were arranged.
    letters: str = field(compare=False)
    frame: Frame = field(compare=False)
    shape: tuple[int, ...] = field(compare=False)

    @property
    def chunks(self) -> tuple[int, ...] | None:
        chunks = self.stored.chunks
        return chunks and tuple(1 if axis is None else chunks[axis] for axis in self.order)

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """Along the spatial axes, if the file gives all of them."""
        steps = [self.stored.spacing[a] for a in self.order if a is not None and self.letters[a] in SPATIAL]
        known = tuple(float(step) for step in steps if step and 0 < step < np.inf)
        return known if len(known) == len(steps) > 1 else None

    def read(self, region: Region) -> np.ndarray:
        wanted = [slice(0, 1)] * len(self.stored.shape)
        for axis, piece in zip(self.order, region, strict=True):
            if axis is not None:
                end = self.stored.shape[axis]
                wanted[axis] = slice(end - piece.stop, end - piece.start) if axis in self.flipped else piece
        values = self.stored.read(tuple(wanted))
        if self.flipped:
            values = np.flip(values, tuple(self.flipped))
        used = [axis for axis in self.order if axis is not None]
        values = values.transpose(used + [axis for axis in range(values.ndim) if axis not in used])
        return values.reshape([piece.stop - piece.start for piece in region])

    def whole(self) -> np.ndarray:
        return self.read(everything(self.shape))


def orient(stored: StoredArray, letters: str, frame: Frame = UPRIGHT, *, lead: str = "") -> Oriented:
    """View `stored` with the axes in `lead` first, present or not, and then at least two spatial ones."""
    at = {letter: axis for axis, letter in enumerate(letters) if stored.shape[axis] > 1}
    spatial = [at[letter] for letter, _ in frame if letter in at]
    order = (*(at.get(letter) for letter in lead), *[None] * (2 - len(spatial)), *spatial)
    flipped = frozenset(at[letter] for letter, backwards in frame if backwards and letter in at)
    shape = tuple(1 if axis is None else stored.shape[axis] for axis in order)
    return Oriented(stored, order, flipped, letters, frame, shape)


def letters_of(stored: StoredArray, channel: int | None) -> str:
    """Letters for a mask or an image whose axes are all spatial, apart from `channel`."""
    spatial = [axis for axis in range(len(stored.shape)) if axis != channel]
    if sum(stored.shape[axis] > 1 for axis in spatial) > len(SPATIAL):
        raise InputError(f"shape {stored.shape} has more than three spatial axes. Save one case to a file.")
    names = name_spatial(stored.axes, stored.shape, spatial) | ({} if channel is None else {channel: "C"})
    return "".join(names.get(axis, SPARE) for axis in range(len(stored.shape)))


def in_memory(stored: StoredArray) -> StoredArray:
    """The same array, decoded once."""
    return replace(stored, read=stored.whole().__getitem__, chunks=None)
