"""Holds the new cases that are not flagged against the reference cases that would not be."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dubio.maps.measures import DISAGREEMENT
from dubio.monitor import defaults
from dubio.monitor.joint import JointMonitor
from dubio.monitor.signoff.scoring import cross_fitted_scores, signs_of, target_of
from dubio.monitor.signoff.selection import Examples
from dubio.monitor.yardstick import Seen


@dataclass(frozen=True)
class Comparison:
    """The new cases that have one choice of aspects, and the reference cases that have it too."""

    #: Which of the new cases, and their scores.
    rows: np.ndarray
    scores: np.ndarray
    #: Which of the reference's cases, and what they show.
    reference: np.ndarray
    examples: Examples

    def of(self, rows: np.ndarray) -> "Comparison":
        return replace(self, rows=self.rows & rows, scores=self.scores[rows[self.rows]])


def comparisons(
    monitor: JointMonitor, seen: Seen, unflagged: np.ndarray, good: float | None, alpha: float
) -> Iterator[Comparison]:
    """A case whose outcome is unknown counts as bad, so it does not matter how the others were chosen."""
    outcomes = monitor.outcomes
    assert outcomes is not None
    groups, bad = np.array(outcomes.groups), outcomes.failed(good) | ~outcomes.known(good)
    target = target_of(outcomes, good)
    target[monitor.strays] = np.nan
    for names, rows in seen.subsets(monitor.aspects):
        rows = rows & unflagged
        has, usual = monitor.yardstick.has(names), monitor.yardstick.unflagged(names, alpha)
        if not (rows.any() and usual.any()):
            continue
        has_map = "map" in names
        aspects = {name: monitor.aspects[name] for name in names}
        of_reference = signs_of(
            outcomes.of_map if has_map else None,
            {name: aspect.z(aspect.reference_distance) for name, aspect in aspects.items()},
        )
        of_new = signs_of(
            seen.parts["map"].values if has_map else None,
            {name: aspect.z(seen.distances[name]) for name, aspect in aspects.items()},
        )
        doubt = (_places_of_doubt(monitor) if has_map else []) or list(range(of_new.shape[1]))
        held_out, scores = cross_fitted_scores(
            of_reference[has], of_new[rows], doubt, target[has], groups[has]
        )
        yield Comparison(rows, scores, usual, Examples(held_out[usual[has]], bad[usual], groups[usual]))


def _places_of_doubt(monitor: JointMonitor) -> list[int]:
    scores = monitor.aspects["map"].scores
    from_votes = monitor.settings.get("measure") == [DISAGREEMENT]
    return [scores.index(name) for name in defaults.doubt_scores(scores, from_votes=from_votes)]
