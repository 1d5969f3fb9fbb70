"""Each structure's expected Dice. One regression serves all classes, since one class has too few cases."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dubio.monitor.quality import Quality, with_all_errors
from dubio.monitor.reference import FEWEST_CASES

#: The mean over all classes counts as so many cases of each.
_POOLED_CASES = 3
#: Fewer than for cases, since there are many more structures to check.
_RESIDUALS = 500


@dataclass(frozen=True)
class StructureQuality:
    #: Each class's mean 1 − Dice: in the first row where it is absent, and in the second where predicted.
    errors: np.ndarray
    #: Likewise, how far off its estimates are beside the others'. A small organ needs a wider interval.
    scales: np.ndarray
    of_present: Quality
    #: None if the reference had too few absent structures to tell how often an absence is right.
    of_absent: Quality | None

    def estimate(
        self, signs: np.ndarray, present: np.ndarray, wanted: np.ndarray, alpha: float
    ) -> np.ndarray:
        """As `Quality.estimate`, for each structure that is `wanted`. `signs` is (cases, classes, any)."""
        features = self._features(signs, present)
        wanted = wanted & (np.arange(present.shape[1]) < self.errors.shape[1])
        estimates = np.full((*present.shape, 3), np.nan)
        for state, quality in enumerate((self.of_absent, self.of_present)):
            chosen = wanted & (present == state)
            if quality is not None:
                scales = self.scales[state, np.nonzero(chosen)[1]]
                estimates[chosen] = quality.estimate(features[chosen], alpha, scales)
        return estimates

    def losses(self, signs: np.ndarray, present: np.ndarray) -> np.ndarray:
        """The estimates as losses, which tie at neither end. NaN where there is no regression."""
        features, losses = self._features(signs, present), np.full(present.shape, np.nan)
        for state, quality in enumerate((self.of_absent, self.of_present)):
            if quality is not None:
                losses[present == state] = quality.by_fold(features[present == state]).mean(axis=1)
        return losses

    def _features(self, signs: np.ndarray, present: np.ndarray) -> np.ndarray:
        unknown = present.shape[1] - self.errors.shape[1]
        return _features(signs, present, np.pad(self.errors, ((0, 0), (0, unknown))))


def fit_structure_quality(
    signs: np.ndarray, present: np.ndarray, dice: np.ndarray, folds: np.ndarray, seed: int
) -> tuple[StructureQuality | None, np.ndarray]:
    """The estimator, and each structure's loss as estimated without its case.

    `signs` are held out by these `folds`, and so is each class's mean error. Dice is NaN where unknown.
    """
    errors = np.stack([np.where(present == state, 1 - dice, np.nan) for state in (False, True)], axis=1)
    features = np.zeros((*dice.shape, signs.shape[-1] + 1))
    for fold in np.unique(folds):
        own = folds == fold
        features[own] = _features(signs[own], present[own], _mean_errors(errors[~own]))
    rng = np.random.default_rng(seed)

    scales, held_out = np.ones((2, dice.shape[1])), np.full(dice.shape, np.nan)
    qualities: list[Quality | None] = []
    for state in (0, 1):
        chosen = (present == state) & ~np.isnan(dice)
        cases, classes = np.nonzero(chosen)
        groups = pd.factorize(folds[cases])[0]
        if len(set(cases)) < FEWEST_CASES or not groups.any():
            qualities.append(None)
            continue
        quality = with_all_errors(features[chosen], dice[chosen], groups, rng)
        held_out[present == state] = quality.by_fold(features[present == state]).mean(axis=1)
        held_out[chosen] = quality.by_fold(features[chosen])[np.arange(len(cases)), quality.folds]
        scales[state], own_scales = _scales(quality.errors, classes, dice.shape[1])
        qualities.append(replace(quality, errors=quality.errors / own_scales).sampled(_RESIDUALS, rng))
    of_absent, of_present = qualities
    if of_present is None:
        return None, held_out
    return StructureQuality(_mean_errors(errors), scales, of_present, of_absent), held_out


def _scales(errors: np.ndarray, classes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each class's mean error over that of all, and the same for each error's class without that error."""
    relative = (errors + 1e-9) / (errors.mean() + 1e-9)
    sums, counts = (np.bincount(classes, weights, count) + _POOLED_CASES for weights in (relative, None))
    return sums / counts, (sums[classes] - relative) / (counts[classes] - 1)


def _mean_errors(errors: np.ndarray) -> np.ndarray:
    counts, sums = (~np.isnan(errors)).sum(axis=0), np.nansum(errors, axis=0)
    pooled = sums.sum(axis=1, keepdims=True) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return (sums + _POOLED_CASES * pooled) / (counts + _POOLED_CASES)


def _features(signs: np.ndarray, present: np.ndarray, errors: np.ndarray) -> np.ndarray:
    return np.concatenate([signs, np.where(present, errors[1], errors[0])[..., None]], axis=-1)
