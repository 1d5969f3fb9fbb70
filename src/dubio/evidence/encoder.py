"""Runs a pretrained network on pictures, and pools its features into one vector.

The features are those at a quarter, half and three quarters of its depth, each averaged over the picture.
"""

import hashlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from dubio.errors import InputError
from dubio.evidence.encoder_files import EncoderFiles
from dubio.evidence.networks import Network, load_network, refusing_unusable
from dubio.extras import require
from dubio.maps.tensors import best_device

#: Of more features than this, neighbours are averaged.
FEATURES = 512
#: A shorter side is enlarged, since most networks halve it five times.
SHORTEST_SIDE = 32


class Encoder:
    """Loaded and tried out once. One thread at a time may use it."""

    def __init__(self, name: str) -> None:
        self._device = best_device()
        self._dtype = _precision(self._device)
        with refusing_unusable(), torch.random.fork_rng(devices=[]):
            files = EncoderFiles(name)
            self._network = load_network(files)
            self._network.module.eval().to(self._dtype).to(self._device)
            self._any_size = not self._network.fixed_size and self._takes_any_size()
            self._try_out()
            self.fingerprint = _fingerprint(files.weights(), self._network)

    def embed(self, pictures: np.ndarray) -> np.ndarray:
        """The mean features of pictures (N, 1 or 3, Y, X) in [0, 1]."""
        height, width = (max(side, SHORTEST_SIDE) for side in pictures.shape[2:])
        size = (height, width) if self._any_size else self._network.size
        features = np.mean([self._features(picture, size) for picture in pictures], axis=0)
        groups = np.array_split(features, min(len(features), FEATURES))
        vector = np.array([group.mean() for group in groups], np.float32)
        if not np.isfinite(vector).all():
            raise InputError("it gives features that are not finite. Check its weights, or choose another.")
        return vector

    def _features(self, picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """The mean of each feature over the picture, one stage after the other."""
        with torch.inference_mode(), torch.autocast(self._device.type, enabled=False):
            stages = self._network.stages(self._prepared(picture, size).to(self._dtype).to(self._device))
            means = torch.cat([stage[0].flatten(1).mean(1) for stage in stages])
        return means.cpu().numpy().astype(np.float64)

    def _prepared(self, picture: np.ndarray, size: tuple[int, int]) -> Tensor:
        """A batch of one, as the network was trained to take it. It is made on the CPU for every device."""
        batch = torch.from_numpy(picture)[None]
        if batch.shape[2:] != size:
            batch = interpolate(batch, size, mode="bilinear", antialias=True)
        if batch.shape[1] != self._network.channels:
            batch = batch.mean(1, keepdim=True).expand(-1, self._network.channels, -1, -1)
        mean = batch.new_tensor(self._network.mean).reshape(-1, 1, 1)[: batch.shape[1]]
        std = batch.new_tensor(self._network.std).reshape(-1, 1, 1)[: batch.shape[1]]
        return ((batch - mean) / std).contiguous(memory_format=torch.channels_last)

    def _takes_any_size(self) -> bool:
        """Some networks need larger pictures, or sides that their windows divide, and do not say so."""
        try:
            small, odd = (self._features(_ramp(), size) for size in [(SHORTEST_SIDE,) * 2, (71, 101)])
        except (RuntimeError, ValueError, AssertionError):
            return False
        return small.shape == odd.shape

    def _try_out(self) -> None:
        first, second = (self.embed(_ramp()[None]) for _ in range(2))
        if np.abs(first - second).max() > 1e-4 * np.abs(first).max():
            raise InputError("it gives other features each time that it sees a picture. Choose another.")


def _precision(device: torch.device) -> torch.dtype:
    """CUDA convolves float32 in TF32, unless a switch that the whole process shares is turned off."""
    return torch.float64 if device.type == "cuda" else torch.float32


def _ramp() -> np.ndarray:
    """A grey picture to try a network on."""
    return np.linspace(0, 1, 64 * 64, dtype=np.float32).reshape(1, 64, 64)


def _fingerprint(weights: list[Path], network: Network) -> str:
    """Of the stored tensors' values, however they are named or sharded, and of how pictures are prepared."""
    safetensors = require("safetensors", extra="torch", purpose="an encoder")
    digests = []
    for path in weights:
        with safetensors.safe_open(path, "pt") as stored:
            for key in stored.keys():  # noqa: SIM118 - it is no dict
                values = stored.get_tensor(key).reshape(-1).view(torch.uint8).numpy()
                digests.append(hashlib.sha256(values).digest())
    preparation = np.hstack([network.mean, network.std, network.size]).astype("<f4")
    return hashlib.sha256(b"".join([*sorted(digests), preparation.tobytes()])).hexdigest()[:12]
