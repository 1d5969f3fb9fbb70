"""The score that cases are signed off by: the model's own doubt, and what the reference's outcomes teach."""

import numpy as np
import pandas as pd

from dubio.monitor import defaults
from dubio.monitor.aspects import ByAspect
from dubio.monitor.groups import deal_folds
from dubio.monitor.quality import as_logarithms, dice_loss, slopes_in_spreads
from dubio.monitor.reference import FEWEST_CASES
from dubio.monitor.signoff.outcomes import Outcomes

_FOLDS = 20


def signs_of(of_map: np.ndarray | None, z: ByAspect, empty: np.ndarray) -> np.ndarray:
    """A row for each case: the logarithms of its map's scores, if any, then its z in each other aspect.

    Empty masks are all alike, and must get the same signs whether or not they were held out of a fit.
    """
    columns = [] if of_map is None else list(as_logarithms(of_map).T)
    columns += [np.where(empty, 0, values) for name, values in z.items() if name != "map"]
    return np.column_stack([*columns, empty])


def target_of(outcomes: Outcomes, good: float | None) -> np.ndarray:
    """What the regression learns, NaN where unknown. A Dice says more than a mark does."""
    if good is not None and outcomes.has_dice.sum() >= FEWEST_CASES:
        return np.where(outcomes.has_dice, dice_loss(outcomes.dice), np.nan)
    return np.where(outcomes.known(good), outcomes.failed(good), np.nan)


def cross_fitted_scores(
    reference: np.ndarray, new: np.ndarray, doubt: list[int], target: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The reference's scores by regressions that did not see their groups, then both tables' by their mean.

    `doubt` are the columns of the signs that count without being learnt.
    """
    weights = np.zeros(reference.shape[1])
    weights[doubt] = 1 / len(doubt) / np.maximum(reference[:, doubt].std(axis=0), defaults.LEAST_SPREAD)
    folds = deal_folds(pd.factorize(groups)[0], _FOLDS, np.random.default_rng(0))
    learnt = np.array([_learnt(reference[folds != fold], target[folds != fold]) for fold in np.unique(folds)])
    # The signs are measured from their mean, so the regressions need no intercepts.
    centre, by_fold = reference.mean(axis=0), weights + defaults.TRUTH_WEIGHT * learnt
    held_out, mean = ((reference - centre) * by_fold[folds]).sum(axis=1), by_fold.mean(axis=0)
    return held_out, (reference - centre) @ mean, (new - centre) @ mean


def _learnt(signs: np.ndarray, target: np.ndarray) -> np.ndarray:
    """A slope for each sign. All are 0 if too few outcomes are known."""
    known = ~np.isnan(target)
    if known.sum() < FEWEST_CASES:
        return np.zeros(signs.shape[1])
    return slopes_in_spreads(signs[known], target[known])
