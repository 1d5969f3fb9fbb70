"""Reads a JPEG as its viewer sees it: upright, and in no more detail than is needed."""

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


def _orientation(photo: Image.Image) -> int:
    """As in a browser, metadata that cannot be read leave the picture as it is stored."""
    try:
        return int(photo.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:
        return 1
