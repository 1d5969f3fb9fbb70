"""Holds the new cases that are not flagged against the reference cases that would not be."""

from dataclasses import dataclass

import numpy as np

from dubio.monitor import defaults
from dubio.monitor.joint import JointMonitor
from dubio.monitor.parts import empty_predictions
from dubio.monitor.signoff.scoring import cross_fitted_scores, signs_of, target_of
from dubio.monitor.signoff.selection import Examples
from dubio.monitor.yardstick import Seen
from dubio.table.settings import is_from_votes

#: The other aspects look at the image alone, and say little of a prediction's errors.
_OF_THE_PREDICTION = ("map", "shape", "fit")


@dataclass(frozen=True)
class Comparison:
    #: The new cases that take part, and a score for each row of the batch.
    rows: np.ndarray
    scores: np.ndarray
    #: The reference cases that would not be flagged, and those that would be only narrowly.
    unflagged: np.ndarray
    borderline: np.ndarray
    #: A row for each reference case.
    examples: Examples


def compare(
    monitor: JointMonitor, seen: Seen, unflagged: np.ndarray, good: float | None, alpha: float
) -> Comparison:
    """By one score for all, so cases that lack one of its aspects take no part, on either side.

    A reference case whose outcome is unknown counts as bad, so it does not matter how the others were chosen.
    """
    outcomes = monitor.outcomes
    assert outcomes is not None
    names = _aspects_to_score(monitor, seen)
    aspects, has_map = {name: monitor.aspects[name] for name in names}, "map" in names
    of_reference = signs_of(
        outcomes.of_map if has_map else None,
        {name: aspect.z(aspect.reference_distance) for name, aspect in aspects.items()},
        np.isin(np.arange(monitor.size), outcomes.empty),
    )
    of_new = signs_of(
        seen.parts["map"].values if has_map else None,
        {name: aspect.z(seen.distances[name]) for name, aspect in aspects.items()},
        empty_predictions(seen.table),
    )
    has = monitor.yardstick.has(names)
    rows = np.all([unflagged, *(seen.parts[name].has for name in names)], axis=0)
    doubt = (_places_of_doubt(monitor) if has_map else []) or list(range(of_new.shape[1] - 1))
    groups, target = np.array(outcomes.groups), target_of(outcomes, good)
    target[monitor.strays] = np.nan
    held_out, as_new, scores = np.zeros(monitor.size), np.zeros(monitor.size), np.zeros(len(rows))
    held_out[has], as_new[has], scores[rows] = cross_fitted_scores(
        of_reference[has], of_new[rows], doubt, target[has], groups[has]
    )

    # Held out, a case looks a little more novel than a new one like it, which may just escape its flag.
    present = [name for name in monitor.aspects if seen.parts[name].has.any()] or names
    usual, nearly = (monitor.yardstick.unflagged_each(present, level) for level in (alpha, alpha / 2))
    bad = (outcomes.failed(good) | ~outcomes.known(good)) & nearly & has
    # A bad case must also count against a new one that is just like it.
    examples = Examples(np.where(bad, np.minimum(held_out, as_new), held_out), bad, groups, usual & has)
    return Comparison(rows, scores, usual, nearly & ~usual, examples)


def _aspects_to_score(monitor: JointMonitor, seen: Seen) -> list[str]:
    """Those that at least half of the batch has, and half of the reference."""
    judged = max(np.any([part.has for part in seen.parts.values()], axis=0).sum(), 1)
    shares = {
        name: min(seen.parts[name].has.sum() / judged, monitor.yardstick.has([name]).mean())
        for name in monitor.aspects
    }
    common = [name for name in _OF_THE_PREDICTION if shares.get(name, 0) >= 0.5]
    return common if common and monitor.yardstick.has(common).any() else [max(shares, key=shares.__getitem__)]


def _places_of_doubt(monitor: JointMonitor) -> list[int]:
    scores = monitor.aspects["map"].scores
    from_votes = is_from_votes(monitor.settings)
    return [scores.index(name) for name in defaults.doubt_scores(scores, from_votes=from_votes)]
