"""A density head on a layer of a trained model, which is neither changed nor retrained."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from dubio.errors import InputError, warn
from dubio.nn.checks import check_at_least, check_choice
from dubio.nn.grids import labels_on, resampled, resampled_map, rows_of
from dubio.nn.heads import DDU, HEADS
from dubio.nn.heads.base import FullPrecision, Prediction
from dubio.nn.heads.calibration import Calibration
from dubio.nn.live.outputs import Output, named_layer
from dubio.nn.live.sampler import PlainSoftmax
from dubio.nn.optimization.lone_head import fit_head
from dubio.nn.precision import full_precision
from dubio.nn.randomness import own_randomness
from dubio.nn.recipes.sections import HeadSettings, Recipe
from dubio.nn.tensor_files import DAMAGE, read_tensors, write_tensors
from dubio.validation import validated

FORMAT = 1
ENERGY = "energy"
#: For each class and latent dimension. With fewer, a Gaussian fits its own sample far better than new data.
FEWEST_POSITIONS = 5


def _head_settings(table: Mapping[str, Any]) -> HeadSettings:
    """Checked as a recipe's [head] is."""
    return validated(Recipe, {"head": table}).head


class _DensityMap(FullPrecision):
    """Features (N, D, *spatial) to a map in [0, 1]. With no head, the one feature is the score itself."""

    offset: Tensor
    projection: Tensor

    def __init__(self, head: dict[str, Any] | None, inputs: int, latent: int, classes: int) -> None:
        super().__init__()
        self.description = {"head": head, "inputs": inputs, "latent": latent, "classes": classes}
        self.head = None if head is None else _head_settings(head).build(latent, classes)
        self.calibration = Calibration()
        self.register_buffer("offset", torch.zeros(inputs))
        self.register_buffer("projection", torch.eye(inputs, latent))

    def fit(self, rows: Tensor, labels: Tensor, seed: int) -> None:
        if self.head is not None:
            deviation, self.offset = torch.std_mean(rows, 0)
            # Principal components would drop the quiet directions, which are where a shift shows most.
            rotation = nn.init.orthogonal_(torch.empty(self.projection.shape)).to(rows)
            self.projection = rotation / (deviation + 0.01 * deviation.mean() + 1e-12)[:, None]
            epochs = 0 if isinstance(self.head, DDU) else 5  # its Gaussians have a closed form
            fit_head(self.head, self._latent(rows), labels, epochs=epochs, seed=seed)
        self.calibration.fit(self._scores(rows))

    def forward(self, features: Tensor) -> Tensor:
        with full_precision(features):
            return self.calibration(self._scores(features))

    def _latent(self, features: Tensor) -> Tensor:
        return ((features.movedim(1, -1).float() - self.offset) @ self.projection.float()).movedim(-1, 1)

    def _scores(self, features: Tensor) -> Tensor:
        return features[:, 0] if self.head is None else self.head.eval()(self._latent(features)).epistemic


class WithDensity(PlainSoftmax):
    """What `add_density` returns: the model's own prediction, with an `epistemic` map from the same pass."""

    density: _DensityMap

    def __init__(self, model: nn.Module, layers: Sequence[str], output: Output, kind: str) -> None:
        super().__init__(model, output=output, kind=kind)
        self.layers = list(layers)

    @torch.no_grad()
    def forward(self, images: Tensor) -> Prediction:
        logits, features = self._logits_and_features(images)
        probabilities, epistemic = self._probabilities(logits, images), self.density(features)
        prediction = self._of_one_pass(probabilities, self._entropies(probabilities))
        return prediction._replace(epistemic=resampled_map(epistemic, probabilities.shape[2:]))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the head and its calibration, without the model, as one safetensors file."""
        description = {"format": FORMAT, "layers": self.layers, "density": self.density.description}
        write_tensors(
            path, {**self.density.state_dict(), "model": _signature(self.model)}, "dubio", description
        )

    def _logits_and_features(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the layers' outputs side by side on the coarsest of their grids."""
        seen: dict[str, list[Any]] = {name: [] for name in self.layers}

        def keep(name: str, layer: nn.Module, inputs: Any, result: Any) -> None:
            if isinstance(result, Tensor):  # a copy, since the next layer may work in place
                result = _channels_second(result.clone(), images)
            seen[name].append(result)

        with ExitStack() as hooks:
            for name in seen:
                hooks.enter_context(named_layer(self.model, name).register_forward_hook(partial(keep, name)))
            logits = self._run(self.model, images)
        if not seen and self._has_sigmoids:
            raise InputError(
                "Energy needs logits, and the model gives sigmoids. Use another head, with layer=."
            )
        if not seen:
            return logits, -logits.logsumexp(1, keepdim=True)
        found = [_features(name, outputs, logits) for name, outputs in seen.items()]
        grid = min((features.shape[2:] for features in found), key=torch.Size.numel)
        return logits, torch.cat([resampled(features, grid) for features in found], 1)


def _channels_second(features: Tensor, images: Tensor) -> Tensor:
    """Swin and its like keep channels last. A feature map has its image's proportions, which shows it."""
    if features.ndim != 4 or images.ndim != 4:
        return features
    height, width = images.shape[2:]

    def proportional(rows: int, columns: int) -> bool:
        return abs(rows * width - columns * height) < max(height, width)

    last = proportional(*features.shape[1:3]) and not proportional(*features.shape[2:])
    return features.movedim(-1, 1) if last else features


def _features(name: str, outputs: list[Any], logits: Tensor) -> Tensor:
    """What a layer gave in one pass, with as many axes as the logits."""
    if len(outputs) != 1:
        raise InputError(f"Layer {name!r} ran {len(outputs)} times in one pass. Choose one that runs once.")
    features = outputs[0]
    if isinstance(features, Tensor) and logits.ndim == 2 and features.ndim > 3:  # a classifier's feature map
        features = features.flatten(2).mean(2)
    if not isinstance(features, Tensor) or features.ndim != logits.ndim or len(features) != len(logits):
        given = f"shape {tuple(features.shape)}" if isinstance(features, Tensor) else type(features).__name__
        raise InputError(
            f"Layer {name!r} gives {given}, and a density needs a tensor (N, channels, ...) with the "
            f"{logits.ndim} axes of the model's output. Choose another layer."
        )
    return features.float()


def _signature(model: nn.Module) -> Tensor:
    """A few weights of every layer, which tell a retrained model from one that was only moved or halved."""
    return torch.cat([torch.zeros(1), *(p.detach().flatten()[:4].float().cpu() for p in model.parameters())])


def add_density(
    model: nn.Module,
    batches: Iterable[Any],
    *,
    layer: str | Sequence[str] = (),
    head: str | Mapping[str, Any] = "ddu",
    latent: int = 32,
    positions: int = 50_000,
    seed: int = 0,
    output: Output = None,
    kind: str = "auto",
) -> WithDensity:
    """Fit a head to a trained model's features, so that one pass also gives an epistemic map in [0, 1].

    Args:
        model: As for `PlainSoftmax`, and so are `output` and `kind`.
        batches: Familiar images, each batch a tensor or a tuple that starts with one, such as a DataLoader
            gives. They are read once. No labels are needed, since the model's own predictions stand in.
        layer: A name from `model.named_modules()`, or several. One at stride 4 to 8 keeps the head cheap.
        head: ddu, natpn, due or sngp, or a dict with its `name` and options; or energy, which is
            −logsumexp of the logits and needs no layer.
        latent: More channels than this are reduced by a random projection.
        positions: How many positions, drawn evenly from all batches, the head is fitted to.
    """
    layers = [layer] if isinstance(layer, str) else list(layer)
    table = {"name": head} if isinstance(head, str) else {"name": "ddu", **head}
    check_choice([*(name for name in HEADS if name != "softmax"), ENERGY], head=table["name"])
    check_at_least(1, latent=latent, positions=positions)
    if table["name"] == ENERGY and (layers or kind == "probabilities"):
        raise InputError(
            "Energy comes from the logits alone. Leave out layer=, and give a model that returns logits."
        )
    if table["name"] != ENERGY and not layers:
        raise InputError("A density needs layer=, a name from model.named_modules().")
    settings = _head_settings(table).model_dump() if layers else None
    wrapped = WithDensity(model, layers, output, kind)
    with own_randomness(), torch.no_grad():
        torch.manual_seed(seed)
        rows, labels, classes = _sample_positions(wrapped, batches, positions)
        latent = min(latent, rows.shape[1])
        _check_sample(table["name"], rows, labels, latent)
        wrapped.density = _DensityMap(settings, rows.shape[1], latent, classes).to(rows.device)
        with full_precision(rows):
            wrapped.density.fit(rows, labels, seed)
    return wrapped


def _check_sample(head: str, rows: Tensor, labels: Tensor, latent: int) -> None:
    """Refuse positions that this head can learn nothing from, and warn if they are too few."""
    if head == ENERGY and rows.abs().max() < 0.02:
        raise InputError(
            "The model gives log-probabilities, whose energy is always 0. Give one that returns logits, "
            "or use another head."
        )
    if head == "ddu" and len(rows) < (needed := FEWEST_POSITIONS * latent * len(labels.unique())):
        warn(
            f"The density has {len(rows)} positions to fit to, and needs about {needed}, so familiar images "
            "will look unfamiliar too. Give more images, or lower latent=."
        )


def _sample_positions(wrapped: WithDensity, batches: Iterable[Any], limit: int) -> tuple[Tensor, Tensor, int]:
    """The features and predicted labels of `limit` random positions, and the number of classes.

    Every position draws a number and the lowest stay, so memory does not grow with the batches.
    """
    weight = next(wrapped.parameters(), None)
    kept: list[Tensor] = []  # the draws, their rows and their labels
    for batch in [batches] if isinstance(batches, Tensor) else batches:
        images = batch[0] if isinstance(batch, tuple | list) and batch else batch
        if not isinstance(images, Tensor):
            raise InputError(
                f"A batch is a {type(images).__name__}. Give tensors, or tuples that start with one."
            )
        images = images if weight is None else images.to(weight.device)
        logits, features = wrapped._logits_and_features(images)
        rows, labels = rows_of(features), labels_on(logits.max(1).indices, features.shape[2:]).flatten()
        fresh = [torch.rand(len(rows)).to(rows.device), rows, labels]
        kept = [torch.cat(pair) for pair in zip(kept, fresh, strict=True)] if kept else fresh
        lowest = kept[0].topk(min(limit, len(kept[0])), largest=False).indices
        kept = [values[lowest] for values in kept]
    if not kept or len(kept[0]) < 10 or not kept[1].isfinite().all():
        raise InputError("A density needs finite features of at least 10 positions. Check the batches.")
    return kept[1], kept[2], logits.shape[1]


def load_density(
    model: nn.Module, path: str | os.PathLike[str], *, output: Output = None, kind: str = "auto"
) -> WithDensity:
    """Put a saved density back on its model. Give `output` and `kind` as for `add_density`."""
    try:
        tensors, description = read_tensors(path, "dubio")
        if description["format"] != FORMAT:
            raise ValueError(f"it has format {description['format']}, and this dubio reads {FORMAT}")
        with torch.random.fork_rng(devices=[]):
            density = _DensityMap(**description["density"])
        signature, layers = tensors.pop("model"), list(description["layers"])
        density.load_state_dict(tensors)
    except DAMAGE as error:
        raise InputError(f"{path}: is not a density that dubio saved ({error}). Fit it again.") from error
    wrapped, present = WithDensity(model, layers, output, kind), _signature(model)
    if present.shape != signature.shape or not torch.allclose(present, signature, rtol=0.01, atol=1e-6):
        raise InputError(f"{path}: was fitted to a model with other weights. Load those, or fit it again.")
    wrapped.density = density.to(next(model.parameters(), signature).device)
    return wrapped
