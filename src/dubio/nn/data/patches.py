"""Training examples: patches cut at random from images of any size."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dubio.nn.data.reader import as_tensor
from dubio.nn.grids import end_margins
from dubio.nn.recipes.sections import SegmentationSettings

#: The share of augmented patches that are placed on foreground, which a large image may have little of.
ON_FOREGROUND = 1 / 3
#: At most this many foreground pixels of each image are kept to place them on.
ANCHORS = 1000
#: The standard deviation of the gain and offset that `contrast` draws.
CONTRAST = 0.1
BAND_VALUES = 2**22


@dataclass(frozen=True)
class Pair:
    #: (channels, *spatial), in the file's own type.
    image: np.ndarray
    #: (*spatial), with -1 where a pixel is ignored.
    truth: np.ndarray


class Moments(NamedTuple):
    """Each channel's mean and standard deviation."""

    mean: Tensor
    deviation: Tensor

    @classmethod
    def of(cls, images: Sequence[Tensor | np.ndarray]) -> "Moments":
        """Of images (channels, *spatial) taken together, a band at a time so that none is copied whole."""
        sizes, means, variances = [], [], []
        for image in images:
            values_in_a_row = math.prod(image.shape) // image.shape[1]
            step = max(1, BAND_VALUES // values_in_a_row)
            for start in range(0, image.shape[1], step):
                band = as_tensor(image[:, start : start + step]).float().flatten(1)
                variance, mean = torch.var_mean(band, 1, correction=0)
                sizes.append(band.shape[1])
                means.append(mean)
                variances.append(variance)
        shares = (means[0].new_tensor(sizes) / sum(sizes))[:, None]
        mean = (shares * torch.stack(means)).sum(0)
        about_the_mean = torch.stack(variances) + (torch.stack(means) - mean).square()
        deviation = (shares * about_the_mean).sum(0).sqrt()
        return cls(mean, torch.where(deviation > 1e-6 * mean.abs(), deviation, 1))

    @property
    def magnitude(self) -> float:
        """The root mean square of the strongest channel."""
        return float(self.mean.hypot(self.deviation).max())

    def standardize(self, image: Tensor) -> Tensor:
        """Give (channels, *spatial), on any device, mean 0 and deviation 1."""
        shape = (-1, *[1] * (image.ndim - 1))
        mean, deviation = (values.to(image.device).view(shape) for values in self)
        return (image.float() - mean) / deviation


class Patches:
    """The `Examples` of a segmenter: a patch of each image in turn, until there are `length`."""

    def __init__(
        self,
        pairs: Sequence[Pair],
        moments: Sequence[Moments],
        sides: tuple[int, ...],
        settings: SegmentationSettings,
        length: int,
    ) -> None:
        self.pairs, self.moments, self.sides = pairs, moments, sides
        self.augmentations, self.length = settings.augmentations, max(length, len(pairs))
        self.anchors = [_anchors(pair.truth, settings.background_class) for pair in pairs]

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for pair in self.pairs:
            for array in (pair.image, pair.truth):
                digest.update(f"{array.shape}{array.dtype}".encode())
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def __len__(self) -> int:
        return self.length

    def batch(self, indices: Tensor, *, augment: bool) -> tuple[Tensor, Tensor]:
        patches = [self._cut(index % len(self.pairs), augment) for index in indices.tolist()]
        images, targets = zip(*patches, strict=True)
        return torch.stack(images), torch.stack(targets)

    def _cut(self, index: int, augment: bool) -> tuple[Tensor, Tensor]:
        """A random patch of one image and its truth, padded where the image is too small."""
        pair, anchors, sides = self.pairs[index], self.anchors[index], self.sides
        turned = augment and "rotate" in self.augmentations and _with_probability(0.5)
        sides = (*sides[:-2], sides[-1], sides[-2]) if turned else sides
        room = np.maximum(np.subtract(pair.truth.shape, sides), 0)
        draws = torch.rand(len(sides), dtype=torch.float64).numpy()
        starts = (draws * (room + 1)).astype(int)
        if augment and len(anchors) and _with_probability(ON_FOREGROUND):
            anchor = anchors[int(torch.randint(len(anchors), ()))]
            starts = (anchor - (draws * sides).astype(int)).clip(0, room)
        region = tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))
        image = self.moments[index].standardize(as_tensor(pair.image[:, *region]))
        truth = torch.from_numpy(pair.truth[region].astype(np.int64))
        margins = end_margins(np.subtract(sides, truth.shape).tolist())
        image, truth = F.pad(image, margins), F.pad(truth, margins, value=-1)
        if turned:
            image, truth = image.rot90(1, (-2, -1)), truth.rot90(1, (-2, -1))
        return self._augmented(image, truth) if augment else (image, truth)

    def _augmented(self, image: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
        flippable = [-1] if "mirror" in self.augmentations else []
        if "flip" in self.augmentations:
            flippable = [-1, -2, -3][: truth.ndim]
        axes = [axis for axis in flippable if _with_probability(0.5)]
        image, truth = image.flip(axes), truth.flip(axes)
        if "contrast" in self.augmentations:
            gain, offset = CONTRAST * torch.randn(2)
            image = image * (1 + gain) + offset
        return image, truth


def _with_probability(share: float) -> bool:
    return bool(torch.rand(()) < share)


def _anchors(truth: np.ndarray, background: int | None) -> np.ndarray:
    """The coordinates of some foreground pixels, evenly spread."""
    found = np.flatnonzero((truth >= 0) & (truth != background))
    step = len(found) // ANCHORS + 1
    return np.stack(np.unravel_index(found[::step], truth.shape), 1)
