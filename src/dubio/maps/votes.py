"""Turns several masks of one case into their majority and their disagreement, a block at a time."""

from itertools import combinations_with_replacement

import numpy as np

from dubio.maps.overlap import Overlap


class Ballot:
    """Takes each block of one case once, and keeps the sums that span them.

    A pixel's disagreement is the share of the pairs of masks that differ there, so it does not depend on the
    number of classes. Its label is the one with the most votes, and of equal ones the lowest.
    """

    def __init__(self, labels: set[int], masks: int, ignore: int | None) -> None:
        """`labels` are all that occur in any of the masks."""
        self._ignore = ignore
        self.overlap = Overlap.empty(np.array(sorted(labels - {ignore}), np.int64), masks)

    def count(self, votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The map and the labels of `votes`, which is (masks, ...)."""
        flat = votes.reshape(len(votes), -1)
        is_disputed = (flat[1:] != flat[0]).any(axis=0)
        # Masks agree nearly everywhere, and only the other pixels are compared pair by pair.
        disputed = flat[:, is_disputed]
        support = np.stack([(disputed == vote).sum(axis=0, dtype=np.int32) for vote in disputed])
        most = support.max(axis=0)
        winners = np.where(support == most, disputed, disputed.max(initial=0)).min(axis=0)

        masks = len(flat)
        values, labels = np.zeros(flat.shape[1], np.float32), flat[0].copy()
        values[is_disputed] = (masks**2 - support.sum(axis=0)) / (masks * (masks - 1))
        labels[is_disputed] = winners
        self._add_unanimous(flat[0][~is_disputed])
        is_valid = winners != self._ignore
        self._add_disputed(disputed[:, is_valid], winners[is_valid], most[is_valid] / masks)
        return values.reshape(votes.shape[1:]), labels.reshape(votes.shape[1:])

    def _add_unanimous(self, labels: np.ndarray) -> None:
        sums, sizes = self.overlap, self._sizes(labels)
        for total in (sums.mass, sums.hit, sums.area):
            total += sizes
        sums.agreement[np.triu_indices(len(sums.agreement))] += sizes

    def _add_disputed(self, votes: np.ndarray, winners: np.ndarray, shares: np.ndarray) -> None:
        """A class's share of the votes stands in for its probability."""
        sums = self.overlap
        sums.area[:] += self._sizes(winners)
        sums.hit[:] += self._sizes(winners, shares)
        for vote in votes:
            sums.mass[:] += self._sizes(vote) / len(votes)
        for one, other in combinations_with_replacement(range(len(sums.agreement)), 2):
            sums.agreement[one, other] += self._sizes(votes[one][votes[one] == votes[other]])

    def _sizes(self, labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """How many of these pixels each class has. Only the ignore label may be negative."""
        known = self.overlap.labels
        if self._ignore is not None and weights is None:
            labels = labels[labels != self._ignore]
        if known.max(initial=0) < 2**16:
            return np.bincount(labels, weights, minlength=known.max(initial=0) + 1)[known]
        return np.bincount(np.searchsorted(known, labels), weights, minlength=len(known))
