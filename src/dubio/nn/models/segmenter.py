"""The model that `dubio train` makes from a recipe with a [segmentation] section."""

import os
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from dubio.errors import InputError
from dubio.nn.data.pairs import read_pairs
from dubio.nn.data.patches import Moments, Pair, Patches, as_tensor
from dubio.nn.grids import labels_on, resampled, resampled_map, rows_of
from dubio.nn.heads.base import Prediction, entropy
from dubio.nn.heads.calibration import Calibration
from dubio.nn.live.windows import SlidingWindows
from dubio.nn.models.base import Examples, Model
from dubio.nn.models.pixel_encoder import PixelEncoder, segmentation_loss
from dubio.nn.predicting.folder import predict_folder
from dubio.nn.recipes.sections import DataSettings, Recipe
from dubio.nn.training.latents import cache_latents
from dubio.scores.dice import dice

#: Keys of [data] that only a classifier's recipe can use.
UNUSED = ("size", "channels", "label_noise", "flip", "crop", "rotate", "zoom")


class Segmenter(Model):
    """From images (N, channels, *spatial), with their files' own values, to a `Prediction` of their size.

    `epistemic` comes from the head, calibrated into [0, 1]. Large images go through sliding windows.
    """

    kind = "segmentation"
    encoder: PixelEncoder
    mean: Tensor
    deviation: Tensor

    def __init__(
        self, recipe: Recipe, channels: int, dimensions: int, classes: int, *, download: bool = True
    ) -> None:
        assert recipe.segmentation is not None
        encoder = PixelEncoder(recipe, channels, dimensions, classes, download=download)
        super().__init__(recipe, encoder, recipe.head.build(encoder.latent, classes))
        self.settings, self.channels, self.dimensions = recipe.segmentation, channels, dimensions
        self.window = self.settings.window_sides(dimensions)
        self.calibration = Calibration()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("deviation", torch.ones(channels))

    def forward(self, images: Tensor) -> Prediction:
        if (
            not isinstance(images, Tensor)
            or images.shape[1:2] != (self.channels,)
            or images.ndim != self.dimensions + 2
        ):
            raise InputError(
                f"This model takes a tensor (N, {self.channels}, {', '.join('ZYX'[-self.dimensions :])}), "
                f"not a {type(images).__name__} of shape {tuple(getattr(images, 'shape', ()))}."
            )
        predict = partial(self._predict, moments=[self.moments(image) for image in images])
        if any(length > side for length, side in zip(images.shape[2:], self.window, strict=True)):
            return SlidingWindows(predict, window=self.window, overlap=self.settings.overlap)(images)
        return Prediction._make(
            None if values is None else values.to(images.device) for values in predict(images)
        )

    def moments(self, image: Any) -> Moments:
        """What this image is standardised by."""
        return Moments.of([image]) if self.settings.standardize_each else Moments(self.mean, self.deviation)

    def _predict(self, images: Tensor, moments: list[Moments]) -> Prediction:
        images, grid = images.to(self.mean.device), images.shape[2:]
        standardized = torch.stack(
            [own.standardize(image) for own, image in zip(moments, images, strict=True)]
        )
        logits, features = self.encoder(standardized.to(self.mean.dtype))
        coarse = self.head(self.encoder.latent_map(features))
        epistemic = None
        if coarse.epistemic is not None and self.calibration.fitted:
            epistemic = resampled_map(self.calibration(coarse.epistemic), grid)
        if self.settings.probabilities == "network":
            probabilities = logits.softmax(1)
            predictive = entropy(probabilities)
            return Prediction(probabilities, predictive, None, epistemic)
        probabilities = resampled(coarse.probabilities, grid)
        aleatoric = None if coarse.aleatoric is None else resampled_map(coarse.aleatoric, grid)
        return Prediction(probabilities, entropy(probabilities), aleatoric, epistemic)

    def embed(self, images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, features = self.encoder(images)
        labels = labels_on(targets, features.shape[2:]).flatten()
        # Labelled positions come first, so that sparse annotation is not thinned further.
        order = (torch.rand(len(labels), device=labels.device) + (labels < 0)).argsort()
        chosen = order[: max(2, min(self.settings.positions, int((labels >= 0).sum())))]
        latent = self.encoder.latent_map(rows_of(features)[chosen])
        loss = segmentation_loss(logits, targets) if logits.requires_grad else logits.new_zeros(())
        if self.encoder.decoder is not None and torch.is_grad_enabled():
            misfit = F.mse_loss(self.encoder.decoder(latent).float(), self.encoder.cells(images)[chosen])
            loss = loss + self.recipe.encoder.reconstruction * misfit
        if logits.requires_grad and self.recipe.training.scheme == "sequential":
            latent = (
                latent.detach()
            )  # the U-Net pretrains by its own loss, so that no head can change its masks
        return latent, labels[chosen], loss

    def finish(self, training: Examples) -> None:
        if self.head(self.mean.new_zeros(1, self.head.features)).epistemic is not None:
            latents = cache_latents(self, training, passes=1, limit=self.recipe.training.cached_rows)
            self.calibration.fit(self.head(latents.rows).epistemic)

    @torch.no_grad()
    def measure(self, validation: Examples) -> dict[str, float]:
        assert isinstance(validation, Patches)
        scores = []
        for pair in validation.pairs:
            mask = self(as_tensor(pair.image)[None]).probabilities[0].max(0).indices
            scores.append(dice(mask, pair.truth, background=self.settings.background_class, ignore=-1))
        return {"dice": sum(scores) / len(scores)}

    @classmethod
    def prepare(
        cls, recipe: Recipe, data: str | os.PathLike[str], seed: int
    ) -> tuple[Self, Examples, Examples | None]:
        settings = recipe.segmentation
        assert settings is not None
        for key in UNUSED:
            if getattr(recipe.data, key) != getattr(DataSettings(), key):
                raise InputError(
                    f"data.{key} is for classifiers. Leave it out; a segmenter has segmentation.patch and "
                    "segmentation.augmentations."
                )
        pairs, classes = read_pairs(Path(data), settings)
        order = torch.randperm(len(pairs), generator=torch.Generator().manual_seed(seed)).tolist()
        pairs = [pairs[index] for index in order[: recipe.data.limit]]
        held = int(recipe.data.validation * len(pairs))
        training, validation = pairs[held:], pairs[:held]
        model = cls(recipe, len(pairs[0].image), pairs[0].truth.ndim, classes)
        if recipe.data.normalize:
            moments = Moments.of([pair.image for pair in training])
            model.mean, model.deviation = moments.mean, moments.deviation
        largest = [max(lengths) for lengths in zip(*(pair.truth.shape for pair in pairs), strict=True)]
        sides = tuple(map(min, settings.patch_sides(model.dimensions), largest))

        def patches(chosen: list[Pair], length: int) -> Patches:
            return Patches(chosen, [model.moments(pair.image) for pair in chosen], sides, settings, length)

        return model, patches(training, max(settings.patches, 2)), patches(validation, 1) if held else None

    def describe(self) -> dict[str, Any]:
        return {"channels": self.channels, "dimensions": self.dimensions, "classes": self.head.classes}

    @classmethod
    def rebuild(cls, recipe: Recipe, description: dict[str, Any]) -> Self:
        return cls(
            recipe, *(description[key] for key in ("channels", "dimensions", "classes")), download=False
        )

    def predict_files(self, images: Path, output: Path) -> int:
        return predict_folder(self, images, output)
