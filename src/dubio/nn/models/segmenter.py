"""The model that `dubio train` makes from a recipe with a [segmentation] section."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from dubio.errors import InputError
from dubio.nn.data.patches import Moments
from dubio.nn.grids import labels_on, resampled, resampled_map, rows_of
from dubio.nn.heads.base import Prediction, entropy, moved
from dubio.nn.heads.calibration import Calibration
from dubio.nn.live.windows import SlidingWindows
from dubio.nn.models.base import Model
from dubio.nn.models.pixel_encoder import PixelEncoder, segmentation_loss
from dubio.nn.recipes.sections import Recipe


class Segmenter(Model):
    """From images (N, channels, *spatial), with their files' own values, to a `Prediction` of their size.

    `epistemic` comes from the head, calibrated into [0, 1]. Large images go through sliding windows.

    Under the sequential scheme the head has no effect on the U-Net, which learns only in pretraining. NatPN's
    default flow and SNGP's default size cost many times more than a small U-Net.
    """

    encoder: PixelEncoder
    calibration: Calibration
    mean: Tensor
    deviation: Tensor

    def __init__(self, recipe: Recipe, description: dict[str, Any], *, download: bool = False) -> None:
        assert recipe.segmentation is not None
        channels, dimensions, classes = (description[key] for key in ("channels", "dimensions", "classes"))
        encoder = PixelEncoder(recipe, channels, dimensions, classes, download=download)
        super().__init__(recipe, description, encoder, recipe.head.build(encoder.latent, classes))
        self.settings, self.channels, self.dimensions = recipe.segmentation, channels, dimensions
        self.window = self.settings.window_sides(dimensions)
        self.calibration = Calibration()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("deviation", torch.ones(channels))

    def forward(self, images: Tensor) -> Prediction:
        has_axes = isinstance(images, Tensor) and images.ndim == self.dimensions + 2
        if not has_axes or images.shape[1] != self.channels:
            raise InputError(
                f"This model takes a tensor (N, {self.channels}, {', '.join('ZYX'[-self.dimensions :])}), "
                f"not a {type(images).__name__} of shape {tuple(getattr(images, 'shape', ()))}."
            )
        predict = partial(self._predict, moments=[self.moments(image) for image in images])
        if any(length > side for length, side in zip(images.shape[2:], self.window, strict=True)):
            return SlidingWindows(predict, window=self.window, overlap=self.settings.overlap)(images)
        return moved(predict(images), images.device)

    def moments(self, image: Any) -> Moments:
        """What this image is standardised by."""
        return Moments.of([image]) if self.settings.standardize_each else Moments(self.mean, self.deviation)

    def _predict(self, images: Tensor, moments: list[Moments]) -> Prediction:
        images, grid = images.float().to(self.mean.device), images.shape[2:]
        standardized = [own.standardize(image) for own, image in zip(moments, images, strict=True)]
        logits, features = self.encoder(torch.stack(standardized).to(self.mean.dtype))
        coarse = self.head(self.encoder.latent_map(features))
        epistemic = None
        if coarse.epistemic is not None and self.calibration.fitted:
            epistemic = resampled_map(self.calibration(coarse.epistemic), grid)
        if self.settings.probabilities == "network":
            probabilities = logits.softmax(1)
            return Prediction(probabilities, entropy(probabilities), None, epistemic)
        probabilities = resampled(coarse.probabilities, grid)
        aleatoric = None if coarse.aleatoric is None else resampled_map(coarse.aleatoric, grid)
        return Prediction(probabilities, entropy(probabilities), aleatoric, epistemic)

    def embed(self, images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, features = self.encoder(images)
        labels = labels_on(targets, features.shape[2:]).flatten()
        # Labelled positions come first, so that sparse annotation is not thinned further.
        order = (torch.rand(len(labels), device=labels.device) + (labels < 0)).argsort()
        count = min(self.settings.positions, int((labels >= 0).sum()))
        chosen = order[: max(count, 2)]  # a batch norm needs two
        latent = self.encoder.latent_map(rows_of(features)[chosen])
        loss = segmentation_loss(logits, targets) if logits.requires_grad else logits.new_zeros(())
        if self.encoder.decoder is not None and torch.is_grad_enabled():
            misfit = F.mse_loss(self.encoder.decoder(latent).float(), self.encoder.cells(images)[chosen])
            loss = loss + self.recipe.encoder.reconstruction * misfit
        if logits.requires_grad and self.recipe.training.scheme == "sequential":
            latent = latent.detach()  # the U-Net learns by its own loss, so no head changes its masks
        return latent, labels[chosen], loss
