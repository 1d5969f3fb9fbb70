"""The modes of a pass: training, evaluation and tracing, and the batch norms that they matter to."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from dubio.errors import InputError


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


def is_traced() -> bool:
    """Whether this pass is recorded as a graph, by torch.compile, torch.export or either ONNX exporter."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def batch_norms(model: nn.Module) -> list[_BatchNorm]:
    return [layer for layer in model.modules() if isinstance(layer, _BatchNorm)]


@contextmanager
def refusing_lone_values(model: nn.Module) -> Iterator[None]:
    """Explain a batch that is too small for a batch norm. The maps' sizes count too, so only a run tells."""

    def check(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if layer.training and inputs[0].numel() == inputs[0].shape[1]:
            problem = "A batch norm met a single value, which it cannot normalise."
            raise InputError(problem, " Raise training.batch to 2 or more.")

    with ExitStack() as hooks:
        for layer in batch_norms(model):
            hooks.enter_context(layer.register_forward_pre_hook(check))
        yield
