"""A case's predictions as one array of (samples, channels, *grid), read a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from dubio.cases.members import Member
from dubio.cases.memory import may_hold
from dubio.maps.axes import runs_x_first
from dubio.maps.blocks import Region, blocks, everything, extent, pixels_in_block
from dubio.maps.layout import Layout


@dataclass(frozen=True)
class Predictions:
    members: tuple[Member, ...]
    #: The grid, which is a whole multiple of the stored one for logits that are upsampled.
    shape: tuple[int, ...]

    @property
    def first(self) -> Member:
        return self.members[0]

    @property
    def layout(self) -> Layout:
        return self.first.layout

    @property
    def samples(self) -> int:
        return sum(member.array.shape[0] for member in self.members)

    @property
    def channels(self) -> int:
        return self.first.array.shape[1]

    @property
    def classes(self) -> int | None:
        """Including the background that sigmoids leave out; None for a finished map and for masks."""
        if self.layout.kind in ("uncertainty", "masks"):
            return None
        return self.channels + 1 if self.layout.independent or self.channels == 1 else self.channels

    @property
    def upsampled(self) -> bool:
        return self.shape != self.first.array.shape[2:]

    def can_reach(self, shape: tuple[int, ...]) -> bool:
        """Whether these are logits that a whole factor brings to `shape`."""
        if self.layout.kind != "logits" or len(shape) != len(self.shape) or self.upsampled:
            return False
        factors = [full / side for full, side in zip(shape, self.shape, strict=True)]
        return all(factor.is_integer() for factor in factors) and len(set(factors) - {1.0}) == 1

    def blocks(self, band: Region) -> Iterator[Region]:
        """Pieces of `band` that fit in memory, in the order in which the file holds them."""
        array = self.first.array
        copies = 4 if self.upsampled else 1  # interpolating takes working arrays
        pixels = pixels_in_block(copies * self.samples * self.channels)
        chunks = array.chunks[2:] if array.chunks and not self.upsampled else None
        if runs_x_first(array.letters) and not runs_x_first(array.stored.axes):  # X varies slowest
            return (region[::-1] for region in blocks(band[::-1], pixels, chunks and chunks[::-1]))
        return blocks(band, pixels, chunks)

    def make_room(self) -> None:
        """Let go of large decoded arrays once the map is made, since scoring needs memory of its own."""
        held = [member.decoded for member in self.members]
        if not may_hold(sum(each.values.nbytes for each in held if each.values is not None)):
            for each in held:
                each.values = None

    def are_scaled_masks(self) -> bool:
        """Whether small integer files hold only 0 and 1, which their scale would make nearly 0."""
        if self.layout.scale == 1 or not may_hold(2 * prod(self.first.array.shape)):
            return False
        return all(int(np.max(member.array.whole())) <= 1 for member in self.members)

    def read(self, region: Region) -> np.ndarray:
        """All samples and channels of a region, as float32."""
        return self._interpolated(region) if self.upsampled else self._stored(region)

    def by_member(self, block: np.ndarray) -> Iterator[tuple[Member, np.ndarray]]:
        """Each member with its own samples of a block, as a view."""
        ends = np.cumsum([member.array.shape[0] for member in self.members])
        return zip(self.members, np.split(block, ends[:-1]), strict=True)

    def _stored(self, region: Region) -> np.ndarray:
        def read(member: Member) -> np.ndarray:
            return member.layout.as_float(member.array.read(everything(member.array.shape[:2]) + region))

        if len(self.members) == 1:
            return read(self.first)
        block = np.empty((self.samples, self.channels, *extent(region)), np.float32)
        for member, part in self.by_member(block):
            part[...] = read(member)
        return block

    def _interpolated(self, region: Region) -> np.ndarray:
        """Upsample linearly along each axis, with pixel centres and not corners aligned."""
        places = [
            np.clip((np.arange(piece.start, piece.stop) + 0.5) * side / full - 0.5, 0, side - 1)
            for piece, side, full in zip(region, self.first.array.shape[2:], self.shape, strict=True)
        ]
        block = self._stored(tuple(slice(int(at[0]), int(np.ceil(at[-1])) + 1) for at in places))
        for axis, at in reversed(list(enumerate(places, 2))):
            at = at - int(at[0])
            weight = (at % 1).astype(np.float32).reshape(-1, *[1] * (block.ndim - axis - 1))
            below, above = (block.take(index.astype(np.intp), axis) for index in (at, np.ceil(at)))
            with np.errstate(invalid="ignore", over="ignore"):  # the Reducer reports infinities
                above -= below
                above *= weight
                block = np.add(below, above, out=below)
        return block
