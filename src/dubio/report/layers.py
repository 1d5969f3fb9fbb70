"""Draws the layers of a plane as small pictures, which the page stacks on each other."""

import base64
import io
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor

from dubio.report.heat import HEAT_COLOURS
from dubio.report.png import pngs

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
        levels = _shrink(image[None], side)
        return Shown(_encode(levels)[0], gain=gain_of(levels))
    values = image.astype(np.float64)
    low, high = grey_window(values[np.isfinite(values)])
    levels = eight_bit((values - low) / (high - low))
    return Shown(image_addresses(levels[None], side)[0], window=f"{low:.5g} to {high:.5g}")


def image_addresses(stack: np.ndarray, side: int) -> list[str]:
    """Images of eight bits, as they are."""
    return _encode(_shrink(stack, side))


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
    return heat_layers(values[None], side)[0]


def heat_layers(stack: np.ndarray, side: int) -> list[str]:
    return _encode(_shrink(eight_bit(stack), side), HEAT_COLOURS)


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

    # Until the end, each row is there once however often the picture repeats it.
    kept, repeated = np.unique(rows, return_inverse=True)

    def border_in(layer: np.ndarray) -> np.ndarray:
        in_rows = _border_in_columns(layer.T, width).T
        return in_rows[repeated] | _border_in_columns(layer[repeated], width)

    # Classes are looked up on whichever grid is smaller.
    smaller = labels[kept].take(columns, 1) if scale < 1 else labels
    present = np.unique(smaller)
    places = np.searchsorted(present, smaller).astype(np.min_scalar_type(2 * len(present)))
    places = places if scale < 1 else places.take(columns, 1)
    border = border_in(places)
    if objects is not None:
        border |= border_in(objects[kept].take(columns, 1))
    # Each class has two rows in the table, for its fill and its border. The last row is white.
    entries = (2 * places)[repeated] + border.view(np.uint8)
    if chosen is not None and chosen in present:
        own = places == present.tolist().index(chosen)
        entries[border_in(own) & (~own)[repeated]] = 2 * len(present)
    table = []
    for label in present.tolist():
        colour = ImageColor.getrgb(class_colour(label, colours))[:3]
        fill, line = FILL_OPACITY, 255 if chosen in (None, label) else FADED_OPACITY
        table += [(0, 0, 0, 0)] * 2 if label in hidden else [(*colour, fill), (*colour, line)]
    return _address(_painted(entries, np.array([*table, (255, 255, 255, 255)], np.uint8)), "png")


def _painted(entries: np.ndarray, table: np.ndarray) -> bytes:
    """A PNG of rows of an RGBA table. It has a palette, which is smaller, if the colours are few."""
    if len(table) <= 256:
        return pngs(entries[None], palettes=[table])[0]
    palette, places = np.unique(table, axis=0, return_inverse=True)
    if len(palette) <= 256:
        return pngs(places.ravel().astype(np.uint8)[entries[None]], palettes=[palette])[0]
    return _compress(table[entries], "png")


def border_of(labels: np.ndarray, width: int) -> np.ndarray:
    """The pixels within `width` of another label, along a row or a column."""
    return _border_in_columns(labels, width) | _border_in_columns(labels.T, width).T


def _border_in_columns(labels: np.ndarray, width: int) -> np.ndarray:
    border = np.zeros_like(labels, bool)
    for distance in range(1, width + 1):
        differs = labels[distance:] != labels[:-distance]
        border[distance:] |= differs
        border[:-distance] |= differs
    return border


def samples(length: int, scale: float) -> np.ndarray:
    """For each pixel of a resized axis, the nearest of the original."""
    count = max(1, round(length * scale))
    return ((np.arange(count) + 0.5) * length / count).astype(np.intp)


def eight_bit(shares: np.ndarray) -> np.ndarray:
    """From 0 to 1 as 0 to 255. `fmax` makes 0 of what is no number."""
    return np.rint(255 * np.minimum(np.fmax(shares, 0), 1)).astype(np.uint8)


def _shrink(stack: np.ndarray, side: int) -> np.ndarray:
    if (scale := side / max(stack.shape[1:3])) >= 1:
        return stack
    height, width = (max(1, round(length * scale)) for length in stack.shape[1:3])
    shrunk = (Image.fromarray(each).resize((width, height), Image.Resampling.BOX) for each in stack)
    return np.stack([np.asarray(each) for each in shrunk])


def _encode(stack: np.ndarray, palette: np.ndarray | None = None) -> list[str]:
    """Pictures of grey levels, colours, or places in a `palette`."""
    if stack.shape[1] * stack.shape[2] > LOSSLESS_PIXELS:
        return [_lossy(levels, palette) for levels in stack]
    if stack.ndim == 4:
        lossless = [_compress(colours, "png") for colours in stack]
    elif palette is None:
        lossless = pngs(stack)
    else:
        used = [palette[: highest + 1] for highest in stack.max(axis=(1, 2)).tolist()]
        lossless = pngs(stack, palettes=used, by_difference=False)
    return [
        _address(content, "png") if len(content) <= LOSSLESS_BYTES else _lossy(levels, palette)
        for content, levels in zip(lossless, stack, strict=True)
    ]


def _lossy(levels: np.ndarray, palette: np.ndarray | None) -> str:
    coloured = levels if palette is None else palette.take(levels, axis=0)
    return _address(_compress(coloured, "jpeg", quality=85), "jpeg")


def _compress(pixels: np.ndarray, kind: str, **settings: int) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **settings)
    return buffer.getvalue()


def _address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
