"""Maps at the size of their image, from a model that predicts at a stride, as SegFormer does.

A wrapper that is called directly keeps its model's size, since monitors have been fitted on such maps.
"""

import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from dubio.errors import InputError
from dubio.nn.grids import resampled, resampled_map
from dubio.nn.heads.base import Prediction, entropy

#: Reaches a wrapper through whatever modules or functions a user has put around it.
_IS_WANTED = ContextVar("full size", default=False)
#: Stands in for the logarithm of 0, which interpolation would turn into NaN.
_IMPOSSIBLE = -100.0


class UnexplainedSizeError(InputError):
    """It may befall only images of some sizes."""


def at_full_size(model: Callable[[Tensor], Any], images: Tensor) -> Any:
    """What the model returns. If that is a `Prediction` with maps, they have the size of the images."""
    token = _IS_WANTED.set(True)
    try:
        result = model(images)
        if not isinstance(result, Prediction) or not _needs_upsampling(result.probabilities, images):
            return result
        probabilities = upsampled(result.probabilities.log(), images, sigmoids=False).softmax(1)
    finally:
        _IS_WANTED.reset(token)
    maps = [None if values is None else resampled_map(values, images.shape[2:]) for values in result[2:]]
    return Prediction(probabilities, entropy(probabilities), *maps)


def upsampled(logits: Tensor, images: Tensor, *, sigmoids: bool) -> Tensor:
    """Within `at_full_size`, the logits on the images' grid. For sigmoids, both are log-probabilities."""
    if not _needs_upsampling(logits, images):
        return logits
    grid = images.shape[2:]
    if sigmoids:
        return F.logsigmoid(resampled(torch.logit(logits.exp(), eps=1e-7), grid))
    return resampled(logits.masked_fill(logits == -torch.inf, _IMPOSSIBLE), grid)


def _needs_upsampling(scores: Tensor, images: Tensor) -> bool:
    coarse, grid = tuple(scores.shape[2:]), tuple(images.shape[2:])
    if not _IS_WANTED.get() or coarse in ((), grid):
        return False
    if len(coarse) != len(grid) or not all(map(_is_strided, coarse, grid)):
        raise UnexplainedSizeError(
            f"Images of size {grid} gave maps of size {coarse}, which no whole stride explains. Resize the "
            "model's output to its input's size, or pad its input if its convolutions cut off a margin."
        )
    return True


def _is_strided(coarse: int, full: int) -> bool:
    """Whether some stride gives that length, rounded up or down."""
    strides = (max(full // coarse, 1), math.ceil(full / coarse))
    return any(coarse in (full // stride, math.ceil(full / stride)) for stride in strides)
