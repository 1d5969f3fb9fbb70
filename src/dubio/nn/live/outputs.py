"""Finds the layers of a user's model, and the logits in what it returns."""

import difflib
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from dubio.errors import InputError, warn
from dubio.maps.values import ROUNDING

#: Picks the class scores out of what a model returns: a key, an attribute, a position or a function.
Output = str | int | Callable[[Any], Tensor] | None

#: Where torchvision and transformers put the class scores.
USUAL_KEYS = ("out", "logits")
#: How far from 1 the probabilities of a softmax may sum.
SUM_SLACK = 0.02
#: Fewer logits than this can all lie in [0, 1] by chance.
MANY = 64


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
        if leave_unit_range(scores):
            raise InputError(
                "The model's outputs are not probabilities, since some lie outside [0, 1]. If they are the "
                "logits of a softmax, pass kind='logits'. If each channel needs a sigmoid of its own, pass "
                "kind='probabilities' and output=torch.sigmoid, or a function that also picks the scores, "
                "as in output=lambda y: y['out'].sigmoid()."
            )
        scores = scores.clamp(0, 1)
        return (torch.cat([1 - scores, scores], 1) if scores.shape[1] == 1 else scores).log()
    return torch.cat([-scores, scores], 1) / 2 if scores.shape[1] == 1 else scores


def leave_unit_range(scores: Tensor) -> bool:
    """Whether some are no probabilities, beyond rounding. NaN says nothing."""
    return bool(((scores < -ROUNDING) | (scores > 1 + SUM_SLACK)).any())


def are_sigmoids(scores: Tensor, kind: str) -> bool:
    """Whether channels in [0, 1] are several, and do not sum to 1. A guess is warned of."""
    sums = scores.sum(1)  # which are 0 where a softmax has been masked
    if scores.shape[1] == 1 or not (((sums - 1).abs() > SUM_SLACK) & (sums != 0)).any():
        return False
    if kind == "probabilities":
        return True
    sound = scores[~scores.flatten(1).isnan().any(1)]
    if sound.numel() < MANY:
        return False
    # Logits lie in [0, 1] on a blank image, or before training. They then neither fill it nor cling to 0.
    low, high = sound.transpose(0, 1).flatten(1).aminmax(dim=1)
    clings = 0 < sound.median() < SUM_SLACK and low.min() >= 0  # an untrained model's lie on both sides of 0
    if (high - low).max() < 0.5 and not clings:
        return False
    warn(
        f"The model's {scores.shape[1]} channels were taken as independent sigmoids, since they lie in "
        "[0, 1] and do not sum to 1. Pass kind='probabilities' if they are, or kind='logits' if they are not."
    )
    return True


def check_layout(scores: Tensor, images: Tensor) -> None:
    """Refuse scores whose axis 1 is not the classes. A softmax over it would give plausible maps."""
    grid = images.shape[2:]
    if len(scores) != len(images):
        remedy = "Give a batch (N, channels, *spatial), also for one image"
    elif len(grid) > 1 and scores.shape[1:] == grid:
        remedy = "If that is the foreground's map, give it a class axis: output=lambda y: y[:, None]"
    elif len(grid) > 1 and scores.shape[1:-1] == grid != scores.shape[2:]:
        remedy = "If the classes come last, move them: output=lambda y: y.movedim(-1, 1)"
    else:
        return
    raise InputError(
        f"For images of shape {tuple(images.shape)} the model gave {_describe(scores)}, where class scores "
        f"(N, C, ...) are needed. {remedy}."
    )


def refuse_probabilities(scores: Tensor) -> None:
    """Refuse scores that look like probabilities. A second softmax would flatten them unnoticed."""
    low, high = torch.stack(scores.aminmax()).tolist()
    # A constant map's logits can lie in [0, 1] by chance, and so can a few logits.
    if not 0 <= low <= high <= 1 or (low == high and scores.numel() > 1):
        return
    many = scores.numel() >= MANY
    if scores.shape[1] == 1:
        certain, possible = many, True
    else:
        tolerance = 1e-2 if scores.numel() >= 8 else 1e-5
        certain, possible = bool(((scores.sum(1) - 1).abs() < tolerance).all()), many
    remedy = "Pass kind='probabilities' if they are, or kind='logits' if they are not."
    if certain:
        raise InputError(
            f"The model's outputs look like probabilities, since they all lie in [0, 1]. {remedy}"
        )
    if possible:
        warn(
            f"The model's outputs were taken as logits, but lie in [0, 1] and may be probabilities. {remedy}"
        )


def _pick(returned: Any, output: Output) -> Any:
    """What `output` names in a model's result; without it, the usual place of class scores."""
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
