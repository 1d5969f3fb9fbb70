"""The order of review: the model's own doubt, overruled by novelty where a case is far from the reference."""

from dataclasses import dataclass

import numpy as np

#: Novelty starts to count at this surprise, and then at this rate.
_GATE, _RATE = 2.5, 2.0


def surprise(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """−log of the share of the sorted `known` values above each value, continued past both ends."""
    levels, first, counts = np.unique(known, return_index=True, return_counts=True)
    heights = -np.log(1 - (first + (counts + 1) / 2) / (len(known) + 1))
    upper = known[len(known) // 2 :]
    scale = max(float(upper.mean() - upper[0]), float(known.std()) / 2, 1e-6 * abs(float(known[-1])), 1e-12)
    beyond = np.log1p(np.maximum(values - levels[-1], 0) / scale)
    return (
        np.interp(values, levels, heights)
        + beyond
        - heights[0] * np.tanh(np.maximum(levels[0] - values, 0) / scale)
    )


@dataclass(frozen=True)
class Priority:
    """Holds the reference's sorted values of each doubt score, one row a score."""

    places: list[int]
    known: np.ndarray

    def doubt(self, values: np.ndarray) -> np.ndarray:
        parts = [
            surprise(values[:, place], known) for place, known in zip(self.places, self.known, strict=True)
        ]
        return sum(parts, np.zeros(len(values))) / len(parts)

    def __call__(self, values: np.ndarray, novelty: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        return self.doubt(values) + _RATE * np.maximum(surprise(novelty, held_out) - _GATE, 0)


def fit_priority(values: np.ndarray, places: list[int]) -> Priority:
    return Priority(places, np.sort(values[:, places].T, axis=1))
