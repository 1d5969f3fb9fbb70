"""What a reference's truth teaches about objects: a correction to the log-odds that their signs give.

It is a logistic regression with a bent line for each feature. Its penalty pulls it towards no correction, so
little truth changes little.
"""

from dataclasses import dataclass

import numpy as np

from dubio.monitor.groups import deal_folds
from dubio.monitor.objects.odds import expit, log_expit

#: A feature is stretched so that these quantiles of it lie where a normal variable's do, and bends at 0.
_QUANTILES = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)
_STRETCHED = (-2.3, -1.3, -0.5, 0.0, 0.5, 1.3, 2.3)
_RIDGE = 30.0
#: The overall share of wrong objects, and how far the signs are trusted, are learnt sooner than the rest.
_LEVEL, _TRUST = 10.0, 3.0
_FOLDS, _MOST_STEPS = 5, 50


@dataclass(frozen=True)
class Lesson:
    #: The kinds of evidence whose scores it reads.
    kinds: list[str]
    #: One row of quantiles for each feature.
    knots: np.ndarray
    weights: np.ndarray

    def corrected(self, features: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
        return log_odds + (_terms(features, log_odds, self.knots) * self.weights).sum(axis=1)

    def try_out(self, features: int) -> None:
        if self.knots.shape != (features, len(_QUANTILES)) or self.weights.shape != (2 + 2 * features,):
            raise ValueError("what was learnt of objects does not match their features")
        if (np.diff(self.knots) < 0).any():
            raise ValueError("the quantiles of an object's feature do not rise")


def learn(
    kinds: list[str],
    features: np.ndarray,
    log_odds: np.ndarray,
    is_wrong: np.ndarray,
    groups: np.ndarray,
    rng: np.random.Generator,
) -> Lesson | None:
    """None unless the correction ranks held-out groups better than the signs alone do."""
    known = [own[~np.isnan(own)] for own in features.T]
    knots = np.array([np.quantile(own if len(own) else [0.0], _QUANTILES) for own in known])
    terms = _terms(features, log_odds, knots)
    groups = np.unique(groups, return_inverse=True)[1]
    folds = deal_folds(groups if groups.any() else np.arange(len(groups)), _FOLDS, rng)
    gain = 0.0
    for fold in range(folds.max() + 1):
        held = folds == fold
        weights = _regression(terms[~held], log_odds[~held], is_wrong[~held])
        gain += _pairs_in_order(log_odds[held] + terms[held] @ weights, is_wrong[held])
        gain -= _pairs_in_order(log_odds[held], is_wrong[held])
    return Lesson(kinds, knots, _regression(terms, log_odds, is_wrong)) if gain > 0 else None


def _terms(features: np.ndarray, log_odds: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A missing value stands at the median."""
    stretched = np.empty(features.shape)
    for place, own in enumerate(knots):
        distinct, which = np.unique(own, return_inverse=True)
        heights = np.bincount(which, _STRETCHED) / np.bincount(which)
        heights -= heights[which[len(which) // 2]]
        stretched[:, place] = np.nan_to_num(np.interp(features[:, place], distinct, heights))
    return np.column_stack([np.full(len(log_odds), _LEVEL), _TRUST * log_odds, stretched, np.abs(stretched)])


def _regression(terms: np.ndarray, offsets: np.ndarray, is_wrong: np.ndarray) -> np.ndarray:
    """By Newton's method. A step is halved until it helps, since the signs may start far off."""
    signs = np.where(is_wrong, 1.0, -1.0)

    def loss(weights: np.ndarray) -> float:
        return _RIDGE / 2 * weights @ weights - log_expit(signs * (offsets + terms @ weights)).sum()

    weights = np.zeros(terms.shape[1])
    for _ in range(_MOST_STEPS):
        chances = expit(offsets + terms @ weights)
        curvature = (terms.T * (chances * (1 - chances))) @ terms + _RIDGE * np.eye(len(weights))
        step = np.linalg.solve(curvature, terms.T @ (chances - is_wrong) + _RIDGE * weights)
        before = loss(weights)
        while np.abs(step).max() > 1e-4 and loss(weights - step) > before:
            step /= 2
        weights = weights - step
        if np.abs(step).max() <= 1e-4:
            break
    return weights


def _pairs_in_order(log_odds: np.ndarray, is_wrong: np.ndarray) -> float:
    """How many pairs of a wrong and a right object put the wrong one first."""
    return float(np.searchsorted(np.sort(log_odds[~is_wrong]), log_odds[is_wrong]).sum())
