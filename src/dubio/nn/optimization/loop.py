"""The only training loop. It runs one phase, on one device or on several side by side."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from lightning_fabric import Fabric
from torch import Tensor, nn
from torch.optim import Optimizer

from dubio.errors import InputError
from dubio.nn.data.examples import Examples, batches
from dubio.nn.optimization.checkpoint import Checkpoint
from dubio.nn.optimization.optimizers import make_optimizer, scheduled_rate
from dubio.nn.randomness import reseed
from dubio.nn.recipes.sections import OptimizerSettings
from dubio.progress import log, progress

CHECKPOINT_SECONDS = 15.0

#: Parameters that share an optimiser.
Group = tuple[list[nn.Parameter], OptimizerSettings]


class DivergedError(InputError):
    """The loss or its gradient stopped being finite."""


@dataclass
class Phase:
    """Some epochs with one loss. Only `groups` learn, and only `active` modules are in training mode."""

    name: str
    epochs: int
    batch: int
    examples: Examples
    loss: Callable[[Tensor, Tensor], Tensor]
    groups: list[Group]
    active: list[nn.Module]
    #: Called after each epoch with its number, from 1. What it returns joins the history.
    after_epoch: Callable[[int], dict[str, float]] = lambda epoch: {}

    def learners(self) -> tuple[dict[Optimizer, OptimizerSettings], list[nn.Parameter]]:
        """A new optimiser for each group that has something to learn, and all of their parameters."""
        groups = [([p for p in group if p.requires_grad], settings) for group, settings in self.groups]
        optimizers = {make_optimizer(group, settings): settings for group, settings in groups if group}
        return optimizers, [parameter for group, _ in groups for parameter in group]


@contextmanager
def only_training(module: nn.Module, parameters: list[nn.Parameter]) -> Iterator[None]:
    """Spare the gradients of every other parameter."""
    trained = set(parameters)
    frozen = [p for p in module.parameters() if p.requires_grad and p not in trained]
    try:
        for parameter in frozen:
            parameter.requires_grad_(False)
        yield
    finally:
        for parameter in frozen:
            parameter.requires_grad_(True)


class Loop:
    """Trains parts of `module`, keeps the history, and goes on from any checkpoint at `path`."""

    def __init__(
        self, fabric: Fabric, module: nn.Module, seed: int, path: Path | None = None, *, min_batches: int = 1
    ) -> None:
        #: An epoch goes over a small set as often as it takes to reach this many batches.
        self.min_batches = min_batches
        self.fabric, self.module, self.seed, self.path = fabric, module.to(fabric.device), seed, path
        self.history: list[dict[str, Any]] = []
        self._saved_at = time.monotonic()
        self._resumed = Checkpoint.read(path) if path is not None and path.exists() else None
        if self._resumed is not None:
            module.load_state_dict(self._resumed.weights)
            self.history = self._resumed.history
            self._remark("Resuming after {phase}, epoch {epoch}.".format(**self.history[-1]))
        fabric.barrier()  # every process has read the checkpoint before the first can replace it

    def epochs_done(self, phase: str) -> int:
        return sum(row["phase"] == phase for row in self.history)

    def activate(self, modules: list[nn.Module]) -> None:
        """Put these modules in training mode, and all others in evaluation mode."""
        self.module.eval()
        for module in modules:
            module.train()

    def _synchronize(self) -> None:
        """Give every process the first one's weights and statistics."""
        if self.fabric.world_size > 1:
            for tensor in self.module.state_dict().values():
                shared = tensor.contiguous()
                torch.distributed.broadcast(shared, 0)
                tensor.copy_(shared)

    def run(self, phase: Phase) -> None:
        """Run the epochs of a phase that the history lacks."""
        done = self.epochs_done(phase.name)
        optimizers, parameters = phase.learners()
        if done and done < phase.epochs and self._resumed is not None:
            self._resumed.restore_optimizers(list(optimizers))
        self._synchronize()
        with only_training(self.module, parameters):
            for epoch in range(done, phase.epochs):
                self.activate(phase.active)
                loss = self._run_epoch(phase, epoch, optimizers, parameters)
                self.module.zero_grad()
                self.module.eval()
                self._synchronize()
                reseed(self.seed, phase.name, epoch, "after")
                self._record(phase, epoch + 1, {"loss": loss, **phase.after_epoch(epoch + 1)})
                self._write_checkpoint(list(optimizers), now=epoch + 1 == phase.epochs)

    def _run_epoch(
        self,
        phase: Phase,
        epoch: int,
        optimizers: dict[Optimizer, OptimizerSettings],
        trained: list[nn.Parameter],
    ) -> float:
        """Take a step for each batch, and return the mean loss."""
        fabric, total = self.fabric, 0.0
        reseed(self.seed, phase.name, epoch)
        steps = batches(torch.randperm(len(phase.examples)), phase.batch)
        while len(steps) < self.min_batches:
            steps += batches(torch.randperm(len(phase.examples)), phase.batch)
        reseed(self.seed, phase.name, epoch, fabric.global_rank)
        title = f"{phase.name} {epoch + 1}/{phase.epochs}"
        bar = progress(title, len(steps)) if fabric.is_global_zero else nullcontext(lambda _: None)
        with bar as advance:
            for step, indices in enumerate(steps):
                # A batch too small to share out is repeated in each process.
                shared = len(indices) >= 2 * fabric.world_size
                own = indices[fabric.global_rank :: fabric.world_size] if shared else indices
                inputs, targets = fabric.to_device(phase.examples.batch(own, augment=True))
                with fabric.autocast():
                    loss = phase.loss(inputs, targets)
                loss = loss * (len(own) / len(indices) if shared else 1 / fabric.world_size)
                for optimizer in optimizers:
                    optimizer.zero_grad()
                fabric.backward(loss)
                value = self._pooled(loss.detach(), trained)
                if not math.isfinite(value):
                    raise DivergedError(
                        f"Training stopped in {phase.name}, epoch {epoch + 1}, step {step + 1}: the loss "
                        "or its gradient is not finite. Lower the learning rates or encoder.latent in the "
                        "recipe, or set encoder.final_batch_norm = true."
                    )
                for optimizer, settings in optimizers.items():
                    rate = scheduled_rate(settings, epoch * len(steps) + step, len(steps), phase.epochs)
                    optimizer.param_groups[0]["lr"] = rate
                    optimizer.step()
                total += value
                advance(1)
        return total / len(steps)

    def _pooled(self, loss: Tensor, trained: list[nn.Parameter]) -> float:
        """Sum loss and gradients over the processes. The loss is NaN, in all of them, if a gradient is.

        One reduction of our own replaces DistributedDataParallel, which fixes the trained parameters once,
        while here they change with each phase.
        """
        gradients = [parameter.grad for parameter in trained if parameter.grad is not None]
        flat = torch.cat([loss.reshape(1).float(), *(gradient.reshape(-1) for gradient in gradients)])
        if self.fabric.world_size > 1:
            torch.distributed.all_reduce(flat)
            totals = flat[1:].split([gradient.numel() for gradient in gradients])
            for gradient, total in zip(gradients, totals, strict=True):
                gradient.copy_(total.view(gradient.shape))
        all_finite = flat.sum().isfinite()
        return float(torch.where(all_finite, flat[0], math.nan))

    def _record(self, phase: Phase, epoch: int, figures: dict[str, float]) -> None:
        self.history.append({"phase": phase.name, "epoch": epoch, **figures})
        if len(figures) > 1 or epoch == phase.epochs:
            listed = ", ".join(f"{name.replace('_', ' ')} {value:.4g}" for name, value in figures.items())
            self._remark(f"{phase.name} {epoch}/{phase.epochs}: {listed}")

    def _write_checkpoint(self, optimizers: list[Optimizer], now: bool) -> None:
        due = now or time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS
        if due and self.path is not None and self.fabric.is_global_zero:
            Checkpoint.of(self.module, optimizers, self.history).write(self.path)
            self._saved_at = time.monotonic()

    def _remark(self, text: str) -> None:
        if self.fabric.is_global_zero:
            log.info(text)
