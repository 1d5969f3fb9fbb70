"""A case's raw image, kept at its own resolution and in its own type."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from dubio.cases import memory
from dubio.cases.grids import zoom_of
from dubio.cases.headers import is_blank
from dubio.cases.held_array import HeldArray
from dubio.cases.oriented import Oriented, in_memory
from dubio.cases.placement import patient_directions
from dubio.cases.resolved import ResolvedCase
from dubio.cases.view import is_coloured, shown_grid
from dubio.errors import InputError
from dubio.maps.blocks import everything

#: A larger image goes to scratch files.
HELD_IMAGE_BYTES = 384 * 2**20
MOST_CHANNELS = 64
_BAND_BYTES = 64 * 2**20


@dataclass(frozen=True, kw_only=True)
class HeldImage:
    channels: list[HeldArray]
    #: How many the file has.
    stored_channels: int
    is_coloured: bool
    #: What its own header says, as in `ResolvedCase`.
    spacing: tuple[float, ...] | None
    orientation: str | None


def decoded_image(case: ResolvedCase) -> Oriented | None:
    """The image, decoded once if it fits in memory. It is refused if it does not lie on the case."""
    image = case.image()
    if image is None or not (zoom_of(image, shown_grid(case)) or zoom_of(image, case.shape)):
        return None
    return replace(image, stored=in_memory(image.stored)) if _fits(image) else image


def hold_image(image: Oriented, go_on: Callable[[], None]) -> HeldImage:
    """`go_on` is called between bands, and may raise to end the work."""
    count, shape = min(image.shape[0], MOST_CHANNELS), image.shape[1:]
    if image.stored.dtype.kind not in "biuf":
        raise InputError(f"its values are of type {image.stored.dtype}")
    channels = [HeldArray(shape, in_memory=_fits(image)) for _ in range(count)]
    rows = shape[0] if _fits(image) else _rows_in_a_band(image, count)
    for top in range(0, shape[0], rows):
        go_on()
        band = image.read((slice(0, count), slice(top, min(top + rows, shape[0])), *everything(shape[1:])))
        for channel, values in zip(channels, band, strict=True):
            channel.append(_for_a_browser(values))
    return HeldImage(
        channels=channels,
        stored_channels=image.shape[0],
        is_coloured=is_coloured(image),
        spacing=image.spacing if len(image.spacing or ()) == len(shape) else None,
        orientation=None if is_blank(image.stored) else patient_directions(image),
    )


def _fits(image: Oriented) -> bool:
    size = prod(image.stored.shape) * image.stored.dtype.itemsize
    return size <= HELD_IMAGE_BYTES and not memory.is_giant(image.shape[1:])


def _rows_in_a_band(image: Oriented, channels: int) -> int:
    """A chunk that two bands share is decoded twice."""
    rows = max(1, _BAND_BYTES // (channels * prod(image.shape[2:]) * image.stored.dtype.itemsize))
    chunk = image.chunks[1] if image.chunks else 1
    return max(chunk, rows - rows % chunk) if chunk <= 8 * rows else rows


def _for_a_browser(values: np.ndarray) -> np.ndarray:
    """In one of JavaScript's types of array."""
    if values.dtype == np.float16:
        return values.astype(np.float32)
    if values.dtype == bool:
        return values.view(np.uint8) * np.uint8(255)
    return values.astype(np.float64, copy=False) if values.itemsize > 4 else values
