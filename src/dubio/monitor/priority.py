"""The order of review: the model's own doubt, overruled by novelty where a case is far from the reference.

Doubt ranks the errors of ordinary cases best, but a model can be confidently wrong on shifted ones.
"""

from dataclasses import dataclass

import numpy as np

from dubio.monitor.gaussian import mean_and_spread


@dataclass(frozen=True)
class Priority:
    """The mean of asinh(z) over the scores at `places`, plus rate · max(0, log(novelty / gate))."""

    places: list[int]
    mean: np.ndarray
    spread: np.ndarray
    gate: float
    rate: float

    def __call__(self, values: np.ndarray, novelty: np.ndarray) -> np.ndarray:
        # asinh grows like a logarithm, so that no single score can outweigh the others.
        doubt = np.arcsinh((values[:, self.places] - self.mean) / self.spread).mean(axis=1)
        return doubt + self.rate * np.log(np.maximum(novelty / self.gate, 1))


def fit_priority(
    values: np.ndarray, places: list[int], held_out: np.ndarray, gate: float, rate: float
) -> Priority:
    return Priority(places, *mean_and_spread(values[:, places]), float(np.quantile(held_out, gate)), rate)
