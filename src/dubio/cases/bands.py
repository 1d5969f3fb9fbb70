"""One pass over an open case: its map, labels and truth, in bands."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import prod
from typing import NamedTuple, TypeVar

import numpy as np

from dubio.cases import predictions as sizes
from dubio.cases.agreement import Reading, best_of
from dubio.cases.numbering import label_numberings
from dubio.cases.predictions import Predictions, naming
from dubio.cases.resolve import OpenCase
from dubio.errors import AmbiguousInputError, InputError, add_advice
from dubio.maps.blocks import Region, everything, extent, inside
from dubio.maps.measures import check_measure
from dubio.maps.reduce import Reducer
from dubio.maps.values import unit_map
from dubio.sources.conventions import BARE_NNUNET

T = TypeVar("T")


class Band(NamedTuple):
    region: Region
    values: np.ndarray
    #: What the scores use: as `classes`, except that numbered objects keep their numbers.
    labels: np.ndarray | None
    classes: np.ndarray | None


class _Misread(Exception):
    """Another reading of the mask agrees better with the argmax."""


@contextmanager
def stopping_the_run() -> Iterator[None]:
    """For a fault in the options, which every case would share."""
    try:
        yield
    except InputError as error:
        raise AmbiguousInputError(str(error)) from None


def sweeping(opened: OpenCase, use: Callable[["Sweep"], T]) -> T:
    """Call `use` on a sweep, and once more in the rare case that the mask lay otherwise than expected."""
    classes = None if opened.layout.independent else opened.classes
    numberings = []
    if opened.masks:
        numberings = label_numberings(opened.masks[0], classes, opened.background, opened.ignore)
    readings = [Reading(mask, numbering) for mask in opened.masks for numbering in numberings]
    if len(numberings) > 1:  # what --background and truth mean depends on it, so it is settled first
        deque(Sweep(opened, readings).bands(checked=False), maxlen=0)
        readings = [best_of(readings).afresh()]
    try:
        return use(Sweep(opened, readings).with_valid_background())
    except _Misread:
        readings = [best_of(readings).afresh()]
    return use(Sweep(opened, readings).with_valid_background())


def bands_of(shape: tuple[int, ...], chunks: tuple[int, ...] | None) -> list[Region]:
    whole = everything(shape)
    if prod(shape) <= sizes.GIANT_PIXELS:
        return [whole]
    rows = max(1, sizes.BAND_PIXELS // prod(shape[1:]))
    if chunks and chunks[0] <= 2 * rows:  # a chunk that two bands share is decoded twice
        rows = max(chunks[0], rows - rows % chunks[0])
    return [(slice(top, min(top + rows, shape[0])), *whole[1:]) for top in range(0, shape[0], rows)]


class Sweep:
    """Follows the first of `readings`. The first pass keeps the sums of `reducer` and checks the mask."""

    def __init__(self, opened: OpenCase, readings: list[Reading]) -> None:
        self.opened, self.readings = opened, readings
        self.reading = readings[0] if readings else None
        self.mask = self.reading.mask if self.reading else None
        #: In an ensemble, the first member's own mask shows only how the files lie.
        self.given = self.reading if opened.case.labels else None
        self.background, self.ignore = opened.background, opened.ignore
        self.inferred: list[str] = []
        self.notes = ["channels do not sum to 1"] if opened.layout.independent and not opened.paint else []
        if self.given is not None:
            self.ignore = self.given.numbering.ignore
            self.background = self.background and self.given.numbering.class_of(self.background)
            self.inferred += filter(None, [self.given.numbering.remark])
        with stopping_the_run():
            check_measure(opened.options.measure, opened.predictions.samples)
        self.reducer = (
            None if opened.classes is None else self._reducer(opened.predictions.samples, overlap=True)
        )
        self.has_labels = self.reducer is not None or self.given is not None
        self._passes = 0

    def with_valid_background(self) -> "Sweep":
        opened = self.opened
        known = self.background is None or opened.classes is None or opened.paint
        if not known and self.background not in range(opened.classes or 0):
            raise AmbiguousInputError(
                f"--background {opened.background} is none of its {opened.classes} classes, which count from "
                "0 in the order of the channels. For no background pass --background none."
            )
        return self

    def _reducer(self, samples: int, *, overlap: bool) -> Reducer:
        opened = self.opened
        return Reducer(
            samples=samples,
            channels=opened.predictions.channels,
            logits=opened.layout.kind == "logits",
            independent=opened.layout.independent,
            measure=opened.options.measure if samples == opened.predictions.samples else "msp",
            paint=opened.paint,
            ignore=self.ignore,
            overlap=overlap,
        )

    def bands(self, predictions: Predictions | None = None, *, checked: bool = True) -> Iterator[Band]:
        """`predictions` may be the case's own on a finer grid."""
        predictions = predictions or self.opened.predictions
        self._passes += 1
        first_pass, reducer = self._passes == 1, self.reducer
        if reducer is not None and not first_pass:
            reducer = self._reducer(predictions.samples, overlap=False)
        chunks = predictions.first.array.chunks
        regions = bands_of(predictions.shape, chunks and chunks[2:])
        for region in regions:
            labels = classes = None
            if self.given is not None:
                stored = self.given.mask.read(region)
                classes = self.given.numbering.apply(stored)
                numbered = self.given.numbering.foreground == 1
                labels = np.ascontiguousarray(stored if numbered else classes)
            if reducer is None:
                values = unit_map(predictions.first.array.read((slice(0, 1), slice(0, 1), *region))[0, 0])
            else:
                values, argmax = self._reduce(predictions, reducer, region, classes, first_pass)
                if classes is None:
                    labels = classes = argmax
                del argmax
                if checked and first_pass and region is regions[-1]:
                    self._check_mask()
            predictions.make_room()
            yield Band(region, values, labels, classes)

    def _reduce(
        self,
        predictions: Predictions,
        reducer: Reducer,
        band: Region,
        classes: np.ndarray | None,
        compare: bool,
    ) -> tuple[np.ndarray, np.ndarray]:
        values = argmax = None
        for region in predictions.blocks(band):
            place = inside(region, band)
            block, given = predictions.read(region), None if classes is None else classes[place]
            try:
                part, predicted = reducer.reduce(block, given)
            except InputError as error:
                self._explain(error, predictions, block)
                raise
            if compare:
                self._compare(region, block, given, predicted)
            del block
            if region == band:
                return part, predicted
            if values is None or argmax is None:
                values, argmax = np.empty(extent(band), np.float32), np.empty(extent(band), predicted.dtype)
            values[place], argmax[place] = part, predicted
        assert values is not None and argmax is not None
        return values, argmax

    def _explain(self, error: InputError, predictions: Predictions, block: np.ndarray) -> None:
        """Say which member of an ensemble is at fault, or what an nnU-Net folder lacks."""
        if self.opened.case.convention == BARE_NNUNET and "sum" in str(error):
            add_advice(error, "A model of regions needs its dataset.json in this folder.")
        if len(predictions.members) == 1:
            return
        start = 0
        for member in predictions.members:
            with naming(member.path):
                own = block[start : (start := start + member.array.shape[0])]
                self._reducer(len(own), overlap=False).reduce(own)

    def _compare(
        self, region: Region, block: np.ndarray, given: np.ndarray | None, argmax: np.ndarray
    ) -> None:
        if given is None:
            if len(self.readings) < 2:
                return
            argmax = self._reducer(1, overlap=False).reduce(block[:1])[1]
        for reading in self.readings:
            if given is not None and reading is self.reading:
                reading.compare(given, argmax)
            else:
                reading.compare(reading.numbering.apply(reading.mask.read(region)), argmax)
            if argmax.shape == reading.mask.shape and not reading.differing:
                del self.readings[self.readings.index(reading) + 1 :]  # none can do better

    def _check_mask(self) -> None:
        if self.reading is None:
            return
        best = best_of(self.readings)
        if self.given is not None and best.mismatched:
            is_lone = self.opened.predictions.channels == 1
            hint = " If the values are a finished map, pass --kind uncertainty." if is_lone else ""
            raise InputError(
                f"{best.mask.path}: this mask does not match the most probable classes in "
                f"{self.opened.predictions.first.path.name}: {best.differing} of {best.pixels} pixels "
                f"differ. Check that the two belong together and number their classes alike.{hint}"
            )
        if best is not self.reading:
            raise _Misread
        if self.given is not None and best.overlap < 0.5:
            self.notes.append("the mask differs much from the most probable classes")
