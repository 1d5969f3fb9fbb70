"""The bands of a case that has masks alone: one mask, or the votes of several."""

from collections.abc import Iterator
from math import prod

import numpy as np

from dubio.cases.bands import Band
from dubio.cases.map_reader import Totals
from dubio.cases.memory import bands_of
from dubio.cases.missing import NO_DATA, on_holes
from dubio.cases.numbering import NumberedMask
from dubio.maps.blocks import Region, blocks, extent, inside, pixels_in_block
from dubio.maps.votes import Ballot


class MaskReader:
    """A lone band is kept, and the first whole pass takes the sums for pairwise and soft Dice."""

    def __init__(self, masks: list[NumberedMask], classes: set[int], *, objects: bool = False) -> None:
        """`classes` are all that the masks hold. `objects` keeps a single mask's numbers as its labels."""
        self._masks, self._classes, self._objects = masks, classes, objects
        first = masks[0].stored
        self._chunks = first.array.chunks and first.array.chunks[1:]
        self._regions = bands_of(first.shape, self._chunks)
        self._kept: Band | None = None
        ignore = masks[0].numbering.ignore
        #: The label of pixels with no data, if a mask may have any.
        self._hole = ignore if any(mask.stored.array.stored.nodata == ignore for mask in masks) else None
        self._totals = Totals() if len(masks) == 1 and self._hole is None else None

    def bands(self) -> Iterator[Band]:
        """One pass over the case."""
        if self._kept:
            yield self._kept
            return
        ballot = Ballot(self._classes, len(self._masks), self._masks[0].numbering.ignore)
        holes = 0
        for region in self._regions:
            band = self._alone(region) if len(self._masks) == 1 else self._voted(region, ballot)
            if self._hole == NO_DATA:  # another label is also that of the pixels that the user ignores
                holes += int(np.count_nonzero(band.classes == NO_DATA))
            if region == self._regions[-1]:
                notes = on_holes(holes, prod(self._masks[0].stored.shape))
                self._totals = self._totals or Totals(
                    ballot.overlap if len(self._masks) > 1 else None, notes=notes
                )
                self._kept = band if len(self._regions) == 1 else None
            yield band

    def totals(self) -> Totals:
        """The sums over the case."""
        if self._totals is None:
            for _ in self.bands():
                pass
        assert self._totals is not None
        return self._totals

    def _alone(self, region: Region) -> Band:
        (mask,) = self._masks
        stored = np.ascontiguousarray(mask.stored.read(region))
        classes = mask.numbering.apply(stored)
        no_doubt = np.broadcast_to(np.float32(0), stored.shape)
        return Band(region, no_doubt, stored if self._objects else classes, classes)

    def _voted(self, band: Region, ballot: Ballot) -> Band:
        every = {0, self._hole or 0, *self._classes}
        kind = np.uint8 if min(every) >= 0 and max(every) < 2**8 else np.int32
        values, labels = np.empty(extent(band), np.float32), np.empty(extent(band), kind)
        for region in blocks(band, pixels_in_block(4 * len(self._masks)), self._chunks):
            votes = np.empty((len(self._masks), *extent(region)), kind)
            for vote, mask in zip(votes, self._masks, strict=True):
                vote[...] = mask.read(region)
            if self._hole is not None:
                votes[:, (votes == self._hole).any(axis=0)] = self._hole
            place = inside(region, band)
            values[place], labels[place] = ballot.count(votes)
        return Band(band, values, labels, labels)
