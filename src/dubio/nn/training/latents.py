"""Passes over the data that train nothing: caching latent features, and settling batch-norm statistics."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from dubio.nn.models.base import Examples, Model
from dubio.nn.optimization.loop import batches

SETTLING_BATCHES = 16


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


def _embed(model: Model, examples: Examples, indices: Tensor, augment: bool) -> tuple[Tensor, Tensor]:
    device = model.head.prepared.device
    images, targets = examples.batch(indices, augment=augment)
    return model.embed(images.to(device), targets.to(device))[:2]


@torch.no_grad()
def cache_latents(
    model: Model, examples: Examples, *, passes: int, limit: int, active: list[nn.Module] | None = None
) -> Latents:
    """At most `limit` rows, from one plain pass and then augmented ones, in evaluation mode.

    With `active`, they are as training meets them: all augmented, and those modules in training mode.
    """
    model.eval()
    statistics = [(buffer, buffer.clone()) for buffer in model.buffers() if active]
    for module in active or ():
        module.train()
    rows: list[Tensor] = []
    targets, seen, found = [], 0, 0
    for number in range(passes):
        for indices in batches(torch.randperm(len(examples)), model.recipe.training.batch):
            if sum(map(len, rows)) >= limit:
                break
            latent, labels = _embed(model, examples, indices, augment=number > 0 or active is not None)
            seen, found = seen + len(indices), found + len(labels)
            # Where an example gives many rows, as pixels do, thin them so that every example has its share.
            share = max(limit * len(indices) // (len(examples) * passes), len(indices))
            kept = torch.randperm(len(labels))[:share]
            rows.append(latent[kept].float())
            targets.append(labels[kept])
    model.eval()
    for buffer, before in statistics:
        buffer.copy_(before)
    return Latents(torch.cat(rows)[:limit], torch.cat(targets)[:limit], round(found / seen * len(examples)))


@torch.no_grad()
def settle_batch_norms(model: Model, examples: Examples) -> None:
    """Give the batch norms that are in training mode the statistics of the present weights.

    Running averages lag, so without this the features at evaluation are not those that the head learned.
    """
    momenta = {m: m.momentum for m in model.modules() if isinstance(m, _BatchNorm) and m.training}
    if not momenta:
        return
    for layer in momenta:
        layer.momentum = None  # a plain mean over the batches
        if layer.num_batches_tracked is not None:
            layer.num_batches_tracked.zero_()
    for indices in batches(torch.randperm(len(examples)), model.recipe.training.batch)[:SETTLING_BATCHES]:
        _embed(model, examples, indices, augment=True)
    for layer, momentum in momenta.items():
        layer.momentum = momentum
