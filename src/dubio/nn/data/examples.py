"""What the training loop draws its batches from."""

import math
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor


class Examples(Protocol):
    @property
    def fingerprint(self) -> str:
        """Changes when the data does, so that training never resumes on other data."""

    def __len__(self) -> int: ...

    def batch(self, indices: Tensor, *, augment: bool) -> tuple[Tensor, Tensor]:
        """Normalised inputs and their targets. Augmentation draws from torch's global generator."""


@dataclass
class Latents:
    """`Examples` that have been through the encoder already."""

    rows: Tensor
    targets: Tensor
    #: How many rows one pass over all the examples gives.
    population: int = 0
    fingerprint: str = ""

    def __len__(self) -> int:
        return len(self.rows)

    def batch(self, indices: Tensor, *, augment: bool) -> tuple[Tensor, Tensor]:
        return self.rows[indices], self.targets[indices]


@dataclass
class Subset:
    whole: Examples
    chosen: Tensor
    fingerprint: str = ""

    def __len__(self) -> int:
        return len(self.chosen)

    def batch(self, indices: Tensor, *, augment: bool) -> tuple[Tensor, Tensor]:
        return self.whole.batch(self.chosen[indices], augment=augment)


def batches(order: Tensor, size: int) -> tuple[Tensor, ...]:
    """Nearly equal batches of at most `size`. Batch norm needs two, so none is a lone example unasked."""
    count = math.ceil(len(order) / size)
    if size > 1:
        count = max(min(count, len(order) // 2), 1)
    return order.tensor_split(count)
