"""How well a classifier's probabilities fit the labels: accuracy, Brier score and calibration error.

The single-pass paper's text divides the Brier score by the number of classes. `brier_paper` does not, which
is the scale of its tables. Calibration error is biased upward, and more so in resamples, so its interval lies
high.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

CALIBRATION_BINS = 15


@dataclass(frozen=True)
class Outcomes:
    """What the labels say of each prediction."""

    #: The largest probability, and whether its class is the true one.
    confidence: np.ndarray
    right: np.ndarray
    #: The squared distance from the probabilities to the truth, summed over the classes.
    squared: np.ndarray

    @classmethod
    def of(cls, probabilities: np.ndarray, targets: np.ndarray) -> Self:
        """From (N, C) probabilities, and the place of each case's true class among them.

        A target of -1 is a class that the model does not know, and so gave the probability 0.
        """
        errors = probabilities.astype(np.float64)
        is_known = targets >= 0
        errors[is_known, targets[is_known]] -= 1
        squared = np.square(errors, out=errors).sum(1) + ~is_known
        return cls(probabilities.max(1), probabilities.argmax(1) == targets, squared)

    @property
    def bins(self) -> np.ndarray:
        """Each case's bin of confidence, from 0. The bins are equally wide, and hold their upper edge."""
        return np.clip(np.ceil(self.confidence * CALIBRATION_BINS), 1, CALIBRATION_BINS).astype(int) - 1

    def resampled(self, counts: np.ndarray) -> dict[str, np.ndarray]:
        """Each metric for each column of `counts`, which says how often each case is drawn."""
        drawn = counts.sum(axis=0)
        in_bin = self.bins == np.arange(CALIBRATION_BINS)[:, None]
        gaps = (in_bin * (self.right - self.confidence).astype(np.float64)) @ counts
        return {
            "accuracy": self.right @ counts / drawn,
            "brier": self.squared @ counts / drawn,
            "calibration_error": np.abs(gaps).sum(axis=0) / drawn,
        }


def predictive_metrics(probabilities: np.ndarray, targets: np.ndarray) -> dict[str, float]:
    """`brier` is the mean squared distance to the truth; `brier_paper` is 100 times the mean distance."""
    outcomes = Outcomes.of(probabilities, targets)
    found = outcomes.resampled(np.ones((len(targets), 1)))
    return {
        "accuracy": float(found["accuracy"][0]),
        "brier": float(found["brier"][0]),
        "brier_paper": float(100 * np.sqrt(outcomes.squared).mean()),
        "calibration_error": float(found["calibration_error"][0]),
    }
