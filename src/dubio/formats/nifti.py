"""NIfTI-1 and NIfTI-2, plain or gzipped. nibabel interprets the header, and the values are streamed."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np

from dubio.errors import InputError
from dubio.formats.caret import read_legend
from dubio.formats.contiguous import contiguous_array
from dubio.formats.packing import unpacked
from dubio.formats.stored import Role, StoredArray
from dubio.formats.streams import Inflated, Plain, Stream, read_bytes
from dubio.maps.blocks import Region

#: A header begins with its own length, in either byte order.
_HEADERS = {
    kind.sizeof_hdr.to_bytes(4, order): kind
    for kind in (nibabel.Nifti1Header, nibabel.Nifti2Header)
    for order in ("little", "big")
}
_VECTOR_INTENT = 1007
#: By the low three bits of `xyzt_units`. Most writers leave them 0, and most readers then take millimetres.
_MILLIMETRES = {0: 1.0, 1: 1e3, 2: 1.0, 3: 1e-3}


def open_stored(path: Path, stack: ExitStack, key: str | None, role: Role) -> StoredArray:
    stream = _open_stream(path, stack)
    header = _read_header(stream)
    shape, dtype = tuple(int(length) for length in header.get_data_shape()), header.get_data_dtype()
    offset = header.get_data_offset() or header.single_vox_offset
    # ITK writes a vector image as (X, Y, Z, 1, C). Other tools put classes or samples on the fourth axis.
    is_vector = len(shape) == 5 and header["intent_code"] == _VECTOR_INTENT
    axes = "XYZ?C" if is_vector else "XYZ"[: len(shape)].ljust(len(shape), "?")
    spacing = [abs(float(step)) for step in header.get_zooms()[:3]] + [None] * (len(shape) - 3)
    if dtype.names and role == "image":  # RGB or RGBA, interleaved
        planes = contiguous_array(
            stream, offset, (len(dtype.names), *shape), np.dtype(np.uint8), fortran=True
        )

        def colours_last(region: Region) -> np.ndarray:
            return np.moveaxis(planes.read((region[-1], *region[:-1])), 0, -1)

        array = replace(planes, shape=(*shape, 3), read=colours_last)
        axes, spacing = axes + "C", [*spacing, None]
    else:
        array = _scaled(contiguous_array(stream, offset, shape, dtype, fortran=True), header)
    if role != "image":
        array = replace(array, legend=read_legend(stream, header.sizeof_hdr, offset, header.endianness))
    affine = _affine(header)
    return replace(
        array,
        axes=axes,
        spacing=tuple(spacing),
        millimetres=_unit(header, affine),
        affine=affine,
        other_affine=_other_affine(header),
    )


def header_of(path: Path) -> nibabel.Nifti1Header:
    """The file's header, with its steps mended as they are for reading."""
    with ExitStack() as stack:
        header = _read_header(_open_stream(path, stack))
    _affine(header)
    return header


def _open_stream(path: Path, stack: ExitStack) -> Stream:
    plain = Plain(stack.enter_context(path.open("rb")))
    return Inflated(plain) if read_bytes(plain, 0, 2) == b"\x1f\x8b" else plain


def _read_header(stream: Stream) -> nibabel.Nifti1Header:
    start = read_bytes(stream, 0, 4)
    if start not in _HEADERS:
        raise InputError("does not begin with a NIfTI header. Copy or export it again.")
    kind = _HEADERS[start]
    header = kind(start + read_bytes(stream, 4, kind.sizeof_hdr - 4), check=False)
    if header["magic"].item() != kind.single_magic:
        raise InputError("is not a single-file NIfTI image. Save it again as .nii or .nii.gz.")
    return header


def _scaled(array: StoredArray, header: nibabel.Nifti1Header) -> StoredArray:
    slope, intercept = header.get_slope_inter()
    return array if slope is None else unpacked(array, slope, intercept or 0)


def _unit(header: nibabel.Nifti1Header, affine: np.ndarray | None) -> float | None:
    """The millimetres in the unit of the steps, unless the header shows that those are not to be believed."""
    steps = np.abs(np.array(header.get_zooms()[:3], float))
    if sorted(steps) == [1, 1, 999]:  # how nnU-Net's converters store a plain picture
        return None
    if affine is not None and np.isfinite(affine).all():
        # In a tilted scan the slices' distance is less than the step from one to the next.
        edges = affine[:3, : len(steps)]
        distances = np.abs(np.linalg.qr(edges)[1].diagonal())
        if not any(
            np.allclose(steps, each, rtol=0.01, atol=0) for each in (np.linalg.norm(edges, axis=0), distances)
        ):
            return None
    return _MILLIMETRES.get(int(header["xyzt_units"]) & 7)


def _affine(header: nibabel.Nifti1Header) -> np.ndarray | None:
    if not (header["sform_code"] or header["qform_code"]):
        return None
    pixdim = header["pixdim"]  # mended as nibabel.load does, but without a logged complaint for each file
    pixdim[0] = -1 if pixdim[0] == -1 else 1
    pixdim[1:4] = np.where(pixdim[1:4] == 0, 1, np.abs(pixdim[1:4]))
    return header.get_best_affine()


def _other_affine(header: nibabel.Nifti1Header) -> np.ndarray | None:
    """The qform, if there is an sform too and they differ by more than a quaternion's rounding."""
    if not (header["sform_code"] and header["qform_code"]):
        return None
    try:
        qform, sform = header.get_qform(), header.get_sform()
    except ValueError:  # its quaternion is no rotation, so no tool can go by it
        return None
    if not np.isfinite([qform, sform]).all():
        return None
    steps = np.linalg.norm(qform[:3, :3], axis=0)
    allowed = [*(0.005 * steps), 0.1 * steps.min()]
    return None if (np.abs(qform - sform)[:3] <= allowed).all() else qform
