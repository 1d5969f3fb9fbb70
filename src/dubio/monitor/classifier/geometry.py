"""Distances between embeddings. Rows are taken in blocks, so that memory does not grow with the batch."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

#: The most numbers in any one array of a block.
_BLOCK = 2**22


def unit_length(embeddings: np.ndarray) -> np.ndarray:
    """As float64. A zero embedding has no direction, and stays zero."""
    values = embeddings.astype(np.float64)
    lengths = np.linalg.norm(values, axis=1, keepdims=True)
    return values / np.where(lengths > 0, lengths, 1)


def row_blocks(count: int, width: int) -> Iterator[slice]:
    """For `count` rows that each take `width` numbers."""
    step = max(_BLOCK // width, 1)
    return (slice(start, start + step) for start in range(0, count, step))


def squared_distances(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    squares = np.einsum("ij,ij->i", ours, ours)[:, None] + np.einsum("ij,ij->i", theirs, theirs)
    return np.maximum(squares - 2 * (ours @ theirs.T), 0)


def smallest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of each row's smallest values, in rising order. There are fewer if the rows are shorter."""
    places = np.argpartition(values, min(count, values.shape[1]) - 1, axis=1)[:, :count]
    order = np.lexsort((places, np.take_along_axis(values, places, axis=1)))
    return np.take_along_axis(places, order, axis=1)


@dataclass(frozen=True)
class ClassGaussians:
    """A mean for each class and one covariance for all, in a form that is never larger than the cases."""

    means: np.ndarray
    #: The precision is (I − directionsᵀ · directions) / ridge.
    directions: np.ndarray
    ridge: float

    def distance(self, points: np.ndarray) -> np.ndarray:
        """The Mahalanobis distance to the nearest mean."""
        squares, means_along = np.empty(len(points)), self.means @ self.directions.T
        for rows in row_blocks(len(points), max(self.means.shape)):
            along = squared_distances(points[rows] @ self.directions.T, means_along)
            squares[rows] = (squared_distances(points[rows], self.means) - along).min(axis=1)
        return np.sqrt(np.maximum(squares, 0) / self.ridge)


def fit_gaussians(points: np.ndarray, classes: np.ndarray, shrinkage: float) -> ClassGaussians:
    """The share `shrinkage` of the points' mean variance is added to the covariance's diagonal.

    That is their variance over all classes, since within classes of one case each there is none.
    """
    from scipy.linalg import solve_triangular

    _, places, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    means = np.array([points[places == place].mean(axis=0) for place in range(len(sizes))])
    ridge = shrinkage * max(float(points.var(axis=0).mean()), 1e-8)
    root = (points - means[places]) / np.sqrt(len(points))  # the covariance is rootᵀ · root
    if len(root) > root.shape[1]:
        root = np.linalg.qr(root, mode="r")
    # By Woodbury's identity, the matrix to invert has the smaller of the two sizes.
    lower = np.linalg.cholesky(root @ root.T + ridge * np.eye(len(root)))
    return ClassGaussians(means, solve_triangular(lower, root, lower=True), ridge)
