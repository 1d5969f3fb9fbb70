"""Conformal selection (Jin and Candès, 2023), for a reference whose cases may come in groups."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

#: Keeps rounding from splitting a tie.
_SLACK = 1e-9


@dataclass(frozen=True)
class Examples:
    """Reference cases or structures that are exchangeable with new ones. A lower score is safer."""

    scores: np.ndarray
    bad: np.ndarray
    groups: np.ndarray

    def p_values(self, scores: np.ndarray) -> np.ndarray:
        """For each new score, how likely a case is to be both bad and at least as safe."""
        if not len(self.scores):
            return np.ones(len(scores))
        group_size = len(self.groups) / len(np.unique(self.groups))
        order = np.argsort(self.scores[self.bad], kind="stable")
        of_bad = self.scores[self.bad][order]
        counts = np.arange(len(order) + 1) + _clumps(self.groups[self.bad][order], group_size)
        safer = np.searchsorted(of_bad, scores + _SLACK, "right")
        step = np.diff(counts, prepend=counts[0])[safer]
        count = counts[safer] - step * (1 - self._way_to_the_next(scores, of_bad, safer))
        return count / (len(self.scores) + group_size)

    def _way_to_the_next(self, scores: np.ndarray, of_bad: np.ndarray, safer: np.ndarray) -> np.ndarray:
        """How far each score is from one bad example to the next, by the good ones between. 1 on a tie.

        The published method draws this at random. Here the safer case goes first, which adds no risk as
        long as it is not the likelier one to be bad.
        """
        every = np.sort(self.scores)
        ends = np.concatenate([[0], np.searchsorted(every, of_bad, "right"), [len(every) + 1]])
        passed = np.searchsorted(every, scores + _SLACK, "right") + 1 - ends[safer]
        is_tie = np.searchsorted(of_bad, scores - _SLACK) < safer
        return np.where(is_tie, 1, np.minimum(passed / np.maximum(np.diff(ends)[safer], 1), 1))


def _clumps(groups: np.ndarray, group_size: float) -> np.ndarray:
    """How many bad cases a new bad one brings along, itself included, going by the first 0, 1, 2… of these.

    Independent cases bring 1. Until some are seen, a whole group is taken to fail together.
    """
    earlier = pd.Series(groups).groupby(groups).cumcount().to_numpy()
    squares = np.concatenate([[0], np.cumsum(2 * earlier + 1)])
    return (squares + group_size**2) / (np.arange(len(squares)) + group_size)


def selected(p_values: np.ndarray, risk: float) -> np.ndarray:
    """Benjamini and Hochberg's rule."""
    rising = np.sort(p_values)
    within = rising[rising * len(rising) <= risk * np.arange(1, len(rising) + 1) * (1 + _SLACK)]
    return p_values <= within.max(initial=0)
