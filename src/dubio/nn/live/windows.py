"""Images too large for one pass: overlapping windows, blended so that no seam shows."""

import math
import tempfile
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dubio.errors import InputError
from dubio.nn.checks import check_at_least, check_share
from dubio.nn.heads.base import Prediction, entropy
from dubio.nn.live.sampler import SampledPrediction, SigmoidPrediction
from dubio.nn.live.sigmoids import channel_entropies
from dubio.nn.live.upsampling import at_full_size

#: A larger result on the CPU is kept in a temporary file, which the system pages out as it must.
SPILL_BYTES = 2**30


class SlidingWindows(nn.Module):
    """Runs a model on overlapping windows, and weights each window's centre most.

    The samples' masks are not kept, so `score_batch` gives no `pairwise_dice_loss`.

    Args:
        model: Gives a `Prediction`: a segmenter, or a wrapper such as `PlainSoftmax`. Logits at a lower
            resolution are upsampled to their window.
        window: The side of a window, or one for each spatial axis. A shorter image is not padded.
        overlap: The least share of a window that its neighbour covers too.
        device: Where windows are sent. The results stay on the images' device, so the images may be on
            the CPU and larger than the GPU's memory.
    """

    def __init__(
        self,
        model: Callable[[Tensor], Prediction],
        *,
        window: int | Sequence[int],
        overlap: float = 0.25,
        device: torch.device | str | None = None,
    ) -> None:
        super().__init__()
        self.window = (window,) if isinstance(window, int) else tuple(window)
        check_at_least(1, window=min(self.window, default=0))
        check_share(overlap=overlap)
        self.model, self.overlap, self.device = model, overlap, device

    @torch.no_grad()
    def forward(self, images: Tensor) -> Prediction:
        grid = images.shape[2:]
        if len(self.window) not in (1, len(grid)) or not grid:
            raise InputError(f"window={self.window} does not fit images of shape {tuple(images.shape)}.")
        sides = self.window * len(grid) if len(self.window) == 1 else self.window
        axes = [_tiles(length, side, self.overlap) for length, side in zip(grid, sides, strict=True)]
        totals: dict[str, Tensor] = {}
        has_sigmoids = None
        for tiles in product(*axes):
            region: Any = (..., *(span for span, _ in tiles))
            result = self._predict(images[region])
            if has_sigmoids not in (None, isinstance(result, SigmoidPrediction)):
                return self.forward(images)  # the wrapper has only now seen what its model gives
            has_sigmoids = isinstance(result, SigmoidPrediction)
            weight = _outer_product([weights for _, weights in tiles]).to(images.device)
            for kind, values in result._asdict().items():
                if values is not None and kind != "predictive":
                    if kind not in totals:
                        totals[kind] = _zeros((*values.shape[: -len(grid)], *grid), images.device)
                    totals[kind][region].addcmul_(values.to(images.device), weight)
        predictive = _zeros((len(images), *grid), images.device)
        for start in range(0, grid[0], sides[0]):
            band = slice(start, start + sides[0])
            part = totals["probabilities"][:, :, band]
            predictive[:, band] = channel_entropies(part).amax(1) if has_sigmoids else entropy(part)
        if not isinstance(result, SampledPrediction):
            return Prediction(predictive=predictive, **totals)
        blended = type(result)(predictive=predictive, **totals)
        blended.samples, blended.masks = result.samples, []
        return blended

    def _predict(self, piece: Tensor) -> Prediction:
        result = at_full_size(self.model, piece.to(self.device) if self.device is not None else piece)
        if not isinstance(result, Prediction):
            raise InputError(
                "SlidingWindows needs a model that gives a Prediction. Wrap yours in PlainSoftmax."
            )
        if result.predictive.ndim == 1:
            raise InputError("SlidingWindows needs a segmenter, and this model gives no maps.")
        return result


def _tiles(length: int, side: int, overlap: float) -> list[tuple[slice, Tensor]]:
    """Evenly spread spans along one axis, with Gaussian weights that sum to 1 at every position.

    Windows form a grid, so the products of their axes' weights sum to 1 too, and need no map of totals.
    """
    side = min(side, length)
    gaps = math.ceil((length - side) / max(1, int(side * (1 - overlap))))
    starts = [(length - side) * index // max(gaps, 1) for index in range(gaps + 1)]
    spans = [slice(start, start + side) for start in starts]
    bell = (-8 * torch.linspace(-1, 1, side).square()).exp()
    total = torch.zeros(length)
    for span in spans:
        total[span] += bell
    return [(span, bell / total[span]) for span in spans]


def _outer_product(vectors: list[Tensor]) -> Tensor:
    return reduce(lambda grid, vector: grid[..., None] * vector, vectors)


def _zeros(shape: tuple[int, ...], device: torch.device) -> Tensor:
    """In memory, or beyond `SPILL_BYTES` in a temporary file."""
    if device.type != "cpu" or 4 * math.prod(shape) <= SPILL_BYTES:
        return torch.zeros(shape, device=device)
    with tempfile.TemporaryFile() as file:
        return torch.from_numpy(np.memmap(file, np.float32, "w+", shape=shape))
