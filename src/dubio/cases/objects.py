"""Tells masks that number their objects from masks that number classes."""

from itertools import pairwise

import numpy as np

from dubio.cases.tally import Tally

#: No model has more classes in one case.
MOST_CLASSES = 1000
#: Fewer labels than this count from 1 without a gap in most tasks.
_MANY = 10
#: How far a number moves between two cases, as a share of the side. By chance it is 0.3 or more.
_WANDERING = 0.2


def may_number_objects(tallies: list[Tally]) -> bool:
    """Whether some mask has many labels, and nearly every mask counts from 1 without a gap."""
    numbers = _numbers(tallies)
    unbroken = sum(max(labels) == len(labels) for labels in numbers)
    return max(map(len, numbers), default=0) >= _MANY and unbroken >= 0.9 * len(numbers)


def number_objects(tallies: list[Tally]) -> bool:
    """Whether the values settle it: the count differs widely between cases, and a number keeps no place.

    Teeth and organs leave a gap where one is missing, and lie in about the same place in every case.
    """
    counts = set(map(len, _numbers(tallies)))
    if max(counts, default=0) > MOST_CLASSES:
        return True
    if not may_number_objects(tallies) or len(counts) < 3 or max(counts) < 1.5 * min(counts):
        return False
    return _numbers_wander(tallies)


def may_be_numbered(tallies: list[Tally]) -> bool:
    """For a user who asks for objects: whether there are many labels, and they do not lie as classes do."""
    numbers = _numbers(tallies)
    none_recurs = len(set().union(*numbers)) == sum(map(len, numbers))
    return max(map(len, numbers), default=0) >= _MANY and (none_recurs or _numbers_wander(tallies))


def _numbers_wander(tallies: list[Tally]) -> bool:
    moves = [
        max(abs(here - there) for here, there in zip(one.places[label], other.places[label], strict=False))
        for one, other in pairwise(tally for tally in tallies if tally.labels - {0})
        for label in (one.labels & other.labels) - {0}
    ]
    return bool(moves) and bool(np.median(moves) > _WANDERING)


def _numbers(tallies: list[Tally]) -> list[set[int]]:
    """The labels other than 0, of each mask that has any."""
    return [labels for tally in tallies if (labels := tally.labels - {0})]
