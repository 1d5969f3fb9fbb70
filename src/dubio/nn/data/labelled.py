"""A classifier's training data: the split, label noise, normalisation and augmentation."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from dubio.nn.data.sets import ImageSet, Shape
from dubio.nn.recipes.sections import DataSettings

STATISTICS_SAMPLE = 2000


def augmented(images: Tensor, settings: DataSettings) -> Tensor:
    """Flip, shift by whole pixels, rotate and zoom each image, in one resampling. Black fills the gaps."""
    if not settings.augments:
        return images
    count, _, height, width = images.shape
    angle = (2 * torch.rand(count) - 1) * math.radians(settings.rotate)
    scale = 1 + (2 * torch.rand(count) - 1) * settings.zoom
    is_mirrored = torch.randint(2 if settings.flip else 1, (count,))
    mirror = torch.where(is_mirrored == 1, -1, 1)
    reach = round(settings.crop * min(height, width) if settings.crop < 1 else settings.crop)
    right, down = 2 * torch.randint(-reach, reach + 1, (2, count))
    cos, sin = angle.cos() / scale, angle.sin() / scale
    to_x = [cos * mirror, -sin * height / width, right / width]
    to_y = [sin * mirror * width / height, cos, down / height]
    matrices = torch.stack([*to_x, *to_y], 1).view(count, 2, 3)
    grid = affine_grid(matrices, list(images.shape), align_corners=False)
    return grid_sample(images, grid, align_corners=False)


def with_label_noise(targets: np.ndarray, classes: int, share: float, seed: int) -> np.ndarray:
    """Redraw a share of the labels among all classes, the right one included."""
    random = np.random.default_rng([seed, 1])
    return np.where(random.random(len(targets)) < share, random.integers(classes, size=len(targets)), targets)


def split(targets: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices for training and for validation. Every class keeps an example for training."""
    order = np.random.default_rng([seed, 2]).permutation(len(targets))
    _, first_of_each_class = np.unique(targets[order], return_index=True)
    spare = np.delete(order, first_of_each_class)
    validation = np.sort(spare[: round(share * len(targets))])
    return np.setdiff1d(order, validation), validation


def channel_statistics(images: ImageSet, shape: Shape) -> tuple[list[float], list[float], float]:
    """Each channel's mean and standard deviation, and the largest magnitude, over a spread of the images."""
    sample = np.arange(0, len(images), math.ceil(len(images) / STATISTICS_SAMPLE))
    sums, largest = torch.zeros(2, shape[0], dtype=torch.float64), 0.0
    for part in np.array_split(sample, math.ceil(len(sample) / 32)):
        batch = images.read(part, shape).double()
        sums += torch.stack([batch.sum((0, 2, 3)), batch.square().sum((0, 2, 3))])
        largest = max(largest, float(batch.abs().max()))
    mean, square = sums / (len(sample) * shape[1] * shape[2])
    deviation = (square - mean.square()).clamp_min(0).sqrt()
    return mean.tolist(), torch.where(deviation > 1e-6 * largest, deviation, 1).tolist(), largest


@dataclass
class LabelledImages:
    """The `Examples` of a classifier."""

    images: ImageSet
    targets: np.ndarray
    shape: Shape
    settings: DataSettings
    normalize: Callable[[Tensor], Tensor]

    @cached_property
    def fingerprint(self) -> str:
        return self.images.fingerprint() + hashlib.sha256(self.targets.tobytes()).hexdigest()

    def __len__(self) -> int:
        return len(self.images)

    def as_set(self, classes: list[str]) -> ImageSet:
        """The images with these targets as their labels, noise included."""
        return replace(self.images, labels=np.array(classes)[self.targets])

    def batch(self, indices: Tensor, *, augment: bool) -> tuple[Tensor, Tensor]:
        chosen = indices.numpy()
        images = self.images.read(chosen, self.shape)
        images = augmented(images, self.settings) if augment else images
        return self.normalize(images), torch.from_numpy(self.targets[chosen])
