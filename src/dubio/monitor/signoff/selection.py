"""Conformal selection (Jin and Candès, 2023), for a reference whose cases may come in groups."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

#: Keeps rounding from splitting a tie.
_SLACK = 1e-9
#: A smaller batch says too little of how many cases pass, so the reference has a say in that.
_FULL_BATCH = 30


@dataclass(frozen=True)
class Examples:
    """The reference's cases or structures. A lower score is safer."""

    scores: np.ndarray
    bad: np.ndarray
    groups: np.ndarray
    #: Which of them stand for the new ones. The others only count against those, if they are bad.
    usual: np.ndarray

    def accepted(self, scores: np.ndarray, risk: float, cases: int) -> np.ndarray:
        """Which new scores pass Benjamini and Hochberg's rule. They come from so many `cases`.

        By that rule alone, a lone case passes if its chance of being both bad and accepted is the risk.
        Over many small batches, far more of the accepted would then be bad.
        """
        if not (self.usual.any() and len(scores)):
            return np.zeros(len(scores), bool)
        p_values, own = self.p_values(scores), self.p_values(self.scores[self.usual])
        limits = np.concatenate([p_values, own])
        of_batch, of_reference = (
            _as_low(p_values, limits) / len(scores),
            (_as_low(own, limits) + 1) / (len(own) + 1),
        )
        share = of_batch - max(1 - cases / _FULL_BATCH, 0) * np.maximum(of_batch - of_reference, 0)
        return p_values <= limits[limits <= risk * share * (1 + _SLACK)].max(initial=0)

    def p_values(self, scores: np.ndarray) -> np.ndarray:
        """For each new score, how likely a case is to be both bad and at least as safe."""
        order = np.argsort(self.scores[self.bad], kind="stable")
        of_bad, sizes = self.scores[self.bad][order], group_sizes(self.groups[self.usual])
        clumps = _clumps(self.groups[self.bad][order], sizes)
        counts = np.arange(len(clumps)) + clumps
        safer = np.searchsorted(of_bad, scores + _SLACK, "right")
        step = np.diff(counts, prepend=counts[0])[safer]
        count = counts[safer] - step * (1 - self._way_to_the_next(scores, of_bad, safer))
        return count / (sizes.sum() + clumps[0])

    def _way_to_the_next(self, scores: np.ndarray, of_bad: np.ndarray, safer: np.ndarray) -> np.ndarray:
        """How far each score is from one bad example to the next, by the good ones between. 1 on a tie.

        The published method draws this at random. Here the safer case goes first, which adds no risk as
        long as it is not the likelier one to be bad.
        """
        every = np.sort(self.scores[self.usual | self.bad])
        ends = np.concatenate([[0], np.searchsorted(every, of_bad, "right"), [len(every) + 1]])
        passed = np.searchsorted(every, scores + _SLACK, "right") + 1 - ends[safer]
        is_tie = np.searchsorted(of_bad, scores - _SLACK) < safer
        return np.where(is_tie, 1, np.minimum(passed / np.maximum(np.diff(ends)[safer], 1), 1))


def _as_low(p_values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.sort(p_values), limits * (1 + _SLACK), "right")


def group_sizes(groups: np.ndarray) -> np.ndarray:
    return np.unique(groups, return_counts=True)[1]


def _clumps(groups: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """How many bad cases a new bad one brings along, itself included, going by the first 0, 1, 2… of these.

    Independent cases bring 1. One more group is taken to fail whole, which is all there is to go by at first.
    """
    earlier = pd.Series(groups).groupby(groups).cumcount().to_numpy()
    squares = np.concatenate([[0], np.cumsum(2 * earlier + 1)])
    return (squares + np.mean(sizes**2)) / (np.arange(len(squares)) + np.mean(sizes))
