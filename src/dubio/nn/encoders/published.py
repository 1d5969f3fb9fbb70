"""Backbones from the Hugging Face Hub or a folder, in timm's format or transformers'."""

import inspect
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dubio.errors import InputError, within
from dubio.evidence import networks
from dubio.evidence.encoder_files import CONFIG, EncoderFiles, cause_of
from dubio.extras import require
from dubio.nn.encoders.backbones import Backbone


class PooledFeatures(nn.Module):
    """From images to the features (N, D) that the network's own classifier would read."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network


class TimmPooled(PooledFeatures):
    def forward(self, images: Tensor) -> Tensor:
        return self.network.forward_head(self.network.forward_features(images), pre_logits=True)


class TransformersPooled(PooledFeatures):
    def __init__(self, network: Any) -> None:
        super().__init__(network)
        # ViT's classifier reads the first token. It skips the pooler, whose weights are then left random.
        self.reads_first_token = hasattr(getattr(network, "pooler", None), "dense")
        if self.reads_first_token:
            network.pooler = None
        resizes = "interpolate_pos_encoding" in inspect.signature(network.forward).parameters
        self.options = {"interpolate_pos_encoding": True} if resizes else {}

    def forward(self, images: Tensor) -> Tensor:
        outputs = self.network(pixel_values=images, return_dict=True, **self.options)
        if self.reads_first_token:
            return outputs.last_hidden_state[:, 0]
        if outputs.get("pooler_output") is not None:
            return outputs.pooler_output.flatten(1)
        return networks.features_first(outputs.last_hidden_state, square=False).flatten(2).mean(2)

    def _load_from_state_dict(self, *arguments: Any, **options: Any) -> None:
        """transformers renames weights between its releases, and only its own loader knows the old names."""
        state, prefix = arguments[:2]
        own = f"{prefix}network."
        saved = {key.removeprefix(own): state.pop(key) for key in list(state) if key.startswith(own)}
        wanted = self.network.state_dict().keys()
        if saved and saved.keys() != wanted:
            renamed = networks.under_present_names(self.network, saved)
            saved = {key: value for key, value in renamed.items() if key in wanted}
        state.update({own + key: value for key, value in saved.items()})
        super()._load_from_state_dict(*arguments, **options)


def is_beyond_timm(name: str) -> bool:
    """Whether a name is that of a folder or of someone's repository, and not one that timm knows."""
    short = name.removeprefix("timm/")
    if "/" in short or name.startswith("~"):
        return not name.startswith(("hf-hub:", "hf_hub:", "local-dir:"))
    is_folder = os.path.isdir(name)  # noqa: PTH112 (never raises)
    return is_folder and not require("timm", extra="torch", purpose="An encoder").is_model(short)


class Published:
    """A model that `--encoder` could name too. Its `config` is all that `rebuilt_backbone` needs."""

    def __init__(self, name: str) -> None:
        self.name = name
        with self._refusing():
            self._files = EncoderFiles(name)
            self.config = self._files.json(CONFIG)
            if networks.is_timm(self.config):
                self.habits = networks.timm_habits(self.config)
            else:
                self.habits = networks.transformers_habits(self.config, self._files)

    def backbone(self, shape: tuple[int, ...], pretrained: bool) -> Backbone:
        habits = self.habits
        with self._refusing():
            if shape[0] != habits.channels:
                raise InputError(f"it takes {habits.channels} channels, not {shape[0]}. Convert the images.")
            features = _pooled(self.config, self._files if pretrained else None, shape)
            try:
                backbone = _tried_out(features, shape)
            except (RuntimeError, ValueError, AssertionError) as error:
                raise InputError(
                    f"it cannot take images of shape {shape} ({cause_of(error)}). "
                    f"Set data.size = {habits.size[0]}, the size that it was trained on."
                ) from error
        if pretrained:
            mean, deviation = (
                np.resize(values, shape[0]).astype(float) for values in (habits.mean, habits.std)
            )
            backbone.normalization = mean.tolist(), deviation.tolist()
        return backbone

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        with within(f"The encoder {self.name}"), networks.refusing_unusable():
            yield


def rebuilt_backbone(config: dict[str, Any], shape: tuple[int, ...]) -> Backbone:
    """With random weights, for saved ones to replace. Nothing is read or downloaded."""
    with within("The model's backbone"), networks.quietly():
        return _tried_out(_pooled(config, None, shape), shape)


def _pooled(config: dict[str, Any], files: EncoderFiles | None, shape: tuple[int, ...]) -> PooledFeatures:
    if not networks.is_timm(config):
        return TransformersPooled(networks.transformers_network(config, files))
    network = None
    if networks.timm_habits(config).fixed_size:
        with suppress(TypeError):  # not every such model can be built for another size
            network = networks.timm_network(config, files, img_size=shape[1:])
    network = network or networks.timm_network(config, files)
    network.reset_classifier(0)
    return TimmPooled(network)


@torch.no_grad()
def _tried_out(features: PooledFeatures, shape: tuple[int, ...]) -> Backbone:
    features.float().eval()
    picture = torch.linspace(-1, 1, shape[-1]).expand(1, *shape).contiguous()
    first, second = features(picture), features(picture)
    if not first.isfinite().all() or (first - second).abs().max() > 1e-4 * first.abs().max():
        raise InputError("its features are not finite, or differ each time. Choose another encoder.")
    return Backbone(first.shape[1], features).train()
