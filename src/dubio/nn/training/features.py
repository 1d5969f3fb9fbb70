"""Runs a frozen backbone once for each image.

The features are kept in $TORCH_HOME/dubio-features, for any later training or study with the same weights and
preprocessing. Augmented images have no stored features.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from dubio.errors import InputError
from dubio.maps.tensors import best_device
from dubio.nn.data.feature_store import FeatureStore
from dubio.nn.data.labelled import LabelledImages
from dubio.nn.data.sets import ImageSet
from dubio.nn.data.shifts import Shift
from dubio.nn.encoders.encoder import Encoder
from dubio.nn.models.classifier import Classifier
from dubio.nn.precision import full_precision
from dubio.nn.predicting.table import batch_size
from dubio.nn.randomness import digest
from dubio.progress import progress

#: Raise it when a file or an array comes to be read into other values, so that no stale features are used.
READER = 2
#: Images whose features are stored together: the most that an interrupted run loses.
STORED_AT_ONCE = 256


class Features:
    """The features of a model's frozen backbone. Only images that it has never seen are read."""

    def __init__(self, model: Classifier) -> None:
        self._encoder: Encoder = model.encoder
        self._shape, self._batch = model.shape, batch_size(model)
        self._mean, self._deviation = model.mean.cpu(), model.deviation.cpu()
        self.fingerprint = _fingerprint(model)
        self._store = FeatureStore(self.fingerprint)
        self._known: dict[bytes, np.ndarray] = {}

    def of(self, images: ImageSet, shift: Shift | None = None) -> Tensor:
        """(N, width), on the CPU."""
        keys = self._recalled(images, shift)
        missing = list({key: index for index, key in enumerate(keys) if key not in self._known}.values())
        if missing:
            self._compute(images, shift, keys, missing)
        return torch.from_numpy(np.stack([self._known[key] for key in keys]))

    def missing(self, images: ImageSet, shift: Shift | None = None) -> int:
        """How many of these images have yet to pass through the backbone."""
        return len(set(self._recalled(images, shift)) - self._known.keys())

    def _recalled(self, images: ImageSet, shift: Shift | None) -> list[bytes]:
        """Each image's key, once all that is stored for them has been read."""
        suffix = b"" if shift is None else shift.__qualname__.encode()
        keys = [identity + suffix for identity in images.identities()]
        self._known |= self._store.read([key for key in keys if key not in self._known])
        return keys

    @torch.no_grad()
    def of_inputs(self, inputs: Tensor) -> Tensor:
        """Of normalised images, which are not remembered."""
        inputs = inputs.to(best_device())
        self._encoder.backbone.eval().to(inputs.device)
        with full_precision(inputs):  # later runs read what is stored, whatever this one's caller asked for
            return self._encoder._pooled(inputs).cpu()

    def _compute(self, images: ImageSet, shift: Shift | None, keys: list[bytes], missing: list[int]) -> None:
        unstored: dict[bytes, np.ndarray] = {}
        with progress("Computing features", len(missing)) as advance:
            for start in range(0, len(missing), self._batch):
                indices = missing[start : start + self._batch]
                names = [keys[index] for index in indices]
                inputs = (images.read(np.array(indices), self._shape) - self._mean) / self._deviation
                rows = self.of_inputs(inputs if shift is None else _shifted(inputs, shift, names))
                if not rows.isfinite().all():
                    raise InputError(
                        "gives features that are not finite. Check its values.", file=images.source
                    )
                unstored |= zip(names, rows.numpy(), strict=True)
                if len(unstored) >= STORED_AT_ONCE or indices[-1] == missing[-1]:
                    self._store.write(unstored)
                    self._known |= unstored
                    unstored = {}
                advance(len(indices))


_FEATURES: WeakKeyDictionary[Classifier, Features] = WeakKeyDictionary()


def features_of(model: Classifier) -> Features:
    """The same object for as long as the model lives, so that training and measuring share it."""
    if model not in _FEATURES:
        _FEATURES[model] = Features(model)
    return _FEATURES[model]


def _shifted(inputs: Tensor, shift: Shift, keys: list[bytes]) -> Tensor:
    """Each image seeds its own shift, which then does not depend on which others were stored already."""
    generators = [torch.Generator().manual_seed(int.from_bytes(key[:4])) for key in keys]
    return torch.cat([shift(image[None], seeded) for image, seeded in zip(inputs, generators, strict=True)])


def _fingerprint(model: Classifier) -> str:
    """Of the weights, the architecture and the preprocessing."""
    backbone, weights = model.encoder.backbone, hashlib.sha256()
    for tensor in backbone.state_dict().values():
        weights.update(tensor.cpu().contiguous().numpy().data)
    preprocessing = [model.description[key] for key in ("shape", "mean", "deviation")]
    architecture = [repr(backbone), model.description.get("backbone")]
    if model.recipe.encoder.constraint == "bi-lipschitz":
        architecture.append(model.recipe.lipschitz)
    return digest(READER, weights.hexdigest(), architecture, preprocessing)


@dataclass
class LabelledFeatures:
    """The `Examples` of the layers above a frozen backbone. Only augmented images pass through it again."""

    images: LabelledImages
    features: Features

    @cached_property
    def rows(self) -> Tensor:
        return self.features.of(self.images.images)

    @property
    def targets(self) -> np.ndarray:
        return self.images.targets

    @property
    def fingerprint(self) -> str:
        return self.images.fingerprint + self.features.fingerprint

    def __len__(self) -> int:
        return len(self.images)

    def as_set(self, classes: list[str]) -> ImageSet:
        return self.images.as_set(classes)

    def batch(self, indices: Tensor, *, augment: bool) -> tuple[Tensor, Tensor]:
        if augment and self.images.settings.augments:
            inputs, targets = self.images.batch(indices, augment=True)
            return self.features.of_inputs(inputs), targets
        return self.rows[indices], torch.from_numpy(self.targets)[indices]


Labelled = LabelledImages | LabelledFeatures
