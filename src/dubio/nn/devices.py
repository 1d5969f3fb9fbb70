"""Where training runs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins.environments import LightningEnvironment

from dubio.errors import InputError
from dubio.nn.checks import check_at_least
from dubio.nn.models.saving import best_device


def make_fabric(devices: int = 1, *, mixed_precision: bool = False, accelerator: str | None = None) -> Fabric:
    """On GPUs if there are any, and otherwise on `devices` CPU processes."""
    check_at_least(1, devices=devices)
    accelerator = accelerator or best_device().type
    if accelerator not in ("cuda", "mps"):
        accelerator = "cpu"
    elif devices > (present := torch.accelerator.device_count()):
        raise InputError(
            f"{devices} devices were asked for, and this machine has {present}. Lower --devices."
        )
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    return Fabric(
        accelerator=accelerator,
        devices=devices,
        strategy="ddp_spawn" if devices > 1 else "auto",
        precision="bf16-mixed" if mixed_precision else "32-true",
        plugins=[LightningEnvironment()],  # one machine, even inside a scheduler's job
    )


@contextmanager
def own_randomness() -> Iterator[None]:
    """Leave the caller's random generators as they were, and allow gradients whatever the caller does."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())), torch.enable_grad():
        yield
