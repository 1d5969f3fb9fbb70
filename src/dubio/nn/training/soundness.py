"""Signs that a trained classifier's figures cannot be relied on."""

import math

import numpy as np
import torch

from dubio.errors import warn
from dubio.messages import listed
from dubio.nn.data.examples import Subset
from dubio.nn.models.classifier import Classifier
from dubio.nn.randomness import own_randomness, reseed
from dubio.nn.training.features import Labelled
from dubio.nn.training.passes import cache_latents

#: The rows that a collapse is judged on, and the probability that they must move from their mean, on average.
COLLAPSE_ROWS, COLLAPSE_SHARE = 256, 0.02
#: A class should have at least so many training images.
ENOUGH_IMAGES = 5
#: With fewer images than this above a frozen backbone, a spline flow has more weights than they can settle.
ENOUGH_FOR_SPLINES = 10_000


def warn_if_unsound(model: Classifier, training: Labelled) -> None:
    if has_collapsed(model, training):
        warn(
            "Training has collapsed: the model gives every image nearly the same probabilities. "
            "Raise training.min_batches or training.epochs, change the learning rates, or check the labels."
        )
    counts = np.bincount(training.targets, minlength=len(model.classes))
    scarce = [f"{name} ({n})" for name, n in zip(model.classes, counts, strict=True) if n < ENOUGH_IMAGES]
    if scarce:
        warn(
            f"Some classes have fewer than {ENOUGH_IMAGES} training images: {listed(scarce)}. The model may "
            "miss them, and its uncertainty can point the wrong way. Add images."
        )
    has_splines = model.recipe.head.options.get("flow") == "nsf"
    if model._frozen and has_splines and len(training) < ENOUGH_FOR_SPLINES:
        warn(
            "Above a frozen backbone, a spline flow learns so few images by heart, and `epistemic` can be "
            'near chance. Use natpn-pretrained, or set head.flow = "radial" and head.flow_base = "mixture".'
        )


@torch.no_grad()
def has_collapsed(model: Classifier, examples: Labelled) -> bool:
    """Whether a trained model gives all its examples much the same probabilities, uniform or not.

    Each class counts the same. Where one has nearly all images, a sound model gives most the same answer.
    """
    classes = np.unique(examples.targets)
    each = math.ceil(COLLAPSE_ROWS / len(classes))
    random = np.random.default_rng(0)
    members = [random.permutation(np.flatnonzero(examples.targets == target)) for target in classes]
    chosen = torch.from_numpy(np.concatenate([np.resize(indices, each) for indices in members]))
    with own_randomness():
        reseed("collapse")
        rows = cache_latents(model._learning_part(), Subset(examples, chosen), len(chosen)).rows
    probabilities = model.head(rows).probabilities
    total_variation = (probabilities - probabilities.mean(0)).abs().sum(1) / 2
    return float(total_variation.mean()) < COLLAPSE_SHARE
