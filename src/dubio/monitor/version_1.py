"""The priority of a default monitor from dubio 1.0. It is only loaded, and keeps its results."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class FirstPriority:
    """The mean of the softened z of the scores at `places`, plus rate · max(0, log(novelty / gate))."""

    places: list[int]
    mean: np.ndarray
    spread: np.ndarray
    gate: float
    rate: float

    def __call__(self, values: np.ndarray, novelty: np.ndarray) -> np.ndarray:
        z = (values[:, self.places] - self.mean) / self.spread
        # Above the mean a logarithm keeps one score from outweighing the others. Below it the credit
        # levels off at −1, so that no degree of confidence can hide a novel case.
        doubt = (np.log1p(np.maximum(z, 0)) + np.expm1(np.minimum(z, 0))).mean(axis=1)
        return doubt + self.rate * np.log(np.maximum(novelty / self.gate, 1))
