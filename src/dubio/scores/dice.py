"""Dice between two masks."""

from collections import Counter

import numpy as np
from numpy.typing import ArrayLike

from dubio.errors import InputError
from dubio.scores.labels import check_label, whole_labels

_PIECE = 2**22  # counting widens labels to 8 bytes, so it goes by pieces


def dice_of_counts(shared: np.ndarray, sizes: np.ndarray, average: str) -> np.ndarray:
    """Dice from each class's intersection and summed areas, which run along the last axis."""
    if average == "micro":
        shared, sizes = shared.sum(axis=-1, keepdims=True), sizes.sum(axis=-1, keepdims=True)
    elif average != "macro":
        raise InputError(f"There is no Dice average {average!r}. Choose macro or micro.")
    present = (sizes > 0).sum(axis=-1)
    total = (2 * shared / np.maximum(sizes, 1)).sum(axis=-1)
    return np.where(present > 0, total / np.maximum(present, 1), 1.0)


def _count(labels: np.ndarray) -> dict[int, int]:
    if labels.size and labels.min() >= 0 and labels.max() < 2**16:
        counts = np.bincount(labels)
        found = np.flatnonzero(counts)
        counts = counts[found]
    else:
        found, counts = np.unique(labels, return_counts=True)
    return dict(zip(found.tolist(), counts.tolist(), strict=True))


class DiceCounts:
    """Dice of a case that arrives in pieces."""

    def __init__(self, *, background: int | None = 0, ignore: int | None = None) -> None:
        check_label("background", background)
        check_label("ignore", ignore)
        self._background, self._ignore = background, ignore
        self._shared: Counter[int] = Counter()
        self._sizes: Counter[int] = Counter()

    def add(self, predicted: ArrayLike, truth: ArrayLike) -> None:
        ours, theirs = whole_labels(predicted, "The predicted mask"), whole_labels(truth, "The true mask")
        if ours.squeeze().shape != theirs.squeeze().shape:
            raise InputError(
                f"The predicted mask has shape {ours.shape} and the true mask {theirs.shape}. "
                "Give both on the same grid."
            )
        ours, theirs = ours.ravel(), theirs.ravel()
        for start in range(0, ours.size, _PIECE):
            a, b = ours[start : start + _PIECE], theirs[start : start + _PIECE]
            if self._background is not None:
                either = (a != self._background) | (b != self._background)
                a, b = a[either], b[either]
            if self._ignore is not None:
                valid = (a != self._ignore) & (b != self._ignore)
                a, b = a[valid], b[valid]
            self._sizes.update(_count(a))
            self._sizes.update(_count(b))
            self._shared.update(_count(a[a == b]))

    def _classes(self) -> list[int]:
        return sorted(label for label in self._sizes if label != self._background)

    def by_class(self) -> dict[int, float]:
        """Dice of each class, other than background, that is in either mask."""
        return {label: 2 * self._shared[label] / self._sizes[label] for label in self._classes()}

    def value(self, average: str = "macro") -> float:
        shared, sizes = (
            np.array([c[label] for label in self._classes()]) for c in (self._shared, self._sizes)
        )
        return float(dice_of_counts(shared, sizes, average))


def dice(
    predicted: ArrayLike,
    truth: ArrayLike,
    *,
    background: int | None = 0,
    ignore: int | None = None,
    average: str = "macro",
) -> float:
    """Dice between two masks of class labels. Two empty masks give 1, and one empty mask gives 0.

    Args:
        predicted, truth: Masks of the same shape.
        background: The class that is not scored, or None to score all.
        ignore: Pixels with this label in either mask are left out.
        average: "macro" is the mean over the classes in either mask; "micro" pools their pixels.

    >>> dice([0, 1, 1, 2], [0, 1, 2, 2], average="micro")
    0.6666666666666666
    """
    counts = DiceCounts(background=background, ignore=ignore)
    counts.add(predicted, truth)
    if counts.by_class() == {1: 0, 255: 0}:
        raise InputError(
            "The masks hold the labels 1 and 255, and agree on neither. If both mean foreground, compare "
            "`predicted > 0` with `truth > 0`. If 255 marks void, pass ignore=255."
        )
    return counts.value(average)
