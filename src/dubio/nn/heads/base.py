"""The interface of every head. A head itself only ever sees rows: one for each image, pixel or voxel."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.utils import _pytree

from dubio.errors import InputError
from dubio.nn.checks import check_at_least
from dubio.nn.grids import channels_second, rows_of
from dubio.nn.modes import is_traced
from dubio.nn.precision import full_precision

#: Rows predicted at once, which bounds the working memory for a feature map of any size.
CHUNK = 8192


class Prediction(NamedTuple):
    """What a head returns. Higher always means less certain, and a kind that the head lacks is None.

    Attributes:
        probabilities: (N, C, *spatial), summing to 1 over C.
        predictive: (N, *spatial), the entropy of `probabilities` in nats.
        aleatoric: (N, *spatial), the entropy in nats that more training data would not remove.
        epistemic: (N, *spatial), how unfamiliar the input is, on the head's own scale.
    """

    probabilities: Tensor
    predictive: Tensor
    aleatoric: Tensor | None = None
    epistemic: Tensor | None = None


# torch.export.save needs a name for the output's type.
_pytree._register_namedtuple(Prediction, serialized_type_name="dubio.nn.Prediction")

UNCERTAINTIES = Prediction._fields[1:]


class TrainableDensity(NamedTuple):
    """A part of a head that also learns alone, before and after the rest."""

    module: nn.Module
    loss: Callable[[Tensor], Tensor]
    #: The head's own loss when the density gives no example any weight, where its gradient vanishes too.
    prior_loss: float


def _from_kinds(kinds: list[Any]) -> Prediction:
    return Prediction(*kinds)  # torch 2.5 cannot export `Prediction._make`


def concatenated(parts: Iterable[Prediction]) -> Prediction:
    kinds = zip(*parts, strict=True)
    return _from_kinds([None if kind[0] is None else torch.cat(kind) for kind in kinds])


def moved(prediction: Prediction, device: torch.device | str) -> Prediction:
    return _from_kinds([None if values is None else values.to(device) for values in prediction])


def entropy(probabilities: Tensor, dim: int = 1) -> Tensor:
    """In nats, with a finite gradient where a probability is 0."""
    return -(probabilities * probabilities.clamp_min(1e-30).log()).sum(dim)


class FullPrecision(nn.Module):
    """Keeps its tensors in float32 when the model around it is halved."""

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        def without_halving(tensor: Tensor) -> Tensor:
            converted = fn(tensor)
            halved = converted.dtype in (torch.float16, torch.bfloat16)
            return tensor.to(converted.device) if halved else converted

        return super()._apply(without_halving, recurse)


class Head(FullPrecision):
    """Takes features (N, D, *spatial) and targets (N, *spatial). Classification has no spatial axes.

    Call `initialize` once before training, minimise `loss`, then call `finalize` once. Positions with a
    negative target are left out. A head computes in float32 even under autocast or TF32, or after `.half()`.

    Its `state_dict` holds all its state, and in evaluation mode a result does not depend on the rest of the
    batch. Before exporting it, call `.eval()` after the last change to the weights: DUE then computes the
    factors that it exports. Outputs that are None are left out of an ONNX graph.
    """

    #: Whether `finalize` reads its features, which then should be the whole training set's.
    _fits_on_features = False
    prepared: Tensor

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        check_at_least(1, features=features)
        check_at_least(2, classes=classes)
        self.features, self.classes = features, classes
        # Whether the one step that this head cannot do without has run. The buffer is saved, and its plain
        # copy lets `forward` branch without reading a tensor, which torch.export forbids.
        self.register_buffer("prepared", torch.tensor(False))
        self._prepared = False

    def forward(self, features: Tensor) -> Prediction:
        rows = self._rows(features)
        with full_precision(rows):
            if self.training or is_traced() or len(rows) <= CHUNK:
                result = self._predict(rows)
            else:
                result = concatenated(map(self._predict, rows.split(CHUNK)))
        if features.ndim == 2:
            return result
        grid = (features.shape[0], *features.shape[2:])
        maps = [None if values is None else values.reshape(grid) for values in result[1:]]
        return _from_kinds([channels_second(result.probabilities.reshape(*grid, self.classes)), *maps])

    def loss(self, features: Tensor, targets: Tensor) -> Tensor:
        """The training loss, averaged over the labelled positions."""
        rows, labels = self._labelled_rows(features, targets)
        if not len(rows):  # a zero that still reaches every parameter, as data-parallel training expects
            return rows.sum() + sum(0 * parameter.sum() for parameter in self.parameters())
        with full_precision(rows):
            return self._loss(rows, labels)

    @torch.no_grad()
    def initialize(self, features: Tensor, targets: Tensor, *, examples: int | None = None) -> None:
        """Start from training features. `examples` is the training set's size, if these are a sample."""
        rows, labels = self._training_set(features, targets)
        examples = len(rows) if examples is None else examples
        check_at_least(1, examples=examples)
        with full_precision(rows):
            self._initialize(rows, labels, examples)

    @torch.no_grad()
    def finalize(self, features: Tensor, targets: Tensor) -> None:
        """Fit what gradients do not, on the trained encoder's features of the training set."""
        rows, labels = self._training_set(features, targets)
        with full_precision(rows):
            self._finalize(rows, labels)

    def _predict(self, rows: Tensor) -> Prediction:
        raise NotImplementedError

    def _loss(self, rows: Tensor, labels: Tensor) -> Tensor:
        raise NotImplementedError

    def _initialize(self, rows: Tensor, labels: Tensor, examples: int) -> None:
        """Most heads need nothing here."""

    def _start_ahead(self, rows: Tensor, labels: Tensor) -> None:
        """After `initialize`, on features that tell the classes apart already and will hardly change."""

    def _finalize(self, rows: Tensor, labels: Tensor) -> None:
        """Most heads need nothing here."""

    def _trainable_density(self) -> TrainableDensity | None:
        return None

    def _mark_prepared(self) -> None:
        self.prepared.fill_(True)
        self._prepared = True

    def _rows(self, features: Tensor) -> Tensor:
        if features.ndim < 2 or features.shape[1] != self.features:
            raise InputError(
                f"{type(self).__name__} takes features of shape (N, {self.features}, *spatial), not "
                f"{tuple(features.shape)}. Put the feature axis second, or build the head for its size."
            )
        return rows_of(features).to(next(self.parameters()).dtype)

    def _labelled_rows(self, features: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """The rows and labels of the positions whose target is not negative."""
        rows = self._rows(features)
        grid = (features.shape[0], *features.shape[2:])
        if targets.shape != grid or targets.is_floating_point():
            raise InputError(
                f"Features of shape {tuple(features.shape)} need integer targets of shape {grid}, "
                f"not {targets.dtype} of shape {tuple(targets.shape)}."
            )
        labels = targets.reshape(-1).long()
        lowest, highest = torch.stack(labels.aminmax()).tolist() if len(labels) else (0, 0)
        if highest >= self.classes:
            raise InputError(
                f"A target is {highest}, but the head has classes 0 to {self.classes - 1}. "
                "Give the head more classes, or mark positions to leave out with -1."
            )
        return (rows, labels) if lowest >= 0 else (rows[labels >= 0], labels[labels >= 0])

    def _training_set(self, features: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """The labelled rows, checked and on the head's device."""
        rows, labels = self._labelled_rows(features, targets)
        if not len(rows) or not rows.isfinite().all():
            raise InputError(
                f"{type(self).__name__} needs finite features, of at least one labelled example."
            )
        return rows.to(self.prepared.device), labels.to(self.prepared.device)

    def _load_from_state_dict(self, *arguments: Any, **options: Any) -> None:
        super()._load_from_state_dict(*arguments, **options)
        self._prepared = bool(self.prepared)
