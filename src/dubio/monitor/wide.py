"""A shrunk Gaussian for features that may outnumber the cases, and whose cells may be empty.

With z the standardised features and R their correlation in the reference, the distance is 1 + zᵀ(R + λI)⁻¹z.
An empty cell counts as the mean. R is kept as its leading directions, and all others share one variance, so
a monitor's file grows with the number of features and not with its square.
"""

from dataclasses import dataclass

import numpy as np

MOST_DIRECTIONS = 100


@dataclass(frozen=True)
class WideGaussian:
    mean: np.ndarray
    #: One over each feature's spread, or 0 if no case has it.
    weight: np.ndarray
    #: The precision is (I − directionsᵀ · directions) / rest.
    directions: np.ndarray
    rest: float
    #: Each feature's mean term over the reference.
    typical: np.ndarray

    @property
    def baseline(self) -> float:
        return 1 + float(self.typical.sum())

    def standardised(self, values: np.ndarray) -> np.ndarray:
        return _standardised(values, self.mean, self.weight)

    def novelty(self, values: np.ndarray) -> np.ndarray:
        # Unlike a BLAS product, einsum rounds a row the same way whatever the batch.
        z = self.standardised(values)
        along = np.einsum("ni,ji->nj", z, self.directions)
        return 1 + np.maximum((z**2).sum(axis=1) - (along**2).sum(axis=1), 0) / self.rest

    def gaps(self, values: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The squared distance between each case and each of the others, in the measure of `novelty`."""
        ours, theirs = self.standardised(values), self.standardised(others)
        along = _squared_distances(ours @ self.directions.T, theirs @ self.directions.T)
        return np.maximum(_squared_distances(ours, theirs) - along, 0) / self.rest

    def shapley(self, values: np.ndarray) -> np.ndarray:
        return _terms(self.standardised(values), self.directions, self.rest) - self.typical


def _standardised(values: np.ndarray, mean: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.where(np.isnan(values), 0, (values - mean) * weight))


def _squared_distances(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Exactly 0 between equal rows, unlike a matrix product. SciPy's `cdist` is slow to import."""
    distances = np.empty((len(ours), len(theirs)))
    for place, row in enumerate(ours):
        away = theirs - row
        distances[place] = np.einsum("ni,ni->n", away, away)
    return distances


def _terms(z: np.ndarray, directions: np.ndarray, rest: float) -> np.ndarray:
    return z * (z - z @ directions.T @ directions) / rest


def fit_wide(values: np.ndarray, shrinkage: float, least_spread: float | None) -> WideGaussian:
    """`least_spread` is added to each spread in quadrature. None takes a twentieth of the median spread."""
    known = ~np.isnan(values)
    counts = known.sum(axis=0)
    mean = np.where(known, values, 0).sum(axis=0) / np.maximum(counts, 1)
    variance = (np.where(known, values - mean, 0) ** 2).sum(axis=0) / np.maximum(counts, 1)
    if least_spread is None:
        least_spread = max(float(np.sqrt(np.median(variance))) / 20, 1e-6)
    # The few cases of a rare class can agree by chance, so its features get more room.
    room = 1 / np.maximum(counts, 1) - 1 / len(values)
    weight = (counts > 0) / np.sqrt(variance + least_spread**2 + room**2)
    z = _standardised(values, mean, weight)

    variances, axes = _principal_axes(z)
    kept = min(len(variances), MOST_DIRECTIONS)
    rest = shrinkage + float(variances[kept:].sum()) / max(1, z.shape[1] - kept)
    damping = np.sqrt(np.maximum(1 - rest / (variances[:kept] + shrinkage), 0))
    directions = np.ascontiguousarray(damping[:, None] * axes[:kept])
    return WideGaussian(mean, weight, directions, rest, _terms(z, directions, rest).mean(axis=0))


def _principal_axes(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Falling variances, and their unit directions as rows. The smaller of the two products gives them."""
    is_tall = len(z) >= z.shape[1]
    squares, vectors = np.linalg.eigh(z.T @ z if is_tall else z @ z.T)
    squares, vectors = np.maximum(squares[::-1], 1e-9), vectors[:, ::-1]
    return squares / len(z), vectors.T if is_tall else vectors.T @ z / np.sqrt(squares)[:, None]
