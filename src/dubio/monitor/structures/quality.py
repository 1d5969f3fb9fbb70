"""Each structure's expected Dice. One regression serves all classes, since one class has too few cases."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dubio.monitor.quality import Quality, fit_quality
from dubio.monitor.reference import FEWEST_CASES

#: The mean over all classes counts as so many cases of each.
_POOLED_CASES = 3


@dataclass(frozen=True)
class StructureQuality:
    #: Each class's mean 1 − Dice: in the first row where it is absent, and in the second where predicted.
    errors: np.ndarray
    of_present: Quality
    #: None if the reference had too few absent structures to tell how often an absence is right.
    of_absent: Quality | None

    def estimate(
        self, signs: np.ndarray, present: np.ndarray, wanted: np.ndarray, alpha: float
    ) -> np.ndarray:
        """As `Quality.estimate`, for each structure that is `wanted`. `signs` is (cases, classes, any)."""
        unknown = present.shape[1] - self.errors.shape[1]
        features = _features(signs, present, np.pad(self.errors, ((0, 0), (0, unknown))))
        wanted = wanted & (np.arange(present.shape[1]) < self.errors.shape[1])
        estimates = np.full((*present.shape, 3), np.nan)
        for quality, chosen in ((self.of_present, wanted & present), (self.of_absent, wanted & ~present)):
            if quality is not None:
                estimates[chosen] = quality.estimate(features[chosen], alpha)
        return estimates


def fit_structure_quality(
    signs: np.ndarray, present: np.ndarray, dice: np.ndarray, folds: np.ndarray, seed: int
) -> StructureQuality | None:
    """`signs` are held out by these `folds`, and so is each class's mean error. Dice is NaN where unknown."""
    errors = np.stack([np.where(present == state, 1 - dice, np.nan) for state in (False, True)], axis=1)
    features = np.zeros((*dice.shape, signs.shape[-1] + 1))
    for fold in np.unique(folds):
        own = folds == fold
        features[own] = _features(signs[own], present[own], _mean_errors(errors[~own]))
    rng = np.random.default_rng(seed)

    def fitted(chosen: np.ndarray) -> Quality | None:
        chosen = chosen & ~np.isnan(dice)
        groups = pd.factorize(folds[np.nonzero(chosen)[0]])[0]
        if chosen.any(axis=1).sum() < FEWEST_CASES or not groups.any():
            return None
        return fit_quality(features[chosen], dice[chosen], groups, rng)

    if (of_present := fitted(present)) is None:
        return None
    return StructureQuality(_mean_errors(errors), of_present, fitted(~present))


def _mean_errors(errors: np.ndarray) -> np.ndarray:
    counts, sums = (~np.isnan(errors)).sum(axis=0), np.nansum(errors, axis=0)
    pooled = sums.sum(axis=1, keepdims=True) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return (sums + _POOLED_CASES * pooled) / (counts + _POOLED_CASES)


def _features(signs: np.ndarray, present: np.ndarray, errors: np.ndarray) -> np.ndarray:
    return np.concatenate([signs, np.where(present, errors[1], errors[0])[..., None]], axis=-1)
