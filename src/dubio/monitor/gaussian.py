"""The default novelty: a shrunk Mahalanobis distance, with extra weight on rises in some scores.

Against m cases with scatter matrix S, a case at offset z from their mean has the leverage

    1/m + zᵀ (S + shrinkage · diag S)⁻¹ z + Σ rise_j · (1/m + max(0, z_j)² / S_jj).

Each term is the least cost of writing the case as a weighted mean of the m cases, so adding a case can
never raise it. A reference case's leverage against the others is therefore at least what it would be if
the new case joined them, which is the full conformal score. So ranking a new case among held-out leverages
gives a valid p-value, with no refit. The argument breaks if S is divided by m, or if the shrinkage is
estimated from the values.
"""

from dataclasses import dataclass

import numpy as np

#: Variation below this share of a score's size is rounding.
_RESOLUTION = 1e-6
#: A score that is constant in the reference counts as varying by this share of its size.
_CONSTANT_SPREAD = 0.01
_CHUNK = 2**21

#: A spread that each score has beyond what the cases show. It adds a constant to the diagonal of S.
Slack = np.ndarray | float


@dataclass(frozen=True)
class Gaussian:
    """Novelty is offset + zᵀ·precision·z + Σ rise · max(0, z)², with z = (values − mean) / spread."""

    mean: np.ndarray
    spread: np.ndarray
    precision: np.ndarray
    rise: np.ndarray
    offset: float
    #: Each score's mean term over the reference.
    typical: np.ndarray

    @property
    def baseline(self) -> float:
        return self.offset + float(self.typical.sum())

    def novelty(self, values: np.ndarray) -> np.ndarray:
        return self.offset + _terms((values - self.mean) / self.spread, self.precision, self.rise).sum(axis=1)

    def shapley(self, values: np.ndarray) -> np.ndarray:
        """Exact: the reference has mean z of 0, so the two scores of each product share it equally."""
        return _terms((values - self.mean) / self.spread, self.precision, self.rise) - self.typical


def _terms(z: np.ndarray, precision: np.ndarray, rise: np.ndarray) -> np.ndarray:
    # Unlike a BLAS product, einsum rounds a row the same way whatever the batch.
    return z * np.einsum("ni,ji->nj", np.ascontiguousarray(z), precision) + rise * np.maximum(z, 0) ** 2


def _size(values: np.ndarray) -> np.ndarray:
    size = np.abs(values).max(axis=0)
    return np.where(size > 1e-30, size, 1.0)


def mean_and_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, which is never zero."""
    size, spread = _size(values), values.std(axis=0)
    return values.mean(axis=0), np.where(spread > _RESOLUTION * size, spread, _CONSTANT_SPREAD * size)


def fit_gaussian(values: np.ndarray, shrinkage: float, rise: np.ndarray, slack: Slack = 0) -> Gaussian:
    """Novelty is the leverage times the number of reference cases."""
    mean, spread = mean_and_spread(values)
    z = (values - mean) / spread
    precision = np.linalg.inv(z.T @ z / len(z) + np.diag(shrinkage + (slack / spread) ** 2))
    precision = (precision + precision.T) / 2
    typical = _terms(z, precision, rise).mean(axis=0)
    return Gaussian(mean, spread, precision, rise, 1 + float(rise.sum()), typical)


def held_out_novelty(
    values: np.ndarray, groups: np.ndarray, fitted: Gaussian, shrinkage: float, slack: Slack = 0
) -> np.ndarray:
    """Each reference case's novelty against the cases outside its group, from downdated sums."""
    z = (values - fitted.mean) / fitted.spread
    total, width = z.shape
    scatter, sums = z.T @ z, z.sum(axis=0)
    floor = (_RESOLUTION * _size(values) / fitted.spread) ** 2
    floor[scatter.diagonal() < total / 2] = 1  # constant scores keep the spread that they were given
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)
    starts = sizes.cumsum() - sizes
    novelty = np.empty(total)
    for size in np.unique(sizes):
        alike = order[starts[sizes == size, None] + np.arange(size)]
        step = max(1, _CHUNK // (width * max(width, size)))
        for first in range(0, len(alike), step):
            rows, others = alike[first : first + step], total - size
            own = z[rows]
            mean = (sums - own.sum(axis=1))[:, None] / others
            rest = scatter - own.swapaxes(1, 2) @ own - others * mean.swapaxes(1, 2) @ mean
            variance = np.maximum(rest.diagonal(axis1=1, axis2=2) / total, floor)[:, None]
            covariance = rest / total + (shrinkage * variance + (slack / fitted.spread) ** 2) * np.eye(width)
            away = own - mean
            solved = np.linalg.solve(covariance, away.swapaxes(1, 2)).swapaxes(1, 2)
            terms = away * solved + fitted.rise * np.maximum(away, 0) ** 2 / variance
            novelty[rows] = fitted.offset * total / others + terms.sum(axis=2)
    return novelty
