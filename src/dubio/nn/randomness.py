"""Seeds that make a run repeatable, and leave the caller's random state alone."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch

from dubio.maps.tensors import best_device


def digest(*parts: object) -> str:
    """A short name for JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def reseed(*parts: object) -> None:
    """Seed torch by where a run is and not by how it got there, so that a resumed run is identical."""
    torch.manual_seed(int(digest(*parts), 16) >> 1)


def forked(device: torch.device) -> AbstractContextManager[None]:
    """Afterwards, restore the generator of the CPU and those of all devices of this one's type."""
    if device.type in ("cpu", "meta"):
        return torch.random.fork_rng(devices=[])
    count = torch.get_device_module(device).device_count()
    return torch.random.fork_rng(range(count), device_type=device.type)


@contextmanager
def own_randomness() -> Iterator[None]:
    """Leave the caller's random generators as they were, and allow gradients whatever the caller does."""
    with forked(best_device()), torch.enable_grad():
        yield
