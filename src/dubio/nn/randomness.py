"""Seeds that make a run repeatable, and leave the caller's random state alone."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager

import torch


def digest(*parts: object) -> str:
    """A short name for JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def reseed(*parts: object) -> None:
    """Seed torch by where a run is and not by how it got there, so that a resumed run is identical."""
    torch.manual_seed(int(digest(*parts), 16) >> 1)


@contextmanager
def own_randomness() -> Iterator[None]:
    """Leave the caller's random generators as they were, and allow gradients whatever the caller does."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())), torch.enable_grad():
        yield
