"""Checks a predicted mask against the most probable classes, since a matching shape proves nothing."""

from dataclasses import dataclass

import numpy as np

from dubio.cases.masks import Mask
from dubio.cases.numbering import Numbering


@dataclass(eq=False)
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

    def afresh(self) -> "Reading":
        return Reading(self.mask, self.numbering)

    def compare(self, classes: np.ndarray, argmax: np.ndarray) -> None:
        if self.numbering.ignore is not None and not (valid := classes != self.numbering.ignore).all():
            classes, argmax = classes[valid], argmax[valid]
        differs = classes != argmax
        differing, predicted = int(np.count_nonzero(differs)), int(np.count_nonzero(argmax))
        self.pixels += argmax.size
        self.differing += differing
        self.predicted += predicted
        self.given += int(np.count_nonzero(classes)) if differing else predicted
        self.shared += predicted - (int(np.count_nonzero(argmax[differs])) if differing else 0)

    @property
    def overlap(self) -> float:
        return 2 * self.shared / (self.given + self.predicted) if self.given + self.predicted else 1.0

    @property
    def mismatched(self) -> bool:
        """Post-processing removes objects or fills holes, which leaves one foreground inside the other."""
        return 2 * self.shared < min(self.given, self.predicted) or 2 * self.differing > self.pixels


def best_of(readings: list[Reading]) -> Reading:
    return min(readings, key=lambda reading: reading.differing)
