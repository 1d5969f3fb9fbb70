"""Where a model trains and predicts."""

import logging

import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins.environments import LightningEnvironment

from dubio.errors import InputError
from dubio.maps.tensors import best_device
from dubio.messages import option
from dubio.nn.checks import check_at_least


def make_fabric(devices: int = 1, *, mixed_precision: bool = False, accelerator: str | None = None) -> Fabric:
    """On GPUs if there are any, and otherwise on `devices` CPU processes."""
    check_at_least(1, devices=devices)
    accelerator = accelerator or best_device().type
    if accelerator not in ("cuda", "mps"):
        accelerator = "cpu"
    elif devices > (present := torch.get_device_module(accelerator).device_count()):
        problem = f"{devices} devices were asked for, and this machine has {present}."
        raise InputError(problem, " Lower ", option("devices"), ".")
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    return Fabric(
        accelerator=accelerator,
        devices=devices,
        strategy="ddp_spawn" if devices > 1 else "auto",
        precision="bf16-mixed" if mixed_precision else "32-true",
        plugins=[LightningEnvironment()],  # one machine, even inside a scheduler's job
    )
