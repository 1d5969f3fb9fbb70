"""A case's predictions as one array of (samples, channels, *grid), read a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from dubio.cases.interpolation import Stretch, by_headers, edge_to_edge, interpolated
from dubio.cases.members import Member
from dubio.cases.memory import HELD_BLOCKS, may_hold
from dubio.cases.oriented import Oriented, orient
from dubio.formats.stored import unnamed_array
from dubio.maps.axes import runs_x_first, spatial_letters
from dubio.maps.blocks import Region, blocks, everything, extent, pixels_in_block
from dubio.maps.layout import Layout
from dubio.maps.values import unit_map


@dataclass(frozen=True)
class Predictions:
    members: tuple[Member, ...]
    #: The grid, which is finer than the stored one if they are upsampled to a mask.
    shape: tuple[int, ...]
    #: How it lies on the stored one, if headers say. Otherwise their edges meet.
    stretches: tuple[Stretch, ...] | None = None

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

    def resized_to(self, mask: Oriented) -> "Predictions":
        """The same on the grid of a mask that covers their field."""
        if mask.shape[1:] == self.shape:
            return self
        return replace(self, shape=mask.shape[1:], stretches=by_headers(self.first.array, mask))

    def blocks(self, band: Region) -> Iterator[Region]:
        """Pieces of `band` that fit in memory, in the order in which the file holds them."""
        array = self.first.array
        copies = 4 if self.upsampled else 1  # interpolating takes working arrays
        pixels = pixels_in_block(copies * self.samples * self.channels)
        if prod(extent(band)) > pixels and all(member.decoded.values is not None for member in self.members):
            pixels = max(1, pixels // HELD_BLOCKS)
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
        is_whole = self.first.array.stored.dtype.kind != "f"
        if self.layout.scale == 1 or not is_whole or not may_hold(2 * prod(self.first.array.shape)):
            return False
        return not any((member.array.whole() > 1).any() for member in self.members)

    def read(self, region: Region) -> np.ndarray:
        """All samples and channels of a region, as float32."""
        return self._interpolated(self._without_gaps, region) if self.upsampled else self._stored(region)

    def likeliest(self, region: Region) -> np.ndarray:
        """Roughly the predicted classes, for a look at where things lie. It refuses no value."""
        with np.errstate(invalid="ignore", over="ignore"):
            mean = self.read(region).mean(axis=0)
        if self.channels > 1 and not self.layout.independent:
            return mean.argmax(axis=0)
        is_present = mean > (0 if self.layout.kind == "logits" else 0.5)
        return is_present.sum(axis=0)

    def on_grid(self, second: Oriented) -> Oriented:
        """Another map that lies on the stored grid, upsampled as they are."""
        if not self.upsampled or second.shape != self.first.array.shape[2:]:
            return second

        def read(region: Region) -> np.ndarray:
            return self._interpolated(lambda part: unit_map(second.read(part)), region)

        return orient(unnamed_array(self.shape, np.dtype(np.float32), read), spatial_letters(len(self.shape)))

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

    def _without_gaps(self, region: Region) -> np.ndarray:
        """Pixels that are 0 in every class become certain background, so that a blend with them sums to 1."""
        block = self._stored(region)
        if self.layout.kind != "probabilities" or self.layout.independent or self.channels == 1:
            return block
        if (gaps := ~block.any(axis=1)).any():
            block = block.copy()
            block[:, 0][gaps] = 1
        return block

    def _interpolated(self, read: Callable[[Region], np.ndarray], region: Region) -> np.ndarray:
        coarse = self.first.array.shape[2:]
        return interpolated(read, coarse, self.stretches or edge_to_edge(coarse, self.shape), region)
