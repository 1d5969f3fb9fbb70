"""Shifts that are computed. Each acts on normalised images, as in the single-pass paper."""

from collections.abc import Callable

import torch
from torch import Tensor

from dubio.errors import InputError

Shift = Callable[[Tensor, torch.Generator], Tensor]


def _cmnist(images: Tensor, generator: torch.Generator) -> Tensor:
    """Zero one channel of each image."""
    if images.shape[1] != 3:
        raise InputError(
            "The shift cmnist needs a model with three channels. Set data.channels = 3 in the recipe."
        )
    dropped = torch.randint(3, (len(images), 1), generator=generator)
    is_kept = torch.arange(3) != dropped
    return images * is_kept[:, :, None, None].to(images)


def _oodom(images: Tensor, generator: torch.Generator) -> Tensor:
    """Out of the domain."""
    return images * 255


SHIFTS: dict[str, Shift] = {"cmnist": _cmnist, "oodom": _oodom}
