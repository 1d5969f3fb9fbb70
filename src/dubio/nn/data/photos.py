"""Reads a JPEG as its viewer sees it: upright, and in no more detail than a model needs."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin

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


def read_photo(path: Path, size: tuple[int, ...] | None) -> np.ndarray | None:
    """uint8 (channels, H, W), or None for any file but a sound JPEG, which is left to the general reader.

    A large one is decoded at up to an eighth of its sides, as long as those stay twice `size`.
    """
    try:
        with JpegImagePlugin.JpegImageFile(path) as photo:
            check_block(photo.size, len(photo.getbands()))
            if size is not None:
                photo.draft(None, (2 * max(size),) * 2)
            turn = _TURNS.get(_orientation(photo))
            picture = photo.convert("L" if photo.mode == "L" else "RGB")
    except Exception:  # Pillow raises many kinds
        return None
    upright = picture if turn is None else picture.transpose(turn)
    return np.moveaxis(np.atleast_3d(np.asarray(upright)), 2, 0)


def _orientation(photo: Image.Image) -> int:
    """As in a browser, metadata that cannot be read leave the picture as it is stored."""
    try:
        return int(photo.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:
        return 1
