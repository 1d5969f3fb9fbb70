"""Checks a predicted mask against the most probable classes, since a matching shape proves nothing."""

from dataclasses import dataclass

import numpy as np

from dubio.cases.numbering import NumberedMask


@dataclass(eq=False)
class Agreement:
    """How far one way to take the predicted mask has agreed with the argmax."""

    mask: NumberedMask
    pixels: int = 0
    differing: int = 0
    #: Pixels of a class other than 0 in the mask, in the argmax, and of the same such class in both.
    given: int = 0
    predicted: int = 0
    shared: int = 0

    def add(self, classes: np.ndarray, argmax: np.ndarray) -> None:
        """Count one more block."""
        ignore = self.mask.numbering.ignore
        if ignore is not None and not (valid := classes != ignore).all():
            classes, argmax = classes[valid], argmax[valid]
        differs = classes != argmax
        differing, predicted = int(np.count_nonzero(differs)), int(np.count_nonzero(argmax))
        self.pixels += argmax.size
        self.differing += differing
        self.predicted += predicted
        self.given += int(np.count_nonzero(classes)) if differing else predicted
        self.shared += predicted - (int(np.count_nonzero(argmax[differs])) if differing else 0)

    @property
    def is_empty(self) -> bool:
        return not self.given + self.predicted

    @property
    def dice(self) -> float:
        return 1.0 if self.is_empty else 2 * self.shared / (self.given + self.predicted)

    @property
    def mismatched(self) -> bool:
        """Whether they differ by more than post-processing, which leaves one foreground inside the other."""
        return 2 * self.shared < min(self.given, self.predicted) or 2 * self.differing > self.pixels


def best_of(agreements: list[Agreement]) -> Agreement:
    """The one with the fewest differing pixels, and of equal ones the first."""
    return min(agreements, key=lambda agreement: agreement.differing)
