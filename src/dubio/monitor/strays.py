"""Finds the cases that do not belong with the rest: strays in a reference, or in a batch that has none.

Several strays of one kind hide each other, since each looks ordinary beside the others. So the search starts
from the cases nearest the median, and lets the others back in by steps.
"""

import math
from typing import NamedTuple

import numpy as np

from dubio.monitor import defaults
from dubio.monitor.aspects import ByAspect, cross_fitted, joined, standing
from dubio.monitor.flags import as_novel
from dubio.monitor.groups import deal_folds
from dubio.monitor.parts import Part, Parts
from dubio.monitor.priority import fit_doubt

_FOLDS = 5
#: The search fits on at most about so many cases.
_MOST_FITTED = 1000


class Apart(NamedTuple):
    """Which cases lie apart from the rest."""

    #: Nothing is fitted on these, since they would make cases like them look ordinary.
    suspect: np.ndarray
    #: Those of them that are so far apart that a p-value does not count them in full.
    stray: np.ndarray


def find_apart(parts: Parts, groups: np.ndarray, exempt: np.ndarray, seed: int) -> Apart:
    """Search a reference. The `exempt` are never suspect."""
    held_back, z = _search(parts, groups, exempt, defaults.SUSPECTED_SHARES, seed)
    stray = held_back & (joined(z) > defaults.STRAY_NOVELTY)
    # Every reference has some hard cases, with an odd map and mask, on which the model is unsure.
    allowance = np.where(_is_unsure(parts, len(groups)), defaults.UNSURE_ALLOWANCE, 1)
    z = {name: values / allowance if name in ("map", "shape") else values for name, values in z.items()}
    return Apart(stray | (held_back & (_farness(z) > defaults.SUSPECT_Z)), stray)


def _is_unsure(parts: Parts, count: int) -> np.ndarray:
    """Which cases have more doubt than most. Without a score of doubt, any may."""
    part = parts.get("map")
    if part is None or not (weights := defaults.doubt_weights(part.scores)):
        return np.ones(count, bool)
    return ~(fit_doubt(part.of(part.has), weights)(part.values) < 0)


def find_outside_bulk(parts: Parts, groups: np.ndarray, seed: int) -> np.ndarray:
    """Which cases of a batch, a quarter at most, are too far from the rest to be part of its yardstick."""
    suspected, z = _search(parts, groups, np.zeros(len(groups), bool), (0.25, 0.25), seed)
    return suspected & (_farness(z) > defaults.SUSPECT_Z)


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


def p_values_beside_strays(novelty: np.ndarray, ordinary: np.ndarray, strays: np.ndarray) -> np.ndarray:
    """The share of the reference, with the case itself, that is at least as novel. Both arrays are sorted.

    Counted in full, strays would use up the false-alarm rate, and nothing would be flagged. Left out, any
    that are rare but ordinary would add to it. So together they count for no more than the ordinary cases
    that are as novel, and a half. Flags then keep their rate while such cases make up about half of it.
    """
    others = as_novel(novelty, ordinary)
    return (1 + others + np.minimum(as_novel(novelty, strays), others + 0.5)) / (
        len(ordinary) + len(strays) + 1
    )
