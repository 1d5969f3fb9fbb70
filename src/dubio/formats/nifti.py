"""NIfTI-1 and NIfTI-2, plain or gzipped. nibabel interprets the header, and the values are streamed."""

from contextlib import ExitStack
from pathlib import Path

import nibabel
import numpy as np

from dubio.errors import InputError
from dubio.formats.raw import raw_reader
from dubio.formats.stored import Region, Role, StoredArray
from dubio.formats.streams import Inflated, Plain, Stream, read_bytes

_HEADERS = {
    kind.sizeof_hdr.to_bytes(4, order): kind
    for kind in (nibabel.Nifti1Header, nibabel.Nifti2Header)
    for order in ("little", "big")
}


def open_stored(path: Path, stack: ExitStack, key: str | None, role: Role) -> StoredArray:
    plain = Plain(stack.enter_context(path.open("rb")))
    stream: Stream = Inflated(plain) if read_bytes(plain, 0, 2) == b"\x1f\x8b" else plain
    start = read_bytes(stream, 0, 4)
    if start not in _HEADERS:
        raise InputError("does not begin with a NIfTI header. Copy or export it again.")
    kind = _HEADERS[start]
    header = kind(start + read_bytes(stream, 4, kind.sizeof_hdr - 4), check=False)
    if header["magic"].item() != kind.single_magic:
        raise InputError("is not a single-file NIfTI image. Save it again as .nii or .nii.gz.")
    shape, dtype = tuple(int(length) for length in header.get_data_shape()), header.get_data_dtype()
    offset = header.get_data_offset() or kind.single_vox_offset
    # ITK writes a vector image as (X, Y, Z, 1, C). Other tools put classes or samples on the fourth axis.
    axes = "XYZ?C" if len(shape) == 5 and header["intent_code"] == 1007 else "XYZ".ljust(len(shape), "?")
    axes = axes[: len(shape)]
    spacing = [abs(float(step)) for step in header.get_zooms()[:3]] + [None] * (len(shape) - 3)
    if dtype.names and role == "image":  # RGB or RGBA, interleaved
        planes = raw_reader(stream, offset, (len(dtype.names), *shape), np.dtype(np.uint8), fortran=True)
        return StoredArray(
            shape=(*shape, 3),
            dtype=np.dtype(np.uint8),
            read=lambda region: np.moveaxis(planes((region[-1], *region[:-1])), 0, -1),
            axes=axes + "C",
            spacing=(*spacing, None),
            affine=_affine(header),
        )
    stored = raw_reader(stream, offset, shape, dtype, fortran=True)
    slope, intercept = header.get_slope_inter()
    scaled = slope is not None and (slope, intercept) != (1, 0)

    def rescaled(region: Region) -> np.ndarray:
        values = stored(region).astype(np.float32)
        values *= slope
        values += intercept
        return values

    return StoredArray(
        shape=shape,
        dtype=np.dtype(np.float32) if scaled else dtype,
        read=rescaled if scaled else stored,
        axes=axes,
        spacing=tuple(spacing),
        affine=_affine(header),
    )


def _affine(header: nibabel.Nifti1Header) -> np.ndarray | None:
    if not (header["sform_code"] or header["qform_code"]):
        return None
    pixdim = header["pixdim"]  # mended as nibabel.load does, but without a logged complaint for each file
    pixdim[0] = -1 if pixdim[0] == -1 else 1
    pixdim[1:4] = np.where(pixdim[1:4] == 0, 1, np.abs(pixdim[1:4]))
    return header.get_best_affine()
