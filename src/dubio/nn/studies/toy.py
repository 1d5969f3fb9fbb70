"""Two classes that differ along x alone, which tempts an encoder to forget y."""

import numpy as np
import torch

from dubio.nn.data.sets import ImageSet, Stack
from dubio.nn.models.classifier import Classifier
from dubio.nn.training.bench import Bench, Probe

EXTENT = 3.0


def _cloud(centres: np.ndarray, random: np.random.Generator, labels: np.ndarray | None = None) -> Stack:
    points = centres + 0.1 * random.standard_normal(centres.shape)
    return Stack("the toy data", points.astype(np.float32)[:, None, None], labels)


def toy_data() -> tuple[ImageSet, Bench]:
    """800 points for training and validating, 200 for testing, and 200 each above and below them."""
    random, labels = np.random.default_rng(0), np.arange(1000) % 2
    familiar = _cloud(np.array([[-2, 0], [2, 0]])[labels], random, labels.astype(str))
    others = [
        Probe(name, _cloud(np.tile([0, y], (200, 1)), random), labelled=False)
        for name, y in (("above", 2), ("below", -2))
    ]
    return familiar.select(np.arange(800)), Bench(familiar.select(np.arange(800, 1000)), others)


def grid(side: int) -> torch.Tensor:
    """Inputs that cover the square, row by row from the bottom."""
    steps = torch.linspace(-EXTENT, EXTENT, side)
    return torch.cartesian_prod(steps, steps).flip(1)[:, None, None]


@torch.no_grad()
def embedded_grid(model: Classifier, side: int = 21) -> np.ndarray:
    """The grid's latent features along their principal axes."""
    latent = model.encoder(model.normalize(grid(side).to(model.mean.device))).cpu().numpy()
    directions, lengths, _ = np.linalg.svd(latent - latent.mean(0), full_matrices=False)
    return np.pad(directions * lengths, ((0, 0), (0, 1)))[:, :2]


def spread(model: Classifier) -> float:
    """The embedded grid's width over its length: 0 when it has collapsed to a line, and at most 1."""
    length, width = embedded_grid(model).std(0)
    return float(width / length) if length else 0.0
