"""A set of images, with labels or without."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dubio.errors import InputError
from dubio.nn.data.images import Images


@dataclass
class ImageSet:
    """`labels` holds class names as text, so that sets from different places agree on what a class is."""

    images: Images
    labels: np.ndarray | None

    def __len__(self) -> int:
        return len(self.images)

    def select(self, indices: np.ndarray) -> Self:
        return type(self)(self.images.select(indices), None if self.labels is None else self.labels[indices])

    def sample(self, limit: int | None, seed: int) -> Self:
        if limit is None or limit >= len(self):
            return self
        return self.select(np.sort(np.random.default_rng(seed).permutation(len(self))[:limit]))

    def class_names(self) -> list[str]:
        """In alphabetical order, or in numerical order if all are numbers."""
        names = [str(name) for name in np.unique(self._labels())]
        return sorted(names, key=int) if all(name.removeprefix("-").isdecimal() for name in names) else names

    def targets(self, classes: list[str]) -> np.ndarray:
        """Each image's position in `classes`."""
        names, inverse = np.unique(self._labels(), return_inverse=True)
        if unknown := [str(name) for name in names if name not in classes]:
            raise InputError(
                f"{self.images.source}: has the class {unknown[0]!r}, which the training data lacks "
                f"({', '.join(classes[:12])}). Rename it, or give these images as --ood."
            )
        return np.array([classes.index(name) for name in names], np.int64)[inverse]

    def _labels(self) -> np.ndarray:
        if self.labels is None:
            raise InputError(
                f"{self.images.source}: has no labels. Give a folder that holds one folder for each class "
                "and no image beside them, or an npz with `images` and `labels`. "
                "For images/ and truth/, use the recipe unet-small."
            )
        return self.labels
