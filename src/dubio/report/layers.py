"""Draws the layers of a plane as small pictures, which the page stacks on each other."""

import base64
import io
from dataclasses import dataclass
from functools import cache

import matplotlib
import numpy as np
from PIL import Image, ImageColor
from scipy import ndimage

#: Colours that stay apart under colour blindness (Okabe and Ito's, then Paul Tol's), bright on grey images.
CLASS_COLOURS = (
    *("#56b4e9", "#e69f00", "#009e73", "#f0e442", "#cc79a7", "#d55e00"),
    *("#0072b2", "#bbcc33", "#ffaabb", "#99ddff", "#aa4499", "#dddddd"),
)
#: A picture that takes more bytes than this without loss is stored as JPEG.
LOSSLESS_BYTES = 24_000
FILL_OPACITY = 36


@dataclass(frozen=True)
class Window:
    """The values drawn as black and white, and the gain that would bring a dark picture up to white."""

    low: float
    high: float
    gain: float


def class_colour(label: int) -> str:
    return CLASS_COLOURS[(label - 1) % len(CLASS_COLOURS)]


@cache
def heat_colours() -> np.ndarray:
    """256 RGB rows, for uncertainty from 0 to 1. Lightness rises steadily, so hue is not needed."""
    return matplotlib.colormaps["magma"](np.arange(256), bytes=True)[:, :3]


def choose_window(image: np.ndarray) -> Window:
    """Eight-bit images keep their brightness, so that a dim one looks dim. Others are stretched."""
    finite = image[np.isfinite(image)].astype(np.float64)
    if finite.size == 0:
        return Window(0, 1, 1)
    low, high = map(float, np.percentile(finite, (0.2, 99.8)))
    if image.dtype == np.uint8:
        return Window(0, 255, min(255 / max(high, 1), 20))
    if low == high:
        low, high = float(finite.min()), float(finite.max())
    return Window(low, high if high > low else low + max(1, abs(low)), 1)


def image_layer(image: np.ndarray, window: Window, side: int) -> str:
    scaled = (image.astype(np.float64) - window.low) / (window.high - window.low)
    return _encode(_shrink(_eight_bit(scaled), side))


def heat_layer(values: np.ndarray, side: int) -> str:
    picture = _shrink(_eight_bit(values), side)
    picture.putpalette(heat_colours().tobytes())
    return _encode(picture)


def outline_layer(labels: np.ndarray, hidden: list[int], side: int) -> str:
    """Each region's inner border and a faint fill, drawn at about `side` pixels so that lines stay thin."""
    longest = max(labels.shape)
    scale = side // longest or side / longest
    rows, columns = (_samples(length, scale) for length in labels.shape)
    sampled = labels[np.ix_(rows, columns)].astype(np.int64)
    reach = 1 + 2 * max(1, round(scale * longest / 220))
    border = ndimage.maximum_filter(sampled, reach) != ndimage.minimum_filter(sampled, reach)
    count = len(CLASS_COLOURS)
    shades = 1 + (sampled - 1) % count + count * border
    shades[np.isin(sampled, hidden)] = 0
    picture = Image.fromarray(shades.astype(np.uint8))
    picture.putpalette(
        [0, 0, 0] + 2 * [part for colour in CLASS_COLOURS for part in ImageColor.getrgb(colour)]
    )
    picture.info["transparency"] = bytes([0] + count * [FILL_OPACITY] + count * [255])
    return _address(_compress(picture, "png"), "png")


def _samples(length: int, scale: float) -> np.ndarray:
    count = max(1, round(length * scale))
    return ((np.arange(count) + 0.5) * length / count).astype(np.intp)


def _eight_bit(values: np.ndarray) -> Image.Image:
    return Image.fromarray(np.round(255 * np.nan_to_num(values).clip(0, 1)).astype(np.uint8))


def _shrink(picture: Image.Image, side: int) -> Image.Image:
    scale = min(1, side / max(picture.size))
    width, height = (max(1, round(length * scale)) for length in picture.size)
    return picture.resize((width, height), Image.Resampling.BOX)


def _encode(picture: Image.Image) -> str:
    lossless = _compress(picture, "png")
    if len(lossless) > LOSSLESS_BYTES:
        lossy = _compress(picture.convert("RGB") if picture.mode == "P" else picture, "jpeg", quality=85)
        if len(lossy) < len(lossless):
            return _address(lossy, "jpeg")
    return _address(lossless, "png")


def _compress(picture: Image.Image, kind: str, **settings: int) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, kind, **settings)
    return buffer.getvalue()


def _address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
