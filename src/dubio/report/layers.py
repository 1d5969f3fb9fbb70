"""Draws the layers of a plane as small pictures, which the page stacks on each other."""

import base64
import io
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor

from dubio.report.heat import HEAT_COLOURS
from dubio.report.png import png

#: The first three are Okabe and Ito's. The rest were chosen to lie as far as possible from those, from each
#: other and from white, for normal and colour-blind vision, as full and as faded lines on a grey image.
CLASS_COLOURS = (
    *("#56b4e9", "#e69f00", "#009e73", "#bb11aa", "#99ff99", "#ffbbbb"),
    *("#7766ff", "#ee4400", "#eeee00", "#886644", "#ff66aa", "#aaaa66"),
)
#: A picture larger than either of these is stored as JPEG.
LOSSLESS_PIXELS, LOSSLESS_BYTES = 256 * 256, 24_000
FILL_OPACITY = 36
#: Of the other outlines, in a picture that has a chosen class.
FADED_OPACITY = 190
#: The percentage of pixels at each end that may lie outside the grey scale.
CLIPPED = 0.2


class Shown(NamedTuple):
    image: str | None = None
    #: The values drawn as black and white, in words, if they were chosen from the image.
    window: str | None = None
    #: What would bring a dark picture up to full brightness.
    gain: float = 1


def class_colour(label: int, given: Mapping[int, str] | None = None) -> str:
    return (given or {}).get(label) or CLASS_COLOURS[(label - 1) % len(CLASS_COLOURS)]


def image_layer(image: np.ndarray, side: int) -> Shown:
    """Eight-bit images keep their brightness, so that a dim one looks dim. Others are stretched."""
    if image.dtype == np.uint8:
        levels = _shrink(image, side)
        return Shown(_encode(levels), gain=gain_of(levels))
    values = image.astype(np.float64)
    low, high = grey_window(values[np.isfinite(values)])
    levels = eight_bit((values - low) / (high - low))
    return Shown(image_address(levels, side), window=f"{low:.5g} to {high:.5g}")


def image_address(levels: np.ndarray, side: int) -> str:
    """An image of eight bits, as it is."""
    return _encode(_shrink(levels, side))


def gain_of(levels: np.ndarray) -> float:
    brightest = float(np.percentile(levels, 100 - CLIPPED))
    return min(255 / max(brightest, 1), 20)


def grey_window(values: np.ndarray) -> tuple[float, float]:
    if values.size == 0:
        return 0, 1
    low, high = np.percentile(values, (CLIPPED, 100 - CLIPPED))
    if low == high:
        low, high = values.min(), values.max()
    return low, high if high > low else low + max(1, abs(low))


def heat_layer(values: np.ndarray, side: int) -> str:
    levels = _shrink(eight_bit(values), side)
    return _encode(levels, HEAT_COLOURS[: int(levels.max()) + 1])


def outline_layer(
    labels: np.ndarray,
    hidden: list[int],
    side: int,
    *,
    colours: Mapping[int, str] | None = None,
    objects: np.ndarray | None = None,
    chosen: int | None = None,
    width: int | None = None,
) -> str:
    """Each region's inner border and a faint fill, drawn at about `side` pixels so that lines stay thin.

    Numbered `objects` get a border each. The `chosen` class gets a white line around it, and others fade.
    """
    longest = max(labels.shape)
    scale = side // longest if side >= longest else side / longest  # enlarged, all pixels are equally wide
    rows, columns = (samples(length, scale) for length in labels.shape)
    width = width or max(1, round(scale * longest / 220))

    def resized(layer: np.ndarray) -> np.ndarray:
        return layer.take(columns, 1).take(rows, 0)

    # Classes are looked up on whichever grid is smaller.
    smaller = resized(labels) if scale < 1 else labels
    present = np.unique(smaller)
    places = np.searchsorted(present, smaller).astype(np.min_scalar_type(2 * len(present)))
    places = places if scale < 1 else resized(places)
    border = border_of(places, width)
    if objects is not None:
        border |= border_of(resized(objects), width)
    # Each class has two rows in the table, for its fill and its border. The last row is white.
    entries = 2 * places + border
    if chosen is not None and chosen in present:
        own = places == present.tolist().index(chosen)
        entries[border_of(own, width) & ~own] = 2 * len(present)
    table = []
    for label in present.tolist():
        colour = ImageColor.getrgb(class_colour(label, colours))[:3]
        fill, line = FILL_OPACITY, 255 if chosen in (None, label) else FADED_OPACITY
        table += [(0, 0, 0, 0)] * 2 if label in hidden else [(*colour, fill), (*colour, line)]
    return _address(_painted(entries, np.array([*table, (255, 255, 255, 255)], np.uint8)), "png")


def _painted(entries: np.ndarray, table: np.ndarray) -> bytes:
    """A PNG of rows of an RGBA table. It has a palette, which is smaller, if the colours are few."""
    if len(table) <= 256:
        return png(entries, palette=table)
    palette, places = np.unique(table, axis=0, return_inverse=True)
    if len(palette) <= 256:
        return png(places.ravel().astype(np.uint8)[entries], palette=palette)
    return _compress(table[entries], "png")


def border_of(labels: np.ndarray, width: int) -> np.ndarray:
    """The pixels within `width` of another label, along a row or a column."""
    rows, columns = labels.shape
    padded, border = np.pad(labels, width, "edge"), np.zeros(labels.shape, bool)
    for distance in range(1, width + 1):
        for start in (width - distance, width + distance):
            border |= labels != padded[start : start + rows, width:-width]
            border |= labels != padded[width:-width, start : start + columns]
    return border


def samples(length: int, scale: float) -> np.ndarray:
    """For each pixel of a resized axis, the nearest of the original."""
    count = max(1, round(length * scale))
    return ((np.arange(count) + 0.5) * length / count).astype(np.intp)


def eight_bit(shares: np.ndarray) -> np.ndarray:
    """From 0 to 1 as 0 to 255. `fmax` makes 0 of what is no number."""
    return np.rint(255 * np.minimum(np.fmax(shares, 0), 1)).astype(np.uint8)


def _shrink(levels: np.ndarray, side: int) -> np.ndarray:
    if (scale := side / max(levels.shape[:2])) >= 1:
        return levels
    height, width = (max(1, round(length * scale)) for length in levels.shape[:2])
    return np.asarray(Image.fromarray(levels).resize((width, height), Image.Resampling.BOX))


def _encode(levels: np.ndarray, palette: np.ndarray | None = None) -> str:
    """Grey levels, colours, or places in a `palette`."""
    if levels.shape[0] * levels.shape[1] <= LOSSLESS_PIXELS:
        if levels.ndim == 2:
            lossless = png(levels, palette=palette, by_difference=palette is None)
        else:
            lossless = _compress(levels, "png")
        if len(lossless) <= LOSSLESS_BYTES:
            return _address(lossless, "png")
    coloured = levels if palette is None else palette.take(levels, axis=0)
    return _address(_compress(coloured, "jpeg", quality=85), "jpeg")


def _compress(pixels: np.ndarray, kind: str, **settings: int) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **settings)
    return buffer.getvalue()


def _address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
