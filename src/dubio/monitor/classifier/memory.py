"""The reference's embeddings that a monitor keeps, and how far a case is from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dubio.monitor.classifier.geometry import (
    ClassGaussians,
    fit_gaussians,
    row_blocks,
    smallest,
    squared_distances,
    unit_length,
)
from dubio.monitor.groups import deal_folds
from dubio.table.columns import CLASS_DISTANCE, NEIGHBOUR_DISTANCE

#: The logarithm of the distance to the neighbours of the predicted class, over that to the other classes'.
RIVALRY = "rivalry"
DISTANCES = (NEIGHBOUR_DISTANCE, CLASS_DISTANCE, RIVALRY)

#: These two are part of the file's format, and tests/data/monitor-v2 pins them.
NEIGHBOURS, _SHRINKAGE = 5, 0.1
_FOLDS = 10
#: A monitor keeps at most so many embeddings, and so many of their numbers, unless that leaves too few.
_MOST_CASES, _MOST_NUMBERS, _FEWEST_CASES = 10_000, 2**23, 100
#: Embeddings are kept in half precision, so a smaller distance is none.
_RESOLUTION = 1e-3


@dataclass(frozen=True)
class Memory:
    #: Of unit length, as float16.
    embeddings: np.ndarray
    #: The place of each one's predicted class.
    predicted: list[int]

    @property
    def width(self) -> int:
        return int(self.embeddings.shape[1])

    @cached_property
    def _points(self) -> np.ndarray:
        return self.embeddings.astype(np.float64)

    @cached_property
    def _classes(self) -> np.ndarray:
        return np.array(self.predicted)

    @cached_property
    def _gaussians(self) -> ClassGaussians:
        return fit_gaussians(self._points, self._classes, _SHRINKAGE)

    def distances(self, embeddings: np.ndarray, predicted: np.ndarray) -> dict[str, np.ndarray]:
        """Each of `DISTANCES`, for new cases."""
        found = np.empty((len(DISTANCES), len(predicted)))
        for rows in row_blocks(len(predicted), max(self.embeddings.shape)):
            points = unit_length(embeddings[rows])
            near, rivalry = self._by_neighbours(squared_distances(points, self._points), predicted[rows])
            found[:, rows] = near, self._gaussians.distance(points), rivalry
        return dict(zip(DISTANCES, found, strict=True))

    def held_out(
        self, embeddings: np.ndarray, predicted: np.ndarray, groups: np.ndarray, kept: np.ndarray, seed: int
    ) -> dict[str, np.ndarray]:
        """The same for the reference, each without its own group. This memory is of its rows `kept`."""
        near, to_class, rivalry = np.empty((len(DISTANCES), len(predicted)))
        for rows in row_blocks(len(predicted), max(self.embeddings.shape)):
            squares = squared_distances(unit_length(embeddings[rows]), self._points)
            squares[groups[rows, None] == groups[kept]] = np.inf
            near[rows], rivalry[rows] = self._by_neighbours(squares, predicted[rows])
        folds = deal_folds(groups, _FOLDS, np.random.default_rng(seed))
        for fold in np.unique(folds):
            own, others = folds == fold, folds[kept] != fold
            gaussians = fit_gaussians(self._points[others], self._classes[others], _SHRINKAGE)
            to_class[own] = gaussians.distance(unit_length(embeddings[own]))
        return dict(zip(DISTANCES, (near, to_class, rivalry), strict=True))

    def _by_neighbours(self, squares: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where a class has too few cases the nearest others fill up, so a rare class is judged as well."""
        is_own = predicted[:, None] == self._classes
        own, others = (_nearest(np.where(side, squares, np.inf)) for side in (is_own, ~is_own))
        to_own, to_others = _mean_of_first(own, others), _mean_of_first(others, own)
        return to_own, np.log((to_own + _RESOLUTION) / (to_others + _RESOLUTION))


def _nearest(squares: np.ndarray) -> np.ndarray:
    return np.sqrt(np.take_along_axis(squares, smallest(squares, NEIGHBOURS), axis=1))


def _mean_of_first(distances: np.ndarray, spare: np.ndarray) -> np.ndarray:
    both = np.hstack([distances, spare])
    taken = np.isfinite(both) & (np.isfinite(both).cumsum(axis=1) <= NEIGHBOURS)
    return np.where(taken, both, 0).sum(axis=1) / taken.sum(axis=1)


def rows_to_keep(groups: np.ndarray, width: int, seed: int) -> np.ndarray:
    """All rows, or as many as a monitor keeps. Groups take turns, so that a few large ones cannot fill it."""
    most = min(_MOST_CASES, max(_MOST_NUMBERS // width, _FEWEST_CASES))
    order = np.random.default_rng(seed).permutation(len(groups))
    turns = pd.Series(order).groupby(groups[order]).cumcount().to_numpy()
    return np.sort(order[np.argsort(turns, kind="stable")[:most]])


def memory_of(embeddings: np.ndarray, predicted: np.ndarray) -> Memory:
    return Memory(unit_length(embeddings).astype(np.float16), predicted.tolist())
