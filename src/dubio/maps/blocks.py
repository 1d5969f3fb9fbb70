"""Cuts a grid into pieces that fit in memory."""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import TypeVar

from dubio.maps.axes import runs_x_first

Region = tuple[slice, ...]
_Side = TypeVar("_Side")

#: All samples and classes of one block, as float32.
BLOCK_BYTES = 64 * 2**20


def pixels_in_block(values_a_pixel: int) -> int:
    return max(1, BLOCK_BYTES // (4 * values_a_pixel))


def everything(shape: tuple[int, ...]) -> Region:
    """The region that covers a whole array."""
    return tuple(slice(0, length) for length in shape)


def extent(region: Region) -> tuple[int, ...]:
    """The shape of a region."""
    return tuple(piece.stop - piece.start for piece in region)


def inside(piece: Region, region: Region) -> Region:
    """Where `piece` lies in an array that holds only `region`."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(piece, region, strict=True))


def moved(piece: Region, region: Region) -> Region:
    """The reverse of `inside`: where a `piece` of an array that holds only `region` lies in the whole."""
    return tuple(slice(a.start + b.start, a.stop + b.start) for a, b in zip(piece, region, strict=True))


def common(first: Region, second: Region) -> Region:
    """Where both lie. It has a side of 0 or less if they do not meet."""
    pairs = zip(first, second, strict=True)
    return tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)


def with_side(sides: tuple[_Side, ...], axis: int, side: _Side) -> tuple[_Side, ...]:
    """A shape or a region with another side along one axis."""
    return (*sides[:axis], side, *sides[axis + 1 :])


def blocks(region: Region, pixels: int, chunks: tuple[int, ...] | None = None) -> Iterator[Region]:
    """Cover `region` with blocks of at most so many pixels, cutting early axes first and between chunks."""
    sides = list(extent(region))
    if prod(sides) <= pixels:
        yield region
        return
    for grain in (chunks, (1,) * len(sides)):
        for axis, step in enumerate(grain or ()):
            if prod(sides) > pixels:
                room = pixels // (prod(sides) // sides[axis])
                sides[axis] = min(sides[axis], max(step, room - room % step))
    yield from product(
        *(
            [slice(start, min(start + side, piece.stop)) for start in range(piece.start, piece.stop, side)]
            for piece, side in zip(region, sides, strict=True)
        )
    )


def blocks_as_stored(
    shape: tuple[int, ...], axes: str, chunks: tuple[int, ...] | None, pixels: int = 2**24
) -> Iterator[Region]:
    """Cover a file's array with blocks, in the order in which the file holds them."""
    if runs_x_first(axes):
        return (region[::-1] for region in blocks(everything(shape[::-1]), pixels, chunks and chunks[::-1]))
    return blocks(everything(shape), pixels, chunks)
