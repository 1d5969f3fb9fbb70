"""A file of a case whose axes and header other arrays can be written in."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dubio.cases.headers import AFFINE_AXES
from dubio.cases.oriented import Oriented
from dubio.formats import format_of, open_array
from dubio.formats.geotiff import map_tags
from dubio.formats.nifti_writer import write_nifti
from dubio.formats.stored import Role, StoredArray
from dubio.formats.tiff_writer import Tag, write_tiff
from dubio.sources.case_files import CaseFiles

_MEDICAL = ("nifti", "nrrd", "metaimage")


@dataclass(frozen=True, kw_only=True)
class Template:
    path: Path
    #: Its affine is that of `shape`, which may be a part of the file's grid, or finer.
    header: StoredArray
    #: The grid, with its axes in the case's order and directions.
    shape: tuple[int, ...]
    #: For each of those, the file's axis, and whether that runs backwards.
    axes: tuple[int | None, ...]
    backwards: tuple[bool, ...]
    #: Along those axes, and the length of its unit.
    spacing: tuple[float, ...] | None
    millimetres: float | None
    #: Whether the file is in a medical format, whose header describes these axes.
    is_medical: bool
    map_tags: list[Tag]

    @property
    def has_header(self) -> bool:
        return self.is_medical or bool(self.map_tags)

    @property
    def suffix(self) -> str:
        return ".nii.gz" if self.is_medical else ".tif"

    def write(self, path: Path, values: np.ndarray, dtype: np.dtype, nodata: float | None) -> None:
        """Write an array of `shape`, with its axes turned back to those of the file."""
        values = np.flip(values, tuple(np.flatnonzero(self.backwards)))
        if self.is_medical:
            write_nifti(path, self._as_xyz(values), dtype, self.header, self.path)
            return
        stored = [axis for axis in self.axes if axis is not None]
        order = np.argsort(stored).tolist() if len(stored) == values.ndim else list(range(values.ndim))
        write_tiff(
            path,
            values.transpose(order),
            dtype,
            map_tags=self.map_tags,
            nodata=nodata,
            spacing=self.spacing and tuple(self.spacing[axis] for axis in order),
            millimetres=self.millimetres,
        )

    def _as_xyz(self, values: np.ndarray) -> np.ndarray:
        """A slice of a volume gets its third axis back."""
        values = values.squeeze(tuple(place for place, axis in enumerate(self.axes) if axis is None))
        letters = [self.header.axes[axis] for axis in self.axes if axis is not None]
        wanted = AFFINE_AXES if "Z" in self.header.axes else "XY"
        absent = [place for place, letter in enumerate(wanted) if letter not in letters]
        return np.expand_dims(values.transpose(np.argsort(letters)), absent)


def template_of(
    path: Path, array: Oriented, role: Role, files: CaseFiles, shape: tuple[int, ...]
) -> Template:
    """For a grid of this `shape` over the field of `array`, which was read from `path`."""
    if files.organs and path in files.predictions:
        path = files.organs[0][0][1]
    stored, axes, sides = array.stored, array.order[-len(shape) :], array.shape[-len(shape) :]
    is_described = all(stored.axes[axis] in AFFINE_AXES for axis in axes if axis is not None)
    steps = np.divide(sides, shape)
    affine = None
    if stored.affine is not None and is_described:
        affine = stored.affine @ _to_layer(path, stored, role, files) @ _to_coarser(stored, axes, steps)
    is_on_a_page = format_of(path) == "tiff" and is_described
    return Template(
        path=path,
        header=replace(stored, affine=affine),
        shape=shape,
        axes=axes,
        backwards=tuple(axis in array.flipped for axis in axes),
        spacing=array.spacing and tuple((steps * array.spacing).tolist()),
        millimetres=stored.millimetres,
        is_medical=format_of(path) in _MEDICAL and is_described,
        map_tags=map_tags(path, affine) if is_on_a_page else [],
    )


def _to_layer(path: Path, stored: StoredArray, role: Role, files: CaseFiles) -> np.ndarray:
    """From a case's voxel indices to the file's, which may stack its cases along an axis in space."""
    mapping = np.eye(4)
    if files.layer:
        with open_array(path, key=stored.key, role=role) as whole:
            for row, letter in enumerate(AFFINE_AXES):
                if stored.length(letter) == 1 < whole.length(letter) == files.layer.cases:
                    mapping[row, 3] = files.layer.place
    return mapping


def _to_coarser(stored: StoredArray, axes: tuple[int | None, ...], steps: np.ndarray) -> np.ndarray:
    """From voxel indices to those of the stored grid, whose outer edges are the same."""
    mapping = np.eye(4)
    for axis, step in zip(axes, steps, strict=True):
        if axis is not None:
            row = AFFINE_AXES.index(stored.axes[axis])
            mapping[row, row], mapping[row, 3] = step, (step - 1) / 2
    return mapping
