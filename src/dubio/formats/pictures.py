"""PNG, and JPEG and BMP, which are decoded whole."""

import functools
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import BmpImagePlugin, Image, JpegImagePlugin, PngImagePlugin

from dubio.errors import InputError
from dubio.formats.colours import grey_levels, without_colour
from dubio.formats.limits import check_block
from dubio.formats.stored import Role, StoredArray
from dubio.formats.streams import DEFLATE_RATIO, cut_short

# Image.open would apply Pillow's own, lower size limit, which can only be lifted for the whole process.
_DECODERS: dict[bytes, Any] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
}


def open_stored(path: Path, stack: ExitStack, key: str | None, role: Role) -> StoredArray:
    file = stack.enter_context(path.open("rb"))
    start = file.read(26)
    if start[:2] not in _DECODERS:
        raise InputError("is not a PNG, JPEG or BMP picture, whatever its name says. Export it again.")
    file.seek(0)
    picture = _DECODERS[start[:2]](file)
    if picture.format == "JPEG" and role != "image":
        raise InputError(f"is a JPEG, whose lossy compression alters a {role}. Export it as PNG or TIFF.")
    png = picture.format == "PNG"
    depth = start[24] if png else 8
    shape: tuple[int, ...] = (picture.height, picture.width)
    dtype = np.dtype(np.uint16 if depth == 16 else np.uint8)
    bands = len(picture.getbands())
    check_block(shape, dtype.itemsize * bands)
    if png and (size := picture.height * picture.width * depth // 8) > path.stat().st_size * DEFLATE_RATIO:
        raise cut_short(size)
    if png and picture.n_frames > 1:
        raise InputError("is an animated PNG. Save a stack as TIFF.")

    @functools.cache
    def values() -> np.ndarray:
        if depth == 16 and bands > 1:
            # Pillow would keep only the high bytes. Here a transparent colour adds a channel.
            return _channels(imagecodecs.png_decode(path.read_bytes())[..., :bands], role)
        if png:
            file.seek(0)
            PngImagePlugin.PngImageFile(file).verify()  # decoding alone passes over the checksums
        with closing(picture):  # frees Pillow's own copy of the pixels
            return _decode(picture, depth, role).astype(dtype, copy=False)

    if bands > 1 or (picture.mode == "P" and role == "image"):
        shape = values().shape  # only the values say whether the channels differ
    return StoredArray(
        shape=shape,
        dtype=dtype,
        read=lambda region: values()[region].copy(),
        axes="YXC"[: len(shape)],
        spacing=(None,) * len(shape),
        chunks=shape,
    )


def _decode(picture: Image.Image, depth: int, role: Role) -> np.ndarray:
    if picture.mode == "CMYK":
        picture = picture.convert("RGB")
    values = np.asarray(picture)
    if picture.mode == "P":
        if role == "mask":
            return values
        palette = np.zeros((256, 3), np.uint8)
        colours = np.reshape(picture.getpalette() or [], (-1, 3))
        palette[: len(colours)] = colours
        return palette[values] if role == "image" else grey_levels(values, palette)
    if picture.mode == "1":
        return np.where(values, np.uint8(1 if role == "mask" else 255), np.uint8(0))
    if depth < 8 and role == "mask":
        return values // (255 // (2**depth - 1))  # Pillow stretches 2 and 4 bits to 0-255
    return values if values.ndim == 2 else _channels(values, role)


def _channels(values: np.ndarray, role: Role) -> np.ndarray:
    """Drop alpha, unless it varies in a prediction: some exporters keep a class there."""
    if values.shape[-1] in (2, 4):
        opaque = values[..., -1].min() == np.iinfo(values.dtype).max
        if opaque or role != "prediction":
            values = values[..., :-1]
    if values.shape[-1] == 1:
        return values[..., 0]
    return values if role == "image" else without_colour(values, role)
