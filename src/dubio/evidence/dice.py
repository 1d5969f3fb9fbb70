"""A case's Dice against its truth. It stands beside the evidence, and no monitor reads it."""

from collections.abc import Iterator

from dubio.cases.bands import Band
from dubio.cases.resolved import ResolvedCase
from dubio.cases.truth import Truth
from dubio.maps.blocks import Region
from dubio.scores.dice import DiceCounts


class DiceCounter:
    """Counts the bands that are read for other ends, so that a giant is not read once more for Dice."""

    def __init__(self, case: ResolvedCase, truth: Truth) -> None:
        self._case, self._truth = case, truth
        self._counts = DiceCounts(background=truth.background, ignore=truth.ignore)
        self._counted: list[Region] = []
        self._is_complete = False
        #: What the truth is compared with, if that is not the case's own labels.
        self._own_bands = truth.finer_bands or truth.judged_bands

    def bands(self) -> Iterator[Band]:
        """A pass over the case, as its own `bands` gives."""
        return self._case.bands() if self._own_bands else self._counting(self._case.bands())

    def dice(self, average: str) -> float:
        """Dice of the whole case. It makes a pass of its own if there was none on the truth's grid."""
        if not self._is_complete:
            for _ in self._counting((self._own_bands or self._case.bands)()):
                pass
        return self._counts.value(average)

    def _counting(self, bands: Iterator[Band]) -> Iterator[Band]:
        for band in bands:
            if band.classes is not None and band.region not in self._counted:
                self._counts.add(self._truth.comparable(band.classes), self._truth.mask.read(band.region))
                self._counted.append(band.region)
            yield band
        self._is_complete = True
