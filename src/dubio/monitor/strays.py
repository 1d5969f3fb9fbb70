"""Finds the cases that do not belong with the rest: strays in a reference, or in a batch that has none.

Several strays of one kind hide each other, since each looks ordinary beside the others. So the search starts
from the cases nearest the median, and lets the others back in by steps.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dubio.monitor import defaults
from dubio.monitor.aspects import ByAspect, cross_fitted, joined, standing
from dubio.monitor.flags import as_novel, way_to_the_next
from dubio.monitor.groups import deal_folds
from dubio.monitor.islands import find_islands
from dubio.monitor.parts import Part, Parts, rows_of
from dubio.monitor.priority import fit_doubt
from dubio.monitor.reference import FEWEST_CASES

_FOLDS = 5
#: The search fits on at most about so many cases.
_MOST_FITTED = 1000


class Apart(NamedTuple):
    """Which cases lie apart from the rest. Each field is a part of the one before."""

    #: No distance is fitted on these, since they would make cases like them look ordinary.
    far: np.ndarray
    #: Farther than a clean reference's hard cases are. The user is told of these.
    suspect: np.ndarray
    #: So far apart that nothing at all is learnt from them, and a p-value does not count them in full.
    stray: np.ndarray
    #: On an island. A p-value does not count them at all.
    left_out: np.ndarray


def find_apart(parts: Parts, groups: np.ndarray, exempt: np.ndarray, seed: int) -> Apart:
    """Search a reference. The `exempt` take no part, and are never suspect."""
    apart = np.zeros((len(Apart._fields), len(groups)), bool)
    searched = np.unique(groups[~exempt], return_inverse=True)[1]
    if len(searched) >= FEWEST_CASES and searched.any():
        apart[:, ~exempt] = _apart(rows_of(parts, ~exempt), searched, seed)
    return Apart(*apart)


def _apart(parts: Parts, groups: np.ndarray, seed: int) -> Apart:
    *_, (wider, wider_z), (held_back, z) = _search(parts, groups, defaults.SUSPECTED_SHARES, seed)
    unsure = _has_much_doubt(parts, len(groups))
    left_out = find_islands(parts, wider, _excused(wider_z, unsure), _sampled(groups, seed), groups)
    least = defaults.STRAY_NOVELTY + defaults.STRAY_NOVELTY_AN_ASPECT * len(z)
    stray = left_out | (held_back & (joined(z) > least))
    suspect = stray | (held_back & (_farness(_excused(z, unsure)) > defaults.FAR_Z))
    if list(parts) == ["map"]:  # its rate of false alarms is proven, unless the user is told of suspects
        return Apart(suspect, suspect, stray, left_out)
    return Apart(suspect | (held_back & (_farness(z) > defaults.FAR_Z)), suspect, stray, left_out)


def _excused(z: ByAspect, unsure: np.ndarray) -> ByAspect:
    """Every reference has some odd images, and hard cases with an odd map and mask and an unsure model."""
    of_output = np.where(unsure, defaults.UNSURE_ALLOWANCE, 1)
    return {
        name: values / (of_output if name in ("map", "shape") else defaults.IMAGE_ALLOWANCE)
        for name, values in z.items()
    }


def _has_much_doubt(parts: Parts, count: int) -> np.ndarray:
    """Which cases have more doubt than most. Without a score of doubt, any may."""
    part = parts.get("map")
    if part is None or not (weights := defaults.doubt_weights(part.scores)):
        return np.ones(count, bool)
    return ~(fit_doubt(part.of(part.has), weights)(part.values) < 0)


def find_outside_bulk(parts: Parts, exempt: np.ndarray, seed: int) -> np.ndarray:
    """Which cases of a batch, a quarter at most, are too far from the rest to be part of its yardstick."""
    outside, searched = np.zeros(len(exempt), bool), np.flatnonzero(~exempt)
    if len(searched) >= FEWEST_CASES:
        *_, (held_back, z) = _search(rows_of(parts, searched), np.arange(len(searched)), (0.25, 0.25), seed)
        outside[searched] = held_back & (_farness(z) > defaults.FAR_Z)
    return outside


def _farness(z: ByAspect) -> np.ndarray:
    return np.nan_to_num(list(z.values())).max(axis=0)


def _search(
    parts: Parts, groups: np.ndarray, shares: tuple[float, ...], seed: int
) -> Iterator[tuple[np.ndarray, ByAspect]]:
    """At each step the farthest cases, as many as its share, and every case's z against the others."""
    folds, sampled = deal_folds(groups, _FOLDS, np.random.default_rng(seed)), _sampled(groups, seed)
    suspected = np.zeros(len(groups), bool)
    z = {name: standing(_from_median(part), ~suspected) for name, part in parts.items()}
    for share in shares:
        order = np.argsort(-joined(z), kind="stable")
        suspected = np.isin(np.arange(len(order)), order[: math.ceil(share * len(order))])
        distances = {
            name: cross_fitted(name, part, sampled & ~suspected, folds) for name, part in parts.items()
        }
        z = {name: standing(distance, ~suspected) for name, distance in distances.items()}
        yield suspected, z


def _sampled(groups: np.ndarray, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(len(groups)) < _MOST_FITTED


def _from_median(part: Part) -> np.ndarray:
    """A distance that a few cases cannot sway, as they can one that rests on correlations."""
    values = np.ma.masked_invalid(part.values[part.has])
    away = np.abs(values - np.ma.median(values, axis=0))
    distance = np.full(len(part.has), np.nan)
    distance[part.has] = 1 + ((away / away.mean(axis=0)).filled(0) ** 2).sum(axis=1)
    return distance


def p_values_beside_strays(
    novelty: np.ndarray, ordinary: np.ndarray, strays: np.ndarray, *, interpolated: bool = False
) -> np.ndarray:
    """The share of the reference, with the case itself, that is at least as novel. Both arrays are sorted.

    Counted in full, strays would use up the false-alarm rate, and nothing would be flagged. Left out, any
    that are rare but ordinary would add to it. So together they count for less than the ordinary cases
    that are as novel. Flags then keep their rate while such cases make up about half of it.
    """
    others, beyond = as_novel(novelty, ordinary), as_novel(novelty, strays)
    count = others + np.clip(others - 1, 0, beyond) - interpolated * way_to_the_next(novelty, ordinary)
    # The smallest references have no rate to spare, and the half keeps them from flagging below a stray.
    return (1 + np.maximum(count, 0.5 * (beyond > 0))) / (len(ordinary) + len(strays) + 1)
