"""A case's Dice against its truth. It stands beside the evidence, and no monitor reads it."""

from collections.abc import Iterator

import numpy as np

from dubio.cases.bands import Band
from dubio.cases.numbering import VOID
from dubio.cases.resolved import ResolvedCase
from dubio.cases.truth import Truth
from dubio.maps.blocks import Region
from dubio.scores.dice import DiceCounts


class DiceCounter:
    """Counts the bands that are read for other ends, so that a giant is not read once more for Dice."""

    def __init__(self, case: ResolvedCase, truth: Truth) -> None:
        self._case, self._truth = case, truth
        self._counts = DiceCounts(background=truth.background, ignore=truth.ignore)
        if truth.missed is not None:
            self._counts.add(np.full(truth.missed.shape, truth.background or 0), truth.missed)
        self._counted: list[Region] = []
        self._is_complete = False
        self._predicted: set[int] = set()
        #: What the truth is compared with, if that is not the case's own labels.
        self._own_bands = truth.finer_bands or truth.judged_bands

    def bands(self) -> Iterator[Band]:
        """A pass over the case, as its own `bands` gives."""
        return (
            self._case.bands()
            if self._own_bands or self._truth.region_pairs
            else self._counting(self._case.bands())
        )

    def dice(self, average: str) -> float:
        """Dice of the whole case. It makes a pass of its own if there was none on the truth's grid."""
        return self._complete().value(average)

    def by_class(self) -> dict[int, float]:
        """Dice of each class that is in either mask, by its label in the case's own bands."""
        dice = self._complete().by_class()
        if self._truth.mask.numbering.for_both and 1 in dice:  # the case's one class is called 1 or 255
            return dict.fromkeys(self._predicted or {1}, dice[1])
        return dice

    def _complete(self) -> DiceCounts:
        if not self._is_complete and self._truth.region_pairs:
            for predicted, true in self._truth.region_pairs():
                self._counts.add(predicted, true)
            self._is_complete = True
        if not self._is_complete:
            for _ in self._counting((self._own_bands or self._case.bands)()):
                pass
        return self._counts

    def _counting(self, bands: Iterator[Band]) -> Iterator[Band]:
        for band in bands:
            if band.classes is not None and band.region not in self._counted:
                self._counts.add(self._truth.comparable(band.classes), self._truth.mask.read(band.region))
                self._counted.append(band.region)
                if self._truth.mask.numbering.for_both:
                    self._predicted |= {label for label in (1, VOID) if (band.classes == label).any()}
            yield band
        self._is_complete = True
