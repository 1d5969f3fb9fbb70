"""Monte Carlo dropout: the dropout of training, and nothing else of it."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from dubio.errors import InputError
from dubio.nn.checks import check_at_least
from dubio.nn.live.outputs import Output, named_layer
from dubio.nn.live.sampler import Sampler, checked_model
from dubio.nn.modes import evaluating
from dubio.nn.randomness import forked

#: Layers that are random only in training mode, by the class names that torch, timm and torchvision use.
RANDOM_LAYERS = re.compile(r"Dropout(\dd)?$|DropPath$|DropBlock(\dd)?$|StochasticDepth$")
CHANNELWISE = (F.dropout1d, F.dropout2d, F.dropout3d)
ALPHA = (F.alpha_dropout, F.feature_alpha_dropout)


class MCDropout(Sampler):
    """Averages passes in which dropout is on, as a layer or as a function, and batch norm is not updated.

    Every call draws the same masks and shares them across the batch, so an image's result does not
    depend on its neighbours. Torch's own random state is left as it was.

    Masks are not shared where the batch is not the first axis, as in Swin's windows, nor by stochastic depth,
    alpha dropout or TorchScript models. Dropout behind `if self.training:` or inside fused attention is not
    reached. A model that did not train with dropout after `layers` may lose accuracy.

    Args:
        model: As for `PlainSoftmax`, and so are `output` and `kind`.
        samples: How many passes.
        layers: For a model without dropout, the names of layers whose output channels are dropped.
        rate: The share of channels dropped after each of `layers`.
    """

    #: Whether two samples have ever differed. After that nothing is compared, which would wait for a GPU.
    _has_varied = False

    def __init__(
        self,
        model: nn.Module,
        *,
        samples: int = 10,
        layers: Sequence[str] = (),
        rate: float = 0.1,
        seed: int = 0,
        output: Output = None,
        kind: str = "auto",
    ) -> None:
        super().__init__(output=output, kind=kind)
        check_at_least(2, samples=samples)
        if not 0 < rate < 1:
            raise InputError(f"rate cannot be {rate}. Give a number between 0 and 1.")
        self.model, self.samples, self.rate, self.seed = checked_model(model), samples, rate, seed
        self.layers = (layers,) if isinstance(layers, str) else tuple(layers)
        for name in self.layers:
            named_layer(model, name)

    def _logits(self, images: Tensor) -> Iterator[Tensor]:
        seeds = torch.randint(2**62, (self.samples,), generator=torch.Generator().manual_seed(self.seed))
        first = None  # kept until some sample differs from it
        for seed in seeds.tolist():
            with self._dropping(len(images)) as dropout, _seeded(seed, images.device):
                returned = self.model(images)
            logits = self._read(returned, images)
            if not self._has_varied:
                first = logits if first is None else first
                self._has_varied = not _are_equal(first, logits)
            yield logits
        if not self._has_varied and first is not None:
            self._require_dropout(images, first, is_found=dropout.used)

    def _require_dropout(self, images: Tensor, logits: Tensor, *, is_found: bool) -> None:
        """All samples were equal. A blank image can do that, so see if a NaN at the dropout gets through."""
        problem = "The model has no dropout that can be switched on"
        if is_found:
            with self._dropping(len(images), as_nan=True), _seeded(self.seed, images.device):
                returned = self.model(images)
            probed = self._read(returned, images)
            if logits.isnan().all() or not _are_equal(logits, probed):
                return
            problem = "The model has no dropout that reaches its class scores, only some on another branch"
        raise InputError(
            f"{problem}, so all samples would be equal. Pass layers=[...] to add some after layers that lead "
            "to the scores, or use Augmented or Ensemble."
        )

    @contextmanager
    def _dropping(self, batch: int, *, as_nan: bool = False) -> Iterator["_ForcedDropout"]:
        """Switch on every kind of dropout, and nothing else of training mode."""
        dropout = _ForcedDropout(batch, as_nan)

        def drop_channels(layer: nn.Module, inputs: Any, features: Any) -> Tensor:
            if not isinstance(features, Tensor):
                raise InputError(f"layers= names a {type(layer).__name__}, which does not return one tensor.")
            return dropout.drop(features, self.rate, channelwise=True)

        with evaluating(self.model), ExitStack() as hooks:
            for layer in self.model.modules():
                if RANDOM_LAYERS.search(getattr(layer, "original_name", type(layer).__name__)):
                    layer.training = True
            for name in self.layers:
                hooks.enter_context(named_layer(self.model, name).register_forward_hook(drop_channels))
            with dropout:
                yield dropout


class _ForcedDropout(TorchFunctionMode):
    """Catches calls such as F.dropout(x, training=self.training), which no layer's mode would switch on."""

    def __init__(self, batch: int, as_nan: bool) -> None:
        super().__init__()
        self.batch, self.as_nan, self.used = batch, as_nan, False

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in ALPHA:
            self.used |= kwargs["p"] > 0
            return func(*args, **{**kwargs, "training": True})
        if func is F.dropout or func is torch.dropout or func in CHANNELWISE:
            given = dict(zip(("input", "p"), args, strict=False)) | kwargs
            dropped = self.drop(given["input"], given["p"], channelwise=func in CHANNELWISE)
            return given["input"].copy_(dropped) if given.get("inplace") else dropped
        return func(*args, **kwargs)

    def drop(self, features: Tensor, rate: float, *, channelwise: bool) -> Tensor:
        if rate == 0:
            return features
        self.used = True
        if self.as_nan:
            return features * torch.nan
        shape = [*features.shape[:2], *[1] * (features.ndim - 2)] if channelwise else list(features.shape)
        if shape and shape[0] == self.batch:
            shape[0] = 1
        kept = features.new_empty(shape).bernoulli_(1 - rate)
        return features * (kept / (1 - rate) if rate < 1 else kept)


def _are_equal(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and torch.allclose(first, second, rtol=0, atol=0, equal_nan=True)


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators, which layers of other libraries draw from, and restore them afterwards."""
    accelerated = device.type not in ("cpu", "meta")
    with forked(device):
        (torch.manual_seed if accelerated else torch.default_generator.manual_seed)(seed)
        yield
