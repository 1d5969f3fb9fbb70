"""Checks a predicted mask against the most probable classes, since a matching shape proves nothing."""

from dataclasses import dataclass

import numpy as np

from dubio.cases.masks import Mask
from dubio.cases.memory import bands_of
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


def is_tied(agreements: list[Agreement], ways: list[Mask]) -> bool:
    """Whether another of the mask's orientations agrees as well as the best, as all of an empty one's do."""
    if len(ways) < 2:
        return False
    best = best_of(agreements)
    taken = best.mask.stored
    if any(each.differing == best.differing and each.mask.stored.array != taken.array for each in agreements):
        return True
    # A perfect fit ends the comparison, and only the same labels could equal it.
    return not best.differing and any(_are_alike(way, taken) for way in ways if way.array != taken.array)


def _are_alike(one: Mask, other: Mask) -> bool:
    return one.shape == other.shape and all(
        np.array_equal(one.read(band), other.read(band)) for band in bands_of(one.shape, None)
    )
