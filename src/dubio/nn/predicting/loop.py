"""The predict loop of a model from `dubio train`, and what is said after it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dubio.errors import InputError, wording
from dubio.nn.heads.base import Prediction
from dubio.out_of_memory import OutOfMemoryError, refusing_lack_of_memory
from dubio.progress import log, progress

Read = Callable[[np.ndarray], Tensor]
#: Why each unusable image was left out, by its index.
Refusals = dict[int, InputError]

#: Values this many times larger or smaller than those of training were stored in another way.
OTHER_SCALE = 20
LISTED_REFUSALS = 10


class Batch(NamedTuple):
    indices: np.ndarray
    images: Tensor
    prediction: Prediction


@torch.no_grad()
def predict_batches(
    model: Callable[[Tensor], Prediction], read: Read, count: int, size: int, refusals: Refusals | None = None
) -> Iterator[Batch]:
    """Predict images 0 to `count` − 1, in order and `size` at a time.

    An image that `read` refuses, or that does not fit in memory, is left out and noted in `refusals`.
    Without those it stops the loop.
    """
    with progress("Predicting", count) as advance:
        for start in range(0, count, size):
            wanted = np.arange(start, min(start + size, count))
            yield from _predicted(model, read, wanted, refusals)
            advance(len(wanted))


def _predicted(
    model: Callable[[Tensor], Prediction], read: Read, indices: np.ndarray, refusals: Refusals | None
) -> list[Batch]:
    """The batch, or where it cannot be read or held as a whole, its usable parts."""
    images = None
    try:
        with refusing_lack_of_memory():
            images = read(indices)
            return [Batch(indices, images, model(images))]
    except InputError as error:
        is_the_models_fault = images is not None and not isinstance(error, OutOfMemoryError)
        if refusals is None or is_the_models_fault:
            raise
        if len(indices) == 1:
            refusals[int(indices[0])] = InputError(wording(error))  # a traceback would keep the pixels alive
            return []
    del images
    return [part for half in np.array_split(indices, 2) for part in _predicted(model, read, half, refusals)]


def report_refusals(refusals: Refusals, count: int) -> None:
    """List the first few. If no image of the `count` could be used, refuse the run."""
    reasons = list(refusals.values())
    if len(reasons) == count:
        raise reasons[0]
    for reason in reasons[:LISTED_REFUSALS]:
        log.info(wording(reason))


def on_another_scale(found: float, trained: float) -> bool:
    return not 1 / OTHER_SCALE < found / (trained or 1) < OTHER_SCALE
