"""Running someone else's model without changing it."""

import difflib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from dubio.errors import InputError

#: Picks the class scores out of what a model returns: a key, an attribute, a position or a function.
Output = str | int | Callable[[Any], Tensor] | None

#: Where torchvision and transformers put the class scores.
USUAL_KEYS = ("out", "logits")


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


def named_layer(model: nn.Module, name: str) -> nn.Module:
    """Return the layer that `model.named_modules()` lists under `name`."""
    layers = dict(model.named_modules(remove_duplicate=False))
    if name not in layers:
        near = difflib.get_close_matches(name, layers, n=4, cutoff=0.3) or list(layers)[1:5]
        raise InputError(
            f"The model has no layer named {name!r}. Nearest: {', '.join(near)}. "
            "model.named_modules() lists them all."
        )
    return layers[name]


def class_scores(returned: Any, output: Output) -> Tensor:
    """Pick the tensor (N, C, *spatial) from what a model returned, in at least single precision."""
    scores = _pick(returned, output)
    if not isinstance(scores, Tensor) or not scores.is_floating_point() or scores.ndim < 2:
        raise InputError(
            f"The model gave {_describe(scores)}, where floating-point class scores (N, C, ...) are needed. "
            "Pass output= with the key or position that holds them, or a function that picks them."
        )
    return scores.to(torch.promote_types(scores.dtype, torch.float32))


def as_logits(scores: Tensor, kind: str) -> Tensor:
    """Return logits of at least two classes. A single channel is the foreground's."""
    if kind == "probabilities":
        if scores.shape[1] == 1:
            scores = torch.cat([1 - scores, scores], 1)
        if ((scores < 0).any() | ((scores.sum(1) - 1).abs() > 0.02).any()).item():
            raise InputError(
                "The model's outputs are not probabilities that sum to 1 over axis 1. "
                "If they are logits, leave out kind='probabilities'."
            )
        return scores.log()
    return torch.cat([-scores, scores], 1) / 2 if scores.shape[1] == 1 else scores


def refuse_probabilities(scores: Tensor) -> None:
    """A second softmax would flatten probabilities without any error."""
    inside = (scores >= 0).all() & (scores <= 1).all()
    if scores.shape[1] > 1:
        inside &= ((scores.sum(1) - 1).abs() < 1e-2).all()
    # A few logits can lie in [0, 1] by chance, and so can a constant map's.
    enough = scores.numel() >= 64 if scores.shape[1] == 1 else scores.numel() >= 8
    if enough and (inside & (scores.max() > scores.min())).item():
        raise InputError(
            "The model's outputs look like probabilities, since they all lie in [0, 1]. "
            "Pass kind='probabilities' if they are, or kind='logits' if they are not."
        )


def _pick(returned: Any, output: Output) -> Any:
    if callable(output):
        return output(returned)
    if output is None:
        if isinstance(returned, Mapping):
            keys = [key for key in USUAL_KEYS if key in returned] or list(returned)
            return returned[keys[0]] if len(keys) == 1 else returned
        if isinstance(returned, tuple | list) and len(returned) == 1:
            return returned[0]
        return getattr(returned, "logits", returned)
    try:
        if isinstance(returned, Tensor):
            raise LookupError  # indexing would take an image out of the batch
        if isinstance(output, str) and not isinstance(returned, Mapping):
            return getattr(returned, output)
        return returned[output]
    except (LookupError, AttributeError, TypeError):
        raise InputError(
            f"output={output!r} is not in what the model gave, which is {_describe(returned)}."
        ) from None


def _describe(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"a {str(value.dtype).removeprefix('torch.')} tensor of shape {tuple(value.shape)}"
    if isinstance(value, Mapping):
        return f"a dict with the keys {', '.join(map(repr, value))}"
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)} items"
    return f"a {type(value).__name__}"
