"""One pass over an open case: its map, labels and truth, in bands."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import prod
from typing import NamedTuple, TypeVar

import numpy as np

from dubio.errors import AmbiguousInputError, InputError
from dubio.files import names
from dubio.files.masks import Mask
from dubio.files.placement import headers_disagree
from dubio.maps.blocks import Region, everything, extent
from dubio.maps.measures import check_measure
from dubio.maps.reduce import Reducer
from dubio.maps.values import unit_map
from dubio.pipeline import predictions as sizes
from dubio.pipeline.load import OpenCase
from dubio.pipeline.numbering import Numbering, label_numberings, truth_numbering
from dubio.pipeline.predictions import Predictions, naming

T = TypeVar("T")


class Band(NamedTuple):
    region: Region
    values: np.ndarray
    #: What the scores use: as `classes`, except that numbered objects keep their numbers.
    labels: np.ndarray | None
    classes: np.ndarray | None


@dataclass
class Reading:
    """One way to take the predicted mask, and how far that has agreed with the argmax."""

    mask: Mask
    numbering: Numbering
    pixels: int = 0
    differing: int = 0
    #: Pixels of a class other than 0 in the mask, in the argmax, and of the same such class in both.
    given: int = 0
    predicted: int = 0
    shared: int = 0

    def compare(self, classes: np.ndarray, argmax: np.ndarray) -> None:
        if self.numbering.ignore is not None and not (valid := classes != self.numbering.ignore).all():
            classes, argmax = classes[valid], argmax[valid]
        differs = classes != argmax
        predicted = np.count_nonzero(argmax)
        self.pixels += argmax.size
        self.differing += np.count_nonzero(differs)
        self.given += np.count_nonzero(classes)
        self.predicted += predicted
        self.shared += predicted - np.count_nonzero(argmax[differs])

    @property
    def overlap(self) -> float:
        return 2 * self.shared / (self.given + self.predicted) if self.given + self.predicted else 1.0

    @property
    def mismatched(self) -> bool:
        """Post-processing removes objects or fills holes, which leaves one foreground inside the other."""
        return 2 * self.shared < min(self.given, self.predicted) or 2 * self.differing > self.pixels


class _Misread(Exception):
    """Another reading of the mask agrees better with the argmax."""

    def __init__(self, better: Reading) -> None:
        self.better = Reading(better.mask, better.numbering)


def sweeping(opened: OpenCase, use: Callable[["Sweep"], T]) -> T:
    """Call `use` on a sweep, and once more in the rare case that the mask lay otherwise than expected."""
    classes = None if opened.layout.independent else opened.classes
    numberings = []
    if opened.masks:
        numberings = label_numberings(opened.masks[0], classes, opened.background, opened.ignore)
    readings = [Reading(mask, numbering) for mask in opened.masks for numbering in numberings]
    try:
        return use(Sweep(opened, readings))
    except _Misread as misread:
        better = misread.better
    return use(Sweep(opened, [better]))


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
        self._given = self.reading if opened.case.labels else None
        self.background, self.ignore = opened.background, opened.ignore
        self.inferred: list[str] = []
        self.notes: list[str] = []
        if self._given is not None:
            self.ignore = self._given.numbering.ignore
            self.background = self.background and self._given.numbering.class_of(self.background)
            self.inferred += filter(None, [self._given.numbering.remark])
        self._check_options()
        self.reducer = (
            None if opened.classes is None else self._reducer(opened.predictions.samples, overlap=True)
        )
        self.has_labels = self.reducer is not None or self._given is not None
        self._passes = 0

    def _check_options(self) -> None:
        """These would fail for every case, so they stop the run."""
        opened = self.opened
        try:
            check_measure(opened.options.measure, opened.predictions.samples)
        except InputError as error:
            raise AmbiguousInputError(str(error)) from None
        known = self.background is None or opened.classes is None or opened.paint
        if not known and self.background not in range(opened.classes or 0):
            raise AmbiguousInputError(
                f"--background {opened.background} is none of its {opened.classes} classes, which count from 0 "
                "in the order of the channels. For no background pass --background none."
            )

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
            if self._given is not None:
                stored = self._given.mask.read(region)
                classes = self._given.numbering.apply(stored)
                numbered = self._given.numbering.foreground == 1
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
            inside = (slice(region[0].start - band[0].start, region[0].stop - band[0].start), *region[1:])
            block, given = predictions.read(region), None if classes is None else classes[inside]
            try:
                part, predicted = reducer.reduce(block, given)
            except InputError:
                self._blame_member(predictions, block)
                raise
            if compare:
                self._compare(region, block, given, predicted)
            del block
            if region == band:
                return part, predicted
            if values is None or argmax is None:
                values, argmax = np.empty(extent(band), np.float32), np.empty(extent(band), predicted.dtype)
            values[inside], argmax[inside] = part, predicted
        assert values is not None and argmax is not None
        return values, argmax

    def _blame_member(self, predictions: Predictions, block: np.ndarray) -> None:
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
            known = given is not None and reading is self.reading
            reading.compare(given if known else reading.numbering.apply(reading.mask.read(region)), argmax)  # type: ignore[arg-type]

    def _check_mask(self) -> None:
        if self.reading is None:
            return
        best = min(self.readings, key=lambda reading: reading.differing)
        if self._given is not None and best.mismatched:
            lone = self.opened.predictions.channels == 1
            raise InputError(
                f"{best.mask.path}: this mask does not match the most probable classes in "
                f"{self.opened.predictions.first.path.name}: {best.differing} of {best.pixels} pixels differ. "
                "Check that the two belong together and number their classes alike."
                + " If the values are a finished map, pass --kind uncertainty."
                * lone
            )
        if best is not self.reading:
            raise _Misread(best)
        if self._given is not None and best.overlap < 0.5:
            self.notes.append("the mask differs much from the most probable classes")

    def truth(self) -> "Truth | None":
        opened = self.opened
        if (placed := opened.truth(self.mask)) is None:
            return None
        mask, predictions = placed
        numbering = truth_numbering(
            mask,
            max(opened.paint) + 1 if opened.paint else opened.classes,
            labels=self.mask,
            from_one=(self._given.numbering.counts_to is not None) if self._given else opened.from_ilastik,
            background=self.background,
            void=opened.ignore,
            ignore=self.ignore,
        )
        self.inferred += filter(None, [numbering.remark])
        if headers_disagree(mask.array, self.mask.array if self.mask else predictions.first.array):
            self.notes.append("truth's header has another orientation and position; compared voxel by voxel")
        background = self.background
        if names.has_cityscapes_labels(mask.path) and background == 0:
            background = None
            self.inferred.append(
                "Cityscapes truth, so Dice includes class 0 (for the scores too: --background none)"
            )
        return Truth(mask, numbering, predictions, background)


@dataclass(frozen=True)
class Truth:
    mask: Mask
    numbering: Numbering
    #: On the grid of the truth, which for logits may be finer than the one that is scored.
    predictions: Predictions
    background: int | None

    def read(self, region: Region) -> np.ndarray:
        return self.numbering.apply(self.mask.read(region))

    def comparable(self, classes: np.ndarray) -> np.ndarray:
        """Predicted classes in the truth's numbering."""
        return self.numbering.apply(classes) if self.numbering.for_both else classes
