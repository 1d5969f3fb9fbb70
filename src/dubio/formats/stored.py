"""What every format's reader hands back."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

import numpy as np

from dubio.formats.legends import Legend
from dubio.maps.blocks import Region, everything

Role = Literal["prediction", "mask", "image"]


class World(Enum):
    """What an affine leads into."""

    #: Right, anterior and superior.
    PATIENT = auto()
    #: A microscope's stage, or any space whose axes have no names.
    UNNAMED = auto()
    #: East and north.
    MAP = auto()


@dataclass(frozen=True, kw_only=True)
class StoredArray:
    """An array in a file, of which only the header has been read.

    Axes are in the order in which the format's usual Python reader gives them (NIfTI: X, Y, Z, ...).
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    #: Takes one unit-step slice for each axis and returns those values in native byte order.
    read: Callable[[Region], np.ndarray]
    #: One letter for each axis, from the file's own metadata: S, C, Z, Y, X, T (time), or ? if unsaid.
    axes: str
    #: The step along each axis, None where the file does not say; one unit for all spatial axes.
    spacing: tuple[float | None, ...]
    #: The length of that unit. None where it is unknown, or the steps are no real lengths.
    millimetres: float | None = None
    #: Whether a step is only the format's default, so that one stated elsewhere is better.
    has_default_step: bool = False
    #: The shape of the blocks that are decoded together; None if any region costs only its own size.
    chunks: tuple[int, ...] | None = None
    #: From (X, Y, Z) voxel indices to the voxel's centre in `world`, where the file has an orientation.
    affine: np.ndarray | None = None
    world: World = World.PATIENT
    #: A map's coordinate system, such as "EPSG:32633", if it has a code.
    map_system: str | None = None
    #: NIfTI's qform, where it differs from the sform in `affine`. Tools disagree on which of them counts.
    other_affine: np.ndarray | None = None
    #: The array's name, in a container.
    key: str | None = None
    #: What the header calls its labels.
    legend: Legend | None = None
    #: What `read` gives for a pixel with no data, if the file says. It may be NaN.
    nodata: float | None = None
    #: What `read` makes of a stored value, one for each band, if the file has a slope or an intercept.
    unpack: Callable[[float], np.ndarray] | None = None
    #: Whether it was opened as a mask, though its format has a place for labels and this is the image.
    is_declared_image: bool = False

    def length(self, letter: str) -> int:
        """The length of the axis that the file calls so, or 1 if there is none."""
        return self.shape[self.axes.index(letter)] if letter in self.axes else 1

    def whole(self) -> np.ndarray:
        return self.read(everything(self.shape))


def unnamed_array(
    shape: tuple[int, ...], dtype: np.dtype, read: Callable[[Region], np.ndarray]
) -> StoredArray:
    """An array of whose axes nothing is known."""
    return StoredArray(
        shape=shape, dtype=dtype, read=read, axes="?" * len(shape), spacing=(None,) * len(shape)
    )
