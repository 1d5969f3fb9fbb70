"""PNG, JPEG, WebP and BMP, which are decoded whole."""

import functools
import re
import struct
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import BmpImagePlugin, Image, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from dubio.errors import InputError
from dubio.formats.limits import check_block
from dubio.formats.stored import Role, StoredArray
from dubio.formats.streams import DEFLATE_RATIO, cut_short
from dubio.messages import FOR_PHOTOS, option

# Image.open would apply Pillow's own, lower size limit, which can only be lifted for the whole process.
_DECODERS: dict[bytes, Any] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
    b"RI": WebPImagePlugin.WebPImageFile,
}
_LOSSY = {"JPEG": "a JPEG, which is lossy", "WEBP": "a WebP picture, which is usually lossy"}
#: The start of a PNG of 8 or 16 bits of grey, not interlaced, with nothing between its header and its pixels.
#: Its sides are below libpng's limit.
_BARE_GREY_PNG = re.compile(rb"\x89PNG\r\n\x1a\n\0\0\0\rIHDR(\0\0..){2}[\x08\x10]\0\0\0\0.{8}IDAT", re.DOTALL)


def open_stored(path: Path, stack: ExitStack, key: str | None, role: Role) -> StoredArray:
    file = stack.enter_context(path.open("rb"))
    start = file.read(41)
    if _BARE_GREY_PNG.fullmatch(start):
        return _bare_grey_png(path, file, start)
    if start[:2] not in _DECODERS:
        raise InputError("is not a PNG, JPEG, WebP or BMP picture, whatever its name says. Export it again.")
    file.seek(0)
    picture = _DECODERS[start[:2]](file)
    if picture.format in _LOSSY and role != "image":
        advice = f" {FOR_PHOTOS}" if role == "prediction" else ""
        raise InputError(f"is {_LOSSY[picture.format]}. Export a {role} as PNG or TIFF.{advice}")
    png = picture.format == "PNG"
    depth = start[24] if png else 8  # bits in each channel
    shape: tuple[int, ...] = (picture.height, picture.width)
    dtype = np.dtype(np.uint16 if depth == 16 else np.uint8)
    bands = len(picture.getbands())
    check_block(shape, dtype.itemsize * bands)
    if png:
        _check_length(path, shape, depth)
    if png and picture.n_frames > 1:
        raise InputError("is an animated PNG. Save a stack as TIFF.")

    @functools.cache
    def values() -> np.ndarray:
        if depth == 16 and bands > 1:
            # Pillow would keep only the high bytes. Here a transparent colour adds a channel.
            return _meant_channels(_by_libpng(file)[..., :bands], role)
        if png:
            file.seek(0)
            PngImagePlugin.PngImageFile(file).verify()  # decoding alone passes over the checksums
        with closing(picture):  # frees Pillow's own copy of the pixels
            return _decode(picture, depth, role).astype(dtype, copy=False)

    if bands > 1 or (picture.mode == "P" and role == "image"):
        shape = values().shape  # only the values say whether the channels differ
    return _stored(shape, dtype, values)


def _bare_grey_png(path: Path, file: BinaryIO, start: bytes) -> StoredArray:
    """Most maps and masks are such. libpng checks and decodes a small one in half of Pillow's time."""
    width, height, depth = struct.unpack_from(">IIB", start, 16)
    shape, dtype = (height, width), np.dtype(np.uint16 if depth == 16 else np.uint8)
    check_block(shape, dtype.itemsize)
    _check_length(path, shape, depth)

    @functools.cache
    def values() -> np.ndarray:
        return _by_libpng(file)

    return _stored(shape, dtype, values)


def _by_libpng(file: BinaryIO) -> np.ndarray:
    file.seek(0)
    packed = file.read()
    if packed.rfind(b"IEND") < 0:  # imagecodecs would decode on, from whatever its buffers hold
        raise InputError("is cut short: it lacks the end of a PNG. Copy or export it again.")
    return imagecodecs.png_decode(packed)


def _check_length(png: Path, shape: tuple[int, ...], depth: int) -> None:
    if (size := shape[0] * shape[1] * depth // 8) > png.stat().st_size * DEFLATE_RATIO:
        raise cut_short(size)


def _stored(shape: tuple[int, ...], dtype: np.dtype, values: Callable[[], np.ndarray]) -> StoredArray:
    return StoredArray(
        shape=shape,
        dtype=dtype,
        read=lambda region: values()[region].copy(),
        axes="YXC"[: len(shape)],
        spacing=(None,) * len(shape),
        chunks=shape,
    )


def _decode(picture: Image.Image, depth: int, role: Role) -> np.ndarray:
    """The values that the picture stands for in this role."""
    if picture.mode == "CMYK":
        picture = picture.convert("RGB")
    values = np.asarray(picture)
    if picture.mode == "P":
        return values if role == "mask" else _through_palette(values, picture, role)
    if picture.mode == "1":
        return np.where(values, np.uint8(1 if role == "mask" else 255), np.uint8(0))
    if depth < 8 and role == "mask":
        return values // (255 // (2**depth - 1))  # Pillow stretches 2 and 4 bits to 0-255
    return values if values.ndim == 2 else _meant_channels(values, role)


def _through_palette(indices: np.ndarray, picture: Image.Image, role: Role) -> np.ndarray:
    """An image's colours, or the values of a prediction that a PNG optimiser gave a palette of greys."""
    palette = np.zeros((256, 3), np.uint8)
    colours = np.reshape(picture.getpalette() or [], (-1, 3))
    palette[: len(colours)] = colours
    if role == "image":
        return palette[indices]
    is_coloured = (palette != palette[:, :1]).any(axis=1)
    if is_coloured[indices].any():
        beside = ("Export probabilities, and give masks with ", option("labels"))
        advice = (*beside, ". For masks alone pass ", option("kind", "masks"), ".")
        raise InputError(
            "is a colour palette image: a mask or a picture of a map, not a prediction. ", *advice
        )
    return palette[:, 0][indices]


def _meant_channels(values: np.ndarray, role: Role) -> np.ndarray:
    """Without alpha, and with one channel for grey. A prediction's other colours are its classes."""
    if values.shape[-1] in (2, 4):
        opaque = values[..., -1].min() == np.iinfo(values.dtype).max
        if opaque or role != "prediction":  # some exporters keep a class in alpha
            values = values[..., :-1]
    if values.shape[-1] == 1:
        return values[..., 0]
    if role != "image" and values.shape[-1] == 3 and (values == values[..., :1]).all():
        return values[..., 0]
    if role == "mask":
        raise InputError(
            "is a colour picture, and colours do not say which class is which. Give ",
            option("names"),
            " a table of label, name and colour, or save the mask as a grey or palette image.",
        )
    return values
