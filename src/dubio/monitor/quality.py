"""Expected Dice, with a cross-conformal interval (CV+ of Barber, Candès, Ramdas and Tibshirani)."""

import math
from dataclasses import dataclass

import numpy as np

from dubio.monitor.groups import deal_folds

_FOLDS = 20
#: More residuals than this would slow each check and hardly move the interval.
_RESIDUALS = 1000
_RIDGE = 10.0
_LEAST_SPREAD_OF_TARGET = 0.05
#: The regression is of log(1 − Dice + this), so that intervals widen where Dice is low,
#: on asinh(score / this), which is as good as the same logarithm and takes any number.
_MARGIN = 0.05
_ROUNDING = 1e-9
_CHUNK = 1024


@dataclass(frozen=True)
class Quality:
    """A ridge regression for each fold, fitted without it, and the held-out cases' errors."""

    #: One row a fold: the intercept, then a slope for each feature.
    coefficients: np.ndarray
    errors: np.ndarray
    folds: list[int]

    def estimate(self, values: np.ndarray, alpha: float, scales: np.ndarray | None = None) -> np.ndarray:
        """Columns: expected Dice, and the ends of an interval that misses a share alpha of cases.

        `scales` are each case's, if the errors were divided by those of their own cases.
        """
        by_fold = self.by_fold(values)
        losses = np.full((len(values), 3), [0, np.inf, -np.inf])
        losses[:, 0] = by_fold.mean(axis=1)
        rank = math.floor(alpha * (len(self.errors) + 1) + 1e-9)
        for first in range(0, len(values) if rank else 0, _CHUNK):
            rows = slice(first, first + _CHUNK)
            predicted = by_fold[rows][:, self.folds]
            errors = self.errors if scales is None else scales[rows, None] * self.errors
            losses[rows, 1] = np.partition(predicted + errors, -rank, axis=1)[:, -rank]
            losses[rows, 2] = np.partition(predicted - errors, rank - 1, axis=1)[:, rank - 1]
        dice = np.clip(1 + _MARGIN - np.exp(np.minimum(losses, 1)), 0, 1)
        low, high = np.clip([dice.min(axis=1) - _ROUNDING, dice.max(axis=1) + _ROUNDING], 0, 1)
        return np.column_stack([dice[:, 0], low, high])

    def by_fold(self, values: np.ndarray) -> np.ndarray:
        """Each case's `dice_loss` as each fold's regression estimates it."""
        return self.coefficients[:, 0] + np.einsum(
            "ni,ki->nk", as_logarithms(values), self.coefficients[:, 1:]
        )

    def sampled(self, most: int, rng: np.random.Generator) -> "Quality":
        kept = np.sort(rng.permutation(len(self.errors))[:most])
        return Quality(self.coefficients, self.errors[kept], np.array(self.folds)[kept].tolist())


def fit_quality(
    values: np.ndarray, dice: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> Quality:
    return with_all_errors(values, dice, groups, rng).sampled(_RESIDUALS, rng)


def with_all_errors(
    values: np.ndarray, dice: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> Quality:
    """It has an error for each case, in their order."""
    features, loss = as_logarithms(values), dice_loss(dice)
    folds = deal_folds(groups, _FOLDS, rng)
    coefficients = np.array([ridge(features[folds != k], loss[folds != k]) for k in range(folds.max() + 1)])
    errors = np.abs(loss - coefficients[folds, 0] - (features * coefficients[folds, 1:]).sum(axis=1))
    return Quality(coefficients, errors, folds.tolist())


def dice_loss(dice: np.ndarray) -> np.ndarray:
    return np.log(1 + _MARGIN - dice)


def as_logarithms(values: np.ndarray) -> np.ndarray:
    return np.arcsinh(values / _MARGIN)


def slopes_in_spreads(features: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Those of `ridge`, over the target's spread, so that they can be added to standardised weights."""
    return ridge(features, target)[1:] / max(float(target.std()), _LEAST_SPREAD_OF_TARGET)


def ridge(features: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The intercept, then a slope for each feature."""
    mean, spread = features.mean(axis=0), features.std(axis=0)
    spread = np.where(spread > 1e-9 * np.abs(mean), spread, np.inf)
    z = (features - mean) / spread
    slopes = np.linalg.solve(z.T @ z + _RIDGE * np.eye(len(mean)), z.T @ (target - target.mean())) / spread
    return np.concatenate([[target.mean() - slopes @ mean], slopes])
