"""An image classifier with a single-pass head."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from dubio.errors import InputError
from dubio.messages import as_unicode
from dubio.nn.encoders.backbones import Backbone
from dubio.nn.encoders.encoder import Encoder
from dubio.nn.encoders.fitted import FittedMap
from dubio.nn.encoders.published import rebuilt_backbone
from dubio.nn.heads.base import Prediction
from dubio.nn.models.base import Model
from dubio.nn.randomness import own_randomness, reseed
from dubio.nn.recipes.sections import Recipe


class AboveBackbone(Model):
    """The layers of a classifier that learn when its backbone is frozen. They take its features as input."""

    def embed(self, images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.encoder(images), targets, images.new_zeros(())


class Classifier(Model):
    """Call it on float images (N, *`shape`), with 8- and 16-bit pixels scaled to [0, 1]. It normalises them.

    Attributes:
        classes: Their names, in the order of the probabilities.
        shape: (channels, height, width) of one input.
    """

    encoder: Encoder
    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        recipe: Recipe,
        description: dict[str, Any],
        *,
        download: bool = False,
        backbone: Backbone | None = None,
    ) -> None:
        settings, shape = recipe.encoder, tuple(description["shape"])
        with _one_draw() if settings.frozen else nullcontext():
            if backbone is None and "backbone" in description:
                backbone = rebuilt_backbone(description["backbone"], shape)
            encoder = Encoder(
                backbone or settings.name,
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
        # Not the recipe's `frozen`: under that, release 1.0 saved models with a plain latent map.
        frozen = description.get("frozen", False)
        if frozen:
            encoder.latent_map = FittedMap(encoder.backbone.width, settings.latent, encoder.latent_map.norm)
        head = recipe.head.build(settings.latent, len(description["classes"]))
        super().__init__(recipe, description, encoder, head)
        self.classes: list[str] = [as_unicode(str(name)) for name in description["classes"]]
        self.shape: tuple[int, int, int] = shape
        self._frozen: bool = frozen
        self._normalize_by(description["mean"], description["deviation"])

    def _normalize_by(self, mean: list[float], deviation: list[float]) -> None:
        for name, values in (("mean", mean), ("deviation", deviation)):
            self.description[name] = values
            self.register_buffer(name, torch.tensor(values).view(-1, 1, 1), persistent=False)

    def _learning_part(self) -> Model:
        if not self._frozen:
            return self
        encoder = nn.Sequential(OrderedDict(latent_map=self.encoder.latent_map))
        return AboveBackbone(self.recipe, self.description, encoder, self.head)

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


@contextmanager
def _one_draw() -> Iterator[None]:
    """A frozen backbone with random weights is the same for every seed, so that all share its features."""
    with own_randomness():
        reseed("frozen backbone")
        yield
