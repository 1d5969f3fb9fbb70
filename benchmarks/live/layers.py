"""Which layers and latent size a density should read. One pass of the U-Net serves every variant."""

import math
from functools import cache as remembered
from functools import partial
from pathlib import Path

import torch

from benchmarks.live.backbones import Logits, backbone
from benchmarks.live.tables import Maker
from benchmarks.live.tasks import Task, cases
from dubio.nn import add_density
from dubio.nn.grids import resampled
from dubio.nn.models.segmenter import Segmenter

FITTING_IMAGES = 40

#: (layers, stride, latent size)
VARIANTS = [
    *((layer, 4, 32) for layer in ("down0", "down1", "down2", "up2", "up1", "up0")),
    ("down3", 8, 32),
    *(("down0+down1+down2", 4, latent) for latent in (8, 16, 56)),
    ("down1+down2+up2+up1", 4, 32),
    ("up0", 1, 32),
    ("up1", 2, 32),
    ("up1+up0", 2, 32),
    ("down0+up0", 2, 32),
]


class Replay(torch.nn.Module):
    """A U-Net that remembers its passes, and sends each level through a named layer at each stride."""

    def __init__(self, model: Segmenter) -> None:
        super().__init__()
        self.network, self.passes = Logits(model), {}
        self.taps = torch.nn.ModuleDict(
            {
                f"{layer}@{stride}": torch.nn.Identity()
                for layers, stride, _ in VARIANTS
                for layer in layers.split("+")
            }
        )

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        if images.data_ptr() not in self.passes:
            if len(self.passes) > FITTING_IMAGES:
                self.passes.clear()
            levels = self.network.levels(images)
            tapped = {}
            for name in self.taps:
                layer, stride = name.split("@")
                grid = tuple(math.ceil(length / int(stride)) for length in images.shape[2:])
                tapped[name] = resampled(levels[layer], grid)
            logits = self.network.classifier(levels["up0"]).contiguous()
            self.passes[images.data_ptr()] = logits, tapped, images  # held, so that no other gets its address
        logits, tapped, _ = self.passes[images.data_ptr()]
        for name, features in tapped.items():
            self.taps[name](features)
        return logits


def fitting_images(task: Task) -> list[torch.Tensor]:
    training = cases(task, "train")
    return [case.image[None] for case in training[:: math.ceil(len(training) / FITTING_IMAGES)]]


def variants(task: Task, seed: int, cache: Path, constraint: str) -> dict[str, Maker]:
    replay = remembered(lambda: Replay(backbone(task, seed, cache, constraint)).eval())

    def make(layers: str, stride: int, latent: int):
        names = [f"taps.{layer}@{stride}" for layer in layers.split("+")]
        return add_density(replay(), fitting_images(task), layer=names, latent=latent, kind="logits")

    return {"{}@{}-{}".format(*variant): partial(make, *variant) for variant in VARIANTS}
