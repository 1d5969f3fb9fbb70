"""Moving features and maps between the resolutions of a network."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_POOLS: dict[int, Any] = {1: F.adaptive_avg_pool1d, 2: F.adaptive_avg_pool2d, 3: F.adaptive_avg_pool3d}
_LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}


def resampled(values: Tensor, grid: tuple[int, ...]) -> Tensor:
    """(N, C, *spatial) on another grid over the same image: averaged if coarser, else interpolated."""
    if values.shape[2:] == grid:
        return values
    if all(new <= old for new, old in zip(grid, values.shape[2:], strict=True)):
        pool = _averaged if _may_refuse_pooling(values.device) else _POOLS[len(grid)]
        return pool(values, grid)
    return F.interpolate(values, grid, mode=_LINEAR[len(grid)])


def _may_refuse_pooling(device: torch.device) -> bool:
    """Adaptive pooling needs 2-D sizes that divide on Apple's GPUs. CUDA's gradient is not deterministic."""
    return device.type == "mps" or (device.type != "cpu" and torch.are_deterministic_algorithms_enabled())


def _averaged(values: Tensor, grid: tuple[int, ...]) -> Tensor:
    """Adaptive average pooling, one axis at a time. Where sizes do not divide, it copies the values."""
    for axis, new in enumerate(grid, 2):
        old = values.shape[axis]
        if old % new == 0:
            values = values.unflatten(axis, (new, old // new)).mean(axis + 1)
            continue
        cells = torch.arange(new, device=values.device)[:, None]
        starts, ends = cells * old // new, ((cells + 1) * old + new - 1) // new
        places = starts + torch.arange(old // new + 2, device=values.device)
        windows = values.movedim(axis, -1)[..., places.clamp_max(old - 1)]
        means = windows.masked_fill(places >= ends, 0).sum(-1) / (ends - starts)[:, 0]
        values = means.movedim(-1, axis)
    return values


def resampled_map(values: Tensor, grid: tuple[int, ...]) -> Tensor:
    """The same for (N, *spatial)."""
    return resampled(values[:, None], grid)[:, 0]


def labels_on(labels: Tensor, grid: tuple[int, ...]) -> Tensor:
    """The label at the centre of each cell of a grid."""
    if labels.shape[1:] == grid:
        return labels
    return F.interpolate(labels[:, None].float(), grid, mode="nearest-exact")[:, 0].long()


def channels_last(features: Tensor) -> Tensor:
    return features.movedim(1, features.ndim - 1)  # the TorchScript exporter makes invalid ONNX of a -1


def channels_second(features: Tensor) -> Tensor:
    return features.movedim(features.ndim - 1, 1)


def rows_of(features: Tensor) -> Tensor:
    """(N, D, *spatial) as one row for each position, in the order of a flattened map."""
    return channels_last(features).reshape(-1, features.shape[1])


def end_margins(gaps: Sequence[int]) -> list[int]:
    """The argument of `F.pad` that lengthens each spatial axis at its end."""
    return [margin for gap in reversed(gaps) for margin in (0, gap)]
