"""An image classifier with a single-pass head."""

from typing import Any

import torch
from torch import Tensor

from dubio.errors import InputError
from dubio.messages import as_unicode
from dubio.nn.encoders.encoder import Encoder
from dubio.nn.heads.base import Prediction
from dubio.nn.models.base import Model
from dubio.nn.recipes.sections import Recipe


class Classifier(Model):
    """Call it on float images (N, *`shape`), with 8- and 16-bit pixels scaled to [0, 1]. It normalises them.

    Attributes:
        classes: Their names, in the order of the probabilities.
        shape: (channels, height, width) of one input.
    """

    encoder: Encoder
    mean: Tensor
    deviation: Tensor

    def __init__(self, recipe: Recipe, description: dict[str, Any], *, download: bool = False) -> None:
        settings, shape = recipe.encoder, tuple(description["shape"])
        encoder = Encoder(
            settings.name,
            shape,
            latent=settings.latent,
            width=settings.width,
            depth=settings.depth,
            pretrained=settings.pretrained and download,
            constraint=settings.constraint,
            lipschitz=recipe.lipschitz,
            final_batch_norm=recipe.final_batch_norm,
            decoder=settings.reconstruction > 0,
        )
        head = recipe.head.build(settings.latent, len(description["classes"]))
        super().__init__(recipe, description, encoder, head)
        self.classes: list[str] = [as_unicode(str(name)) for name in description["classes"]]
        self.shape: tuple[int, int, int] = shape
        for name in ("mean", "deviation"):
            self.register_buffer(name, torch.tensor(description[name]).view(-1, 1, 1), persistent=False)

    def normalize(self, images: Tensor) -> Tensor:
        return (images - self.mean.to(images.device)) / self.deviation.to(images.device)

    def forward(self, images: Tensor) -> Prediction:
        if images.shape[1:] != self.shape or not images.is_floating_point():
            raise InputError(
                f"This model takes float images of shape (N, {', '.join(map(str, self.shape))}), not "
                f"{images.dtype} of shape {tuple(images.shape)}. Divide 8-bit pixels by 255."
            )
        return self.head(self.encoder(self.normalize(images)))

    def embed(self, images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if self.encoder.decoder is None or not self.encoder.training:
            return self.encoder(images), targets, images.new_zeros(())
        latent, copy = self.encoder.reconstruct(images)
        return latent, targets, self.recipe.encoder.reconstruction * (copy - images).square().mean()
