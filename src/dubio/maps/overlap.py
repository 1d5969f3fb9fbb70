"""What probabilities say about a case's Dice, beyond its uncertainty map."""

from dataclasses import dataclass

import numpy as np

#: Pairwise Dice compares this many samples at most, because its cost grows with their square.
COMPARED_SAMPLES = 8


@dataclass(frozen=True)
class Overlap:
    """Sums over the valid pixels, with one entry for each class along the last axis."""

    labels: np.ndarray
    #: The class's probability, summed over all pixels.
    mass: np.ndarray
    #: The same, over the pixels predicted as that class.
    hit: np.ndarray
    #: The number of pixels predicted as that class.
    area: np.ndarray
    #: At [i, j] with i ≤ j, the number of pixels that both samples give to that class.
    agreement: np.ndarray

    @classmethod
    def empty(cls, labels: np.ndarray, samples: int) -> "Overlap":
        compared, classes = min(samples, COMPARED_SAMPLES), len(labels)
        mass, hit, area = np.zeros((3, classes))
        return cls(labels, mass, hit, area, np.zeros((compared, compared, classes), np.int64))
