"""What every model made from a recipe has."""

from typing import Any

from torch import Tensor, nn

from dubio.nn.heads import Head
from dubio.nn.heads.calibration import Calibration
from dubio.nn.recipes.sections import Recipe


class Model(nn.Module):
    """An encoder, which ends in a `latent_map`, and a head on its features.

    `description` holds what the data decided, as JSON values. With the recipe, it rebuilds the network.
    """

    def __init__(self, recipe: Recipe, description: dict[str, Any], encoder: nn.Module, head: Head) -> None:
        super().__init__()
        self.recipe, self.description, self.encoder, self.head = recipe, description, encoder, head
        #: If there is one, training ends by fitting it to the head's epistemic scores.
        self.calibration: Calibration | None = None

    def _learning_part(self) -> "Model":
        """What training sees of the model, and shares its layers with it."""
        return self

    def embed(self, images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For a training batch: latent rows (M, H), their targets (M,), and a loss to add to the head's."""
        raise NotImplementedError
