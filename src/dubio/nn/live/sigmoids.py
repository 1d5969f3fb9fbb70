"""Channels that each have a sigmoid of their own, by the same rules as for files."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dubio.cases.regions import painting_order
from dubio.maps.devices import on_host
from dubio.maps.overlap import Overlap
from dubio.maps.tensors import overlaps
from dubio.nn.heads.base import entropy


def channel_entropies(probabilities: Tensor) -> Tensor:
    """For each channel, in nats. A map takes the largest, so that many channels do not dilute one doubt."""
    return entropy(torch.stack([1 - probabilities, probabilities]), 0)


def painted(probabilities: Tensor) -> Tensor:
    """Channel i paints label i + 1 where it exceeds 0.5. A region paints over one that it is nested in."""
    labels = torch.zeros_like(probabilities[:, 0], dtype=torch.long)
    for of_image, regions in zip(labels, probabilities > 0.5, strict=True):
        for channel in painting_order([on_host(regions)], len(regions)):
            of_image.masked_fill_(regions[channel], channel + 1)
    return labels


def channel_overlaps(probabilities: Tensor, masks: Sequence[Tensor]) -> list[Overlap]:
    """The sums of each image. Regions may overlap, so each is summed as the foreground of two classes."""
    by_channel = []
    for channel, values in enumerate(probabilities.unbind(1)):
        both, votes = torch.stack([1 - values, values], 1), [mask[:, channel] for mask in masks]
        by_channel.append(overlaps(both, (values > 0.5).long(), votes, None))
    return [_foregrounds(of_image) for of_image in zip(*by_channel, strict=True)]


def _foregrounds(parts: Sequence[Overlap]) -> Overlap:
    return Overlap(
        labels=np.arange(1, len(parts) + 1),
        mass=np.array([part.mass[1] for part in parts]),
        hit=np.array([part.hit[1] for part in parts]),
        area=np.array([part.area[1] for part in parts]),
        agreement=np.stack([part.agreement[..., 1] for part in parts], -1),
    )
