"""What the trainer, the model folder and the commands need from a task: a `Model` and its `Examples`."""

import os
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

from torch import Tensor, nn

from dubio.nn.heads import Head
from dubio.nn.recipes.sections import Recipe


class Examples(Protocol):
    @property
    def fingerprint(self) -> str:
        """Changes when the data does, so that training never resumes on other data."""

    def __len__(self) -> int: ...

    def batch(self, indices: Tensor, *, augment: bool) -> tuple[Tensor, Tensor]:
        """Normalised inputs and their targets. Augmentation draws from torch's global generator."""


class Model(nn.Module):
    """An encoder and a head. Every parameter outside the head trains as the encoder's."""

    kind: ClassVar[str]

    def __init__(self, recipe: Recipe, encoder: nn.Module, head: Head) -> None:
        super().__init__()
        self.recipe, self.encoder, self.head = recipe, encoder, head

    @classmethod
    def prepare(
        cls, recipe: Recipe, data: str | os.PathLike[str], seed: int
    ) -> tuple[Self, Examples, Examples | None]:
        """An untrained model for this data, with its training and validation examples."""
        raise NotImplementedError

    def embed(self, images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For a batch: latent rows (M, H), their targets (M,), and a loss to add to the head's."""
        raise NotImplementedError

    def finish(self, training: Examples) -> None:
        """Runs after the last phase, in evaluation mode and without gradients."""

    def measure(self, validation: Examples) -> dict[str, float]:
        """Figures of the finished model for metrics.csv, from a task that has no `Bench`."""
        return {}

    def describe(self) -> dict[str, Any]:
        """What `rebuild` needs besides the recipe, as JSON values."""
        raise NotImplementedError

    @classmethod
    def rebuild(cls, recipe: Recipe, description: dict[str, Any]) -> Self:
        """A model that the saved weights fit. It downloads nothing."""
        raise NotImplementedError

    def predict_files(self, images: Path, output: Path) -> int:
        """Do the work of `dubio predict`, and return the number of invalid cases."""
        raise NotImplementedError
