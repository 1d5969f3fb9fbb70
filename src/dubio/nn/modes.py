"""Runs a model in evaluation mode without changing it."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Put a model in evaluation mode, and give each layer its own mode back afterwards."""
    modes = [(layer, layer.training) for layer in model.modules()]
    try:
        if any(training for _, training in modes):  # setting a module's attributes is slow
            model.eval()
        yield
    finally:
        for layer, training in modes:
            if layer.training != training:
                layer.training = training
