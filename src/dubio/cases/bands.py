"""Makes a case's uncertainty map and labels from its predictions, in bands. Only a giant has several."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dubio.cases.agreement import Agreement
from dubio.cases.members import refuse_values
from dubio.cases.memory import bands_of
from dubio.cases.missing import count_unmarked, hole_label
from dubio.cases.numbering import NumberedMask
from dubio.cases.predictions import Predictions
from dubio.errors import InputError, naming
from dubio.maps.blocks import Region, extent, inside
from dubio.maps.reduce import Reducer
from dubio.maps.values import ClassSumError, RangeError, unit_map

#: Where a given mask has this, the sums follow the argmax.
_NO_CLASS = np.int32(2**30)


class Band(NamedTuple):
    """Whole rows, or whole slices, of a case."""

    region: Region
    values: np.ndarray
    #: What the scores use: as `classes`, except that numbered objects keep their numbers.
    labels: np.ndarray | None
    classes: np.ndarray | None


@dataclass(frozen=True)
class MapSource:
    """All that a case's map and labels are made from."""

    predictions: Predictions
    #: The predicted mask. Without one, the labels are the most probable classes.
    labels: NumberedMask | None
    measure: str
    paint: tuple[int, ...] | None
    #: Pixels with no data get this label too.
    ignore: int | None
    #: In which independent sigmoids paint, if not in their own.
    order: tuple[int, ...] | None = None

    @property
    def has_holes(self) -> bool:
        """Whether the predictions may have pixels with no data."""
        return any(member.layout.nodata for member in self.predictions.members)

    def reducer(self, samples: int, *, overlap: bool = False) -> Reducer:
        """A reducer for all the samples, or for some of them to find their argmax or their faults."""
        return Reducer(
            samples=samples,
            channels=self.predictions.channels,
            logits=self.predictions.layout.kind == "logits",
            independent=self.predictions.layout.independent,
            measure=self.measure if samples == self.predictions.samples else "msp",
            paint=self.paint,
            order=self.order,
            ignore=self.ignore,
            overlap=overlap,
        )


class Pass:
    """One pass over a case's bands. On the way it compares each of `masks` with the argmax."""

    def __init__(
        self, source: MapSource, masks: Sequence[NumberedMask] = (), *, overlap: bool = False
    ) -> None:
        self._source, self._predictions = source, source.predictions
        chunks = source.predictions.first.array.chunks
        self.regions = bands_of(source.predictions.shape, chunks and chunks[2:])
        self.agreements = [Agreement(mask) for mask in masks]
        #: The pixels with no data in the bands so far, and those that may have none without being marked so.
        self.holes = self.suspects = 0
        #: Holds the sums for soft Dice, if `overlap` asks for them. A finished map needs none.
        self.reducer = None
        if source.predictions.classes is not None:
            self.reducer = source.reducer(source.predictions.samples, overlap=overlap)

    def __iter__(self) -> Iterator[Band]:
        return map(self.band, self.regions)

    def band(self, region: Region) -> Band:
        """Make the band of one of `regions`."""
        labels = classes = None
        if (mask := self._source.labels) is not None:
            stored = mask.stored.read(region)
            classes = mask.numbering.apply(stored)
            labels = np.ascontiguousarray(stored if mask.numbering.foreground == 1 else classes)
        try:
            if self.reducer is None:
                values = self._finished(region)
            else:
                values, argmax = self._reduce_band(self.reducer, region, classes)
                if classes is None:
                    labels = classes = argmax
        except (ClassSumError, RangeError):
            for member in self._predictions.members:
                refuse_values(member)
            raise
        self._predictions.make_room()
        band = Band(region, values, labels, classes)
        return self._without_holes(band) if self._source.has_holes else band

    def _read(self, region: Region) -> np.ndarray:
        block = self._predictions.read(region)
        self.suspects += count_unmarked(block, self._predictions.layout)
        return block

    def _finished(self, region: Region) -> np.ndarray:
        values = self._read(region)[0, 0]
        if not self._source.has_holes:
            return unit_map(values)
        holes = np.isnan(values)
        return np.where(holes, values, unit_map(np.where(holes, np.float32(0), values)))

    def _without_holes(self, band: Band) -> Band:
        """The band with the ignore label where its map is NaN, and 0 in the map there."""
        holes = np.isnan(band.values)
        self.holes += int(np.count_nonzero(holes))
        band.values[holes] = 0
        ignore = np.int32(hole_label(self._source.ignore))
        labels = np.where(holes, ignore, np.int32(0) if band.labels is None else band.labels)
        if band.classes is None:
            return band._replace(labels=labels)
        classes = labels if band.classes is band.labels else np.where(holes, ignore, band.classes)
        return band._replace(labels=labels, classes=classes)

    def _reduce_band(
        self, reducer: Reducer, band: Region, classes: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The map and the argmax of a band, put together from its blocks."""
        regions = list(self._predictions.blocks(band))
        if len(regions) == 1:
            return self._reduce_block(reducer, band, classes)
        values, argmax = np.empty(extent(band), np.float32), np.empty(extent(band), reducer.label_type)
        for region in regions:
            place = inside(region, band)
            given = None if classes is None else classes[place]
            values[place], argmax[place] = self._reduce_block(reducer, region, given)
        return values, argmax

    def _reduce_block(
        self, reducer: Reducer, region: Region, given: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        block, summed, holes = self._read(region), given, None
        if self._source.has_holes:
            holes = np.isnan(block).any(axis=(0, 1))
            block[:, :, holes] = 0
            block[:, 0, holes] = block.shape[1] > 1  # any valid values will do
            ignore = np.int32(hole_label(self._source.ignore))
            summed = np.where(holes, ignore, _NO_CLASS if given is None else given)
        try:
            values, argmax = reducer.reduce(block, summed)
        except InputError:
            self._blame_a_member(block)
            raise
        if self.agreements:
            # A mask that supplies no labels is the first member's own, so it is held against that one.
            own = argmax if given is not None else self._source.reducer(1).reduce(block[:1])[1]
            self._compare(region, given, own, holes)
        if holes is not None:
            values[holes] = np.nan
        return values, argmax

    def _blame_a_member(self, block: np.ndarray) -> None:
        """Raise the refusal of the member of an ensemble whose samples are at fault."""
        if len(self._predictions.members) > 1:
            for member, own in self._predictions.by_member(block):
                with naming(member.path):
                    self._source.reducer(len(own)).reduce(own)

    def _compare(
        self, region: Region, given: np.ndarray | None, argmax: np.ndarray, holes: np.ndarray | None
    ) -> None:
        """Add a block to each agreement. `given` is what the labels hold there, read already."""
        for place, agreement in enumerate(self.agreements):
            classes = given
            if classes is None or agreement.mask is not self._source.labels:
                classes = agreement.mask.read(region)
            if holes is None:
                agreement.add(classes, argmax)
            else:
                agreement.add(classes[~holes], argmax[~holes])
            if argmax.shape == self._predictions.shape and not agreement.differing:
                del self.agreements[place + 1 :]  # it fits the whole case, so none can do better
                return
