"""Scores and decompositions of maps that are tensors."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from dubio.maps.devices import is_tensor, on_host, stays_on_device
from dubio.maps.overlap import Overlap
from dubio.maps.tensors import unit_map
from dubio.scores.catalog import Score, plan_of
from dubio.scores.compute import Scored, score_bands, scored_from
from dubio.scores.cpu.slabs import LabelledMap
from dubio.scores.grid import grid_of
from dubio.scores.labels import check_label, check_same_grid, whole_labels
from dubio.scores.tensors.local import window_weights
from dubio.scores.tensors.measure import measure


def score_maps(
    maps: Tensor,
    labels: Tensor | None,
    scores: Sequence[Score],
    *,
    background: int | None,
    ignore: int | None,
    spacing: Sequence[float] | None,
    overlaps: Sequence[Overlap | None] | None = None,
) -> list[Scored]:
    """Score a batch of maps (N, *spatial). Only a user's own function makes a map go to the host."""
    overlaps, shape = overlaps or [None] * len(maps), tuple(maps.shape[1:])

    def whole(case: int) -> LabelledMap:
        return on_host(maps[case]), None if labels is None else on_host(labels[case])

    def with_kernels(case: int) -> Scored:
        score = partial(score_bands, background=background, ignore=ignore, spacing=spacing)
        return score(lambda: [whole(case)], shape, scores, overlap=lambda: overlaps[case])

    if not stays_on_device(maps):
        return [with_kernels(case) for case in range(len(maps))]
    check_label("background", background)
    check_label("ignore", ignore)
    grid = grid_of(shape, spacing)
    maps = unit_map(maps).reshape(-1, *grid.shape)
    if labels is not None:
        check_same_grid(tuple(labels.shape[1:]), shape)
        labels = labels.reshape(maps.shape)
    batch = measure(maps, labels, plan_of(scores), background=background, ignore=ignore, thick=grid.thick)
    for statistics, overlap in zip(batch, overlaps, strict=True):
        statistics.overlap = overlap
    return [scored_from(scores, statistics, partial(whole, i), grid) for i, statistics in enumerate(batch)]


def labels_beside(values: Tensor, labels: Any) -> Tensor:
    """A mask of any kind, as int64 on the map's device."""
    if not is_tensor(labels) or labels.is_complex() or (labels.is_floating_point() and labels.frac().any()):
        return torch.tensor(whole_labels(on_host(labels), "The mask").copy(), device=values.device).long()
    return labels.to(values.device).long()


def decompose(values: Tensor, weight: str) -> tuple[Tensor, Tensor]:
    whole = unit_map(values).reshape(1, *grid_of(tuple(values.shape), None).shape)
    high = whole * torch.cat([band[weight] for band in window_weights(whole, [weight])], 1).clamp_max(1)
    return high.reshape(values.shape), (whole - high).reshape(values.shape)
