"""Cuts the window that a request asks for out of a held case, as bytes."""

import re
from math import prod

import numpy as np

from dubio.cases.held import HeldCase
from dubio.cases.held_array import HeldArray
from dubio.errors import InputError
from dubio.maps.blocks import Region

MOST_PIXELS = 2**22
_RANGE = re.compile(r"([0-9]{1,9}):([0-9]{1,9}):([1-9][0-9]{0,8})")
#: A browser's array must begin at a multiple of its values' size.
_ALIGNMENT = 8


def window_of(case: HeldCase, box: str, channels: str) -> bytes:
    """The image's `channels`, such as "0,1,2", and then each layer, in C order and little-endian.

    `box` has start:stop:step for each axis of the finest grid, with commas between.
    """
    region = _region(box, case.finest)
    parts = []
    for array in (*_channels(case, channels), *case.layers.values()):
        values = _resampled(array, region, case.finest)
        content = values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
        parts += [content, bytes(-len(content) % _ALIGNMENT)]
    return b"".join(parts)


def _region(box: str, shape: tuple[int, ...]) -> Region:
    found = [_RANGE.fullmatch(part) for part in box.split(",")]
    ranges = [range(*map(int, match.groups())) for match in found if match]
    is_whole = len(ranges) == len(found) == len(shape)
    if not is_whole or not all(
        each.start < each.stop <= side for each, side in zip(ranges, shape, strict=True)
    ):
        raise InputError(f"The box needs start:stop:step for each axis, within the shape {shape}.")
    if prod(map(len, ranges)) > MOST_PIXELS:
        raise InputError(f"The box has more than {MOST_PIXELS:,} pixels. Take longer steps.")
    return tuple(slice(each.start, each.stop, each.step) for each in ranges)


def _channels(case: HeldCase, asked: str) -> list[HeldArray]:
    held = {str(number): each for number, each in enumerate(case.image.channels if case.image else ())}
    numbers = asked.split(",") if asked else []
    if len(numbers) > 3 or not set(numbers) <= set(held):
        raise InputError(f"Ask for at most three of the image's {len(held)} channels, counted from 0.")
    return [held[number] for number in numbers]


def _resampled(array: HeldArray, region: Region, finest: tuple[int, ...]) -> np.ndarray:
    """A coarser layer covers the same field, edge to edge."""
    if array.shape == finest:
        return array.read(region)
    sides = zip(region, array.shape, finest, strict=True)
    return array.take([(2 * np.arange(full)[piece] + 1) * side // (2 * full) for piece, side, full in sides])
