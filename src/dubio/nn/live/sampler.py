"""What the sampling methods share: one running mean, whatever draws the samples."""

import math
from collections.abc import Iterator
from typing import Any, Self

import torch
from torch import Tensor, nn

from dubio.errors import InputError, warn
from dubio.maps.overlap import COMPARED_SAMPLES
from dubio.nn.checks import check_choice
from dubio.nn.heads.base import Prediction, entropy
from dubio.nn.live.outputs import (
    Output,
    are_sigmoids,
    as_logits,
    check_layout,
    class_scores,
    leave_unit_range,
    refuse_probabilities,
)
from dubio.nn.live.sigmoids import channel_entropies
from dubio.nn.live.upsampling import upsampled
from dubio.nn.modes import evaluating


class SampledPrediction(Prediction):
    """A prediction that also holds what `score_batch` needs to know of its samples."""

    samples: int
    #: The labels of the first samples, each (N, *spatial).
    masks: list[Tensor]

    def _replace(self, **changes: Any) -> Self:  # type: ignore[override]
        result = super()._replace(**changes)
        vars(result).update(vars(self))
        return result


class SigmoidPrediction(SampledPrediction):
    """Its channels are independent. Each map is the largest of theirs, and `masks` keep the channels."""


class Sampler(nn.Module):
    """Calling one gives a `Prediction` from the mean of its samples' probabilities.

    `predictive` and `aleatoric` are the entropy of the mean and the mean of the entropies, in nats.
    `epistemic` is their difference over log C, so it lies in [0, 1].
    """

    #: Once the channels have shown themselves independent they stay so, whatever a later batch sums to.
    _has_sigmoids = False
    #: A value outside [0, 1] settles it the other way.
    _has_logits = False

    def __init__(self, *, output: Output, kind: str) -> None:
        super().__init__()
        check_choice(("auto", "logits", "probabilities"), kind=kind)
        self.output, self.kind = output, kind

    @torch.no_grad()
    def forward(self, images: Tensor) -> Prediction:
        if not isinstance(images, Tensor) or images.ndim < 2 or not len(images):
            raise InputError(
                f"{type(self).__name__} takes a batch of images: a tensor (N, channels, *spatial)."
            )
        return self._average(images)

    def _average(self, images: Tensor) -> Prediction:
        draws = (self._probabilities(logits, images) for logits in self._logits(images))
        total = next(draws)
        has_sigmoids = self._has_sigmoids
        count, entropies, masks = 1, self._entropies(total), [self._mask(total)]
        for probabilities in draws:
            if self._has_sigmoids != has_sigmoids:  # the first sample misled
                return self._average(images)
            if probabilities.shape != total.shape:
                raise InputError(
                    f"One sample has shape {tuple(total.shape)} and another {tuple(probabilities.shape)}. "
                    "They must all have the same classes and size."
                )
            total += probabilities
            entropies += self._entropies(probabilities)
            count += 1
            if count <= COMPARED_SAMPLES:
                masks.append(self._mask(probabilities))
        if count == 1:
            return self._of_one_pass(total, entropies)
        mean, aleatoric = total.div_(count), entropies.div_(count)
        predictive, classes = self._entropies(mean), 2 if has_sigmoids else mean.shape[1]
        epistemic = ((predictive - aleatoric) / math.log(classes)).clamp_(0, 1)
        maps = (values.amax(1) for values in (predictive, aleatoric, epistemic))
        result = (SigmoidPrediction if has_sigmoids else SampledPrediction)(mean, *maps)
        result.samples, result.masks = count, masks
        return result

    def _of_one_pass(self, probabilities: Tensor, entropies: Tensor) -> Prediction:
        if not self._has_sigmoids:
            return Prediction(probabilities, entropies[:, 0])
        result = SigmoidPrediction(probabilities, entropies.amax(1))
        result.samples, result.masks = 1, []
        return result

    def _probabilities(self, logits: Tensor, images: Tensor) -> Tensor:
        logits = upsampled(logits, images, sigmoids=self._has_sigmoids)
        return logits.exp() if self._has_sigmoids else logits.softmax(1)

    def _entropies(self, probabilities: Tensor) -> Tensor:
        """Along axis 1, one for each sigmoid, or the softmax's only one."""
        return channel_entropies(probabilities) if self._has_sigmoids else entropy(probabilities)[:, None]

    def _mask(self, probabilities: Tensor) -> Tensor:
        if self._has_sigmoids:
            return probabilities > 0.5
        # On the CPU, max is many times as fast as argmax along an axis that is not the last.
        return probabilities.max(1).indices.to(torch.uint8 if probabilities.shape[1] <= 256 else torch.int32)

    def _logits(self, images: Tensor) -> Iterator[Tensor]:
        """Yield each sample's logits, with the model as it was found at every yield."""
        raise NotImplementedError

    def _run(self, model: nn.Module, images: Tensor) -> Tensor:
        """The logits of one pass in evaluation mode."""
        with evaluating(model):
            return self._read(model(images), images)

    def _read(self, returned: Any, images: Tensor) -> Tensor:
        """The logits in what a model returned. For sigmoids, the logarithms of the probabilities."""
        if isinstance(returned, Prediction) and self.output is None:
            self._has_sigmoids |= isinstance(returned, SigmoidPrediction)
            return returned.probabilities.log()
        scores = class_scores(returned, self.output)
        if not callable(self.output):  # a function is the way to insist on an unusual shape
            check_layout(scores, images)
        if self.kind == "auto" and not self._has_logits and leave_unit_range(scores):
            if self._has_sigmoids:
                warn("The model gives logits after all, so earlier results are wrong. Pass kind='logits'.")
            self._has_logits, self._has_sigmoids = True, False
        may_be_sigmoids = self.kind != "logits" and not self._has_logits
        if self._has_sigmoids or (may_be_sigmoids and are_sigmoids(scores, self.kind)):
            self._has_sigmoids = True
            return as_logits(scores, "probabilities")
        if self.kind == "auto":
            refuse_probabilities(scores)
        return as_logits(scores, self.kind)


class PlainSoftmax(Sampler):
    """One pass of a model in evaluation mode. It gives predictive uncertainty only.

    Args:
        model: Any module from images (N, channels, *spatial) to class scores (N, C) or (N, C, *spatial).
            A single channel is the foreground's. Its mode and statistics are left as they were.
        output: Where the class scores are, if the model returns several things: a key, an attribute,
            a position or a function. The keys `out` and `logits` are found without it.
        kind: What the class scores are: logits or probabilities. `auto` takes them as logits, but refuses
            ones that look like a softmax's probabilities. Several channels in [0, 1] that do not sum to 1
            are independent sigmoids, which `auto` warns of. Each map is then the largest of the channels'.
    """

    def __init__(self, model: nn.Module, *, output: Output = None, kind: str = "auto") -> None:
        super().__init__(output=output, kind=kind)
        self.model = checked_model(model)

    def _logits(self, images: Tensor) -> Iterator[Tensor]:
        yield self._run(self.model, images)


def checked_model(model: object) -> nn.Module:
    if not isinstance(model, nn.Module):
        raise InputError(f"The model must be a torch.nn.Module, not a {type(model).__name__}.")
    return model
