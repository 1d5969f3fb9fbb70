"""Passes over the data that train nothing: caching latent features, and refreshing batch-norm statistics."""

import torch
from torch import Tensor, nn

from dubio.nn.data.examples import Examples, Latents, batches
from dubio.nn.models.base import Model
from dubio.nn.modes import batch_norms
from dubio.nn.optimization.loop import DivergedError

REFRESHING_BATCHES = 16


def _shuffled_batches(model: Model, examples: Examples) -> tuple[Tensor, ...]:
    return batches(torch.randperm(len(examples)), model.recipe.training.batch)


def _embed(model: Model, examples: Examples, indices: Tensor, augment: bool) -> tuple[Tensor, Tensor]:
    device = model.head.prepared.device
    images, targets = examples.batch(indices, augment=augment)
    return model.embed(images.to(device), targets.to(device))[:2]


@torch.no_grad()
def cache_latents(
    model: Model, examples: Examples, limit: int, *, passes: int = 1, active: list[nn.Module] | None = None
) -> Latents:
    """At most `limit` rows, from one plain pass and then augmented ones, in evaluation mode.

    With `active`, they are as training meets them: all augmented, and those modules in training mode.
    """
    model.eval()
    # Training mode moves the batch norms' statistics, which are put back afterwards.
    statistics = [(buffer, buffer.clone()) for buffer in model.buffers()] if active else []
    for module in active or ():
        module.train()
    rows: list[Tensor] = []
    targets, examples_seen, rows_seen = [], 0, 0
    for number in range(passes):
        for indices in _shuffled_batches(model, examples):
            if sum(map(len, rows)) >= limit:
                break
            latent, labels = _embed(model, examples, indices, augment=number > 0 or active is not None)
            examples_seen += len(indices)
            rows_seen += len(labels)
            # Where an example gives many rows, as pixels do, thin them so that every example has its share.
            share = max(limit * len(indices) // (len(examples) * passes), len(indices))
            kept = torch.randperm(len(labels))[:share]
            rows.append(latent[kept].float())
            targets.append(labels[kept])
    model.eval()
    for buffer, before in statistics:
        buffer.copy_(before)
    population = round(rows_seen / examples_seen * len(examples))
    latents = Latents(torch.cat(rows)[:limit], torch.cat(targets)[:limit], population)
    if not latents.rows.isfinite().all():
        raise DivergedError(
            "Training stopped: the encoder's features are not finite. Lower the learning rates."
        )
    return latents


@torch.no_grad()
def refresh_batch_norms(model: Model, examples: Examples) -> None:
    """Give the batch norms that are in training mode the statistics of the present weights.

    Running averages lag, so without this the features at evaluation are not those that the head learned.
    """
    momenta = {layer: layer.momentum for layer in batch_norms(model) if layer.training}
    if not momenta:
        return
    for layer in momenta:
        layer.momentum = None  # a plain mean over the batches
        if layer.num_batches_tracked is not None:
            layer.num_batches_tracked.zero_()
    for indices in _shuffled_batches(model, examples)[:REFRESHING_BATCHES]:
        _embed(model, examples, indices, augment=True)
    for layer, momentum in momenta.items():
        layer.momentum = momentum
