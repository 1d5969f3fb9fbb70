"""Reads a photo as its viewer sees it: upright, and in no more detail than is needed."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from dubio.formats.limits import check_block

#: What turns a picture upright, by its EXIF orientation. Pillow's own function also rewrites the metadata,
#: and fails where a camera wrote those badly.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
#: The other formats that hold EXIF, by their first bytes.
_OTHERS = {b"\x89P": PngImagePlugin.PngImageFile, b"RI": WebPImagePlugin.WebPImageFile}


def read_photo(path: Path, least_side: int | None) -> np.ndarray | None:
    """uint8 (H, W) or (H, W, 3), or None for any file but a sound JPEG.

    A large one is decoded at up to an eighth of its sides, as long as those stay at least `least_side`.
    """
    try:
        with JpegImagePlugin.JpegImageFile(path) as photo:
            check_block(photo.size, len(photo.getbands()))
            if least_side is not None:
                photo.draft(None, (least_side, least_side))
            turn = _TURNS.get(_orientation(photo))
            picture = photo.convert("L" if photo.mode == "L" else "RGB")
    except Exception:  # Pillow raises many kinds
        return None
    upright = picture if turn is None else picture.transpose(turn)
    return np.array(upright)


def turned_upright(pixels: np.ndarray, path: Path) -> np.ndarray:
    """The stored pixels of a PNG or WebP, (H, W) or (H, W, C), turned by its EXIF. Other files' stay."""
    turn = _TURNS.get(_stored_orientation(path))
    if turn is None:
        return pixels
    # Plane by plane, since Pillow has no colour pictures of 16 bits.
    planes = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    turned = [np.array(Image.fromarray(plane).transpose(turn)) for plane in planes]
    return np.dstack(turned) if pixels.ndim == 3 else turned[0]


def _stored_orientation(path: Path) -> int:
    """Of a PNG or WebP. For any other file it is 1, which is upright."""
    try:
        with path.open("rb") as file:
            decoder = _OTHERS.get(file.read(2))
            if decoder is None:
                return 1
            file.seek(0)
            picture = decoder(file)
            # Pillow would decode a whole PNG to look for EXIF behind its pixels, where it does not belong.
            return _orientation(picture) if "exif" in picture.info else 1
    except Exception:  # Pillow raises many kinds
        return 1


def _orientation(photo: Image.Image) -> int:
    """As in a browser, metadata that cannot be read leave the picture as it is stored."""
    try:
        return int(photo.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:
        return 1
