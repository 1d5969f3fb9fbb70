"""Finds the cases that do not belong with the rest: strays in a reference, or in a batch that has none.

Several strays of one kind hide each other, since each looks ordinary beside the others. So the search starts
from the cases nearest the median, and lets the others back in by steps.
"""

import math

import numpy as np

from dubio.monitor import defaults
from dubio.monitor.aspects import ByAspect, cross_fitted, joined, standing
from dubio.monitor.groups import deal_folds
from dubio.monitor.parts import Part, Parts

_FOLDS = 5
#: The search fits on at most about so many cases.
_MOST_FITTED = 1000


def find_strays(parts: Parts, groups: np.ndarray, exempt: np.ndarray, seed: int) -> np.ndarray:
    """Which reference cases are set far apart from all the others. The `exempt` never are."""
    suspected, z = _search(parts, groups, exempt, defaults.SUSPECTED_SHARES, seed)
    return suspected & (_farness(z) > defaults.STRAY_Z)


def find_outside_bulk(parts: Parts, groups: np.ndarray, seed: int) -> np.ndarray:
    """Which cases of a batch, a quarter at most, are too far from the rest to be part of its yardstick."""
    suspected, z = _search(parts, groups, np.zeros(len(groups), bool), (0.25, 0.25), seed)
    return suspected & (_farness(z) > defaults.STRAY_Z)


def _farness(z: ByAspect) -> np.ndarray:
    return np.nan_to_num(list(z.values())).max(axis=0)


def _search(
    parts: Parts, groups: np.ndarray, exempt: np.ndarray, shares: tuple[float, ...], seed: int
) -> tuple[np.ndarray, ByAspect]:
    """The farthest cases, as many as the last of `shares`, and every case's z against the others."""
    rng = np.random.default_rng(seed)
    folds = deal_folds(groups, _FOLDS, rng)
    sampled = rng.permutation(len(groups)) < _MOST_FITTED
    suspected = np.zeros(len(groups), bool)
    z = {name: standing(_from_median(part), ~suspected) for name, part in parts.items()}
    for share in shares:
        order = np.argsort(np.where(exempt, np.inf, -joined(z)), kind="stable")
        suspected = np.isin(np.arange(len(order)), order[: math.ceil(share * len(order))]) & ~exempt
        distances = {
            name: cross_fitted(name, part, sampled & ~suspected, folds) for name, part in parts.items()
        }
        z = {name: standing(distance, ~suspected) for name, distance in distances.items()}
    return suspected, z


def _from_median(part: Part) -> np.ndarray:
    """A distance that a few cases cannot sway, as they can one that rests on correlations."""
    values = np.ma.masked_invalid(part.values[part.has])
    away = np.abs(values - np.ma.median(values, axis=0))
    distance = np.full(len(part.has), np.nan)
    distance[part.has] = 1 + ((away / away.mean(axis=0)).filled(0) ** 2).sum(axis=1)
    return distance


def discounted(novelty: np.ndarray, strays: np.ndarray) -> np.ndarray:
    """The sorted values that a new case is ranked among.

    Counted in full, strays would use up the false-alarm rate, and nothing would be flagged. Left out, any
    that are rare but ordinary would add to it. So each takes the value of one of the most novel ordinary
    cases: the first, the third, the fifth and so on.
    """
    ordinary, own = np.sort(novelty[~strays])[::-1], np.sort(novelty[strays])[::-1]
    stand_ins = ordinary[::2][: len(own)]
    return np.sort(np.concatenate([ordinary, np.minimum(own[: len(stand_ins)], stand_ins)]))
