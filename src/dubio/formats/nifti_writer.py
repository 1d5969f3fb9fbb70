"""Writes an array as NIfTI, where another medical file's header puts its voxels."""

from pathlib import Path

import nibabel
import numpy as np

from dubio.formats import format_of
from dubio.formats.nifti import header_of
from dubio.formats.stored import StoredArray

#: The fields of a header that place its voxels.
_GEOMETRY = (
    *("qform_code", "quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
    *("sform_code", "srow_x", "srow_y", "srow_z"),
)
_LONGEST_IN_VERSION_1 = 2**15 - 1


def write_nifti(path: Path, values: np.ndarray, dtype: np.dtype, like: StoredArray, source: Path) -> None:
    """`values` are (X, Y) or (X, Y, Z), on the grid of `like`, which was read from `source`.

    Viewers disagree on whether the qform or the sform counts, so a NIfTI source's are both kept as they are.
    """
    kind = nibabel.Nifti1Image if max(values.shape) <= _LONGEST_IN_VERSION_1 else nibabel.Nifti2Image
    header = kind.header_class()
    header.set_data_shape(values.shape)
    header.set_data_dtype(dtype)
    if format_of(source) == "nifti":
        _copy_geometry(header, header_of(source), like.affine)
    else:
        _state_geometry(header, like)
    image = kind(values, None, header)
    image.header.set_slope_inter(1, 0)  # or nibabel would stretch the values over the type's range
    image.to_filename(path)


def is_sheared(affine: np.ndarray) -> bool:
    """Whether its axes are not at right angles, as in a tilted scan. A qform cannot hold that."""
    directions = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    return not np.allclose(directions.T @ directions, np.eye(3), atol=1e-4)


def _copy_geometry(
    header: nibabel.Nifti1Header, source: nibabel.Nifti1Header, affine: np.ndarray | None
) -> None:
    """`affine` differs from the source's own for a part of its grid, or for a finer one."""
    for field in _GEOMETRY:
        header[field] = source[field]
    header["pixdim"][:4] = source["pixdim"][:4]
    header["xyzt_units"] = source["xyzt_units"] & 7
    if affine is None or np.array_equal(affine, source.get_best_affine()):
        return
    to_source = np.linalg.solve(source.get_best_affine(), affine)
    header["pixdim"][1:4] = source["pixdim"][1:4] * np.linalg.norm(to_source[:3, :3], axis=0)
    if source["qform_code"]:
        header.set_qform(source.get_qform() @ to_source, int(source["qform_code"]))
    if source["sform_code"]:
        header.set_sform(source.get_sform() @ to_source, int(source["sform_code"]))


def _state_geometry(header: nibabel.Nifti1Header, like: StoredArray) -> None:
    # ITK converts a NIfTI's unit and takes a NRRD's numbers as they are, so any other unit would part them.
    header.set_xyzt_units("mm" if like.millimetres == 1 else "unknown")
    if like.affine is None:
        steps = dict(zip(like.axes, like.spacing, strict=True))
        header["pixdim"][1:4] = [steps.get(letter) or 1 for letter in "XYZ"]
        return
    header["pixdim"][1:4] = np.linalg.norm(like.affine[:3, :3], axis=0)
    header.set_sform(like.affine, "scanner")
    if not is_sheared(like.affine):
        header.set_qform(like.affine, "scanner")
