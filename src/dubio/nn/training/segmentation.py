"""The task of a segmenter: a model that suits the images and masks, and its Dice on those held out.

In the log, the examples are patches, and validation accuracy is the head's on sampled positions, not that of
the masks.
"""

from functools import partial
from pathlib import Path

import pandas as pd
import torch

from dubio.errors import InputError
from dubio.messages import message, option
from dubio.nn.data.pairs import read_pairs
from dubio.nn.data.patches import Moments, Pair, Patches
from dubio.nn.data.reader import as_tensor
from dubio.nn.models.segmenter import Segmenter
from dubio.nn.predicting.loop import predict_batches
from dubio.nn.recipes.sections import DataSettings, Recipe
from dubio.nn.training.task import Request, Task
from dubio.progress import log
from dubio.scores.dice import dice

#: Keys of [data] that only a classifier's recipe can use.
CLASSIFIER_KEYS = ("size", "channels", "label_noise", "flip", "crop", "rotate", "zoom")


def segmentation_task(request: Request) -> Task:
    recipe = request.recipe
    network_never_trains = recipe.training.scheme == "sequential" and not recipe.pretraining.epochs
    if network_never_trains and recipe.segmentation and recipe.segmentation.probabilities == "network":
        raise InputError(
            "With pretraining.epochs = 0 and the sequential scheme, the U-Net would never train, and its "
            'masks would be random. Raise pretraining.epochs, or set training.scheme = "joint".'
        )
    if request.has_test_sets:
        options = message(option("test"), ", ", option("ood"), " and ", option("shifted"))
        raise InputError(options, " are for classifiers. Use `dubio evaluate` on a segmenter.")
    model, training, validation = prepare_segmenter(recipe, Path(request.data), request.seed)
    return Task(model, training, validation, partial(_mean_dice, model, validation))


def prepare_segmenter(recipe: Recipe, folder: Path, seed: int) -> tuple[Segmenter, Patches, Patches | None]:
    """An untrained model for this folder's images, with its training and validation examples."""
    settings = recipe.segmentation
    assert settings is not None
    for key in CLASSIFIER_KEYS:
        if getattr(recipe.data, key) != getattr(DataSettings(), key):
            raise InputError(
                f"data.{key} is for classifiers. Leave it out; a segmenter has segmentation.patch and "
                "segmentation.augmentations."
            )
    pairs, classes = read_pairs(folder, settings)
    order = torch.randperm(len(pairs), generator=torch.Generator().manual_seed(seed)).tolist()
    pairs = [pairs[index] for index in order[: recipe.data.limit]]
    held_out = int(recipe.data.validation * len(pairs))
    training, validation = pairs[held_out:], pairs[:held_out]
    description = {"channels": len(pairs[0].image), "dimensions": pairs[0].truth.ndim, "classes": classes}
    model = Segmenter(recipe, description, download=True)
    if recipe.data.normalize:
        model.mean, model.deviation = Moments.of([pair.image for pair in training])
    largest = [max(lengths) for lengths in zip(*(pair.truth.shape for pair in pairs), strict=True)]
    sides = tuple(map(min, settings.patch_sides(model.dimensions), largest))

    def patches(chosen: list[Pair], length: int) -> Patches:
        return Patches(chosen, [model.moments(pair.image) for pair in chosen], sides, settings, length)

    return model, patches(training, max(settings.patches, 2)), patches(validation, 1) if validation else None


def _mean_dice(model: Segmenter, validation: Patches | None) -> pd.DataFrame:
    if validation is None:
        return pd.DataFrame()
    pairs, scores = validation.pairs, []
    images = [as_tensor(pair.image)[None] for pair in pairs]
    batches = predict_batches(model, lambda indices: images[indices.item()], len(pairs), 1)
    for batch, pair in zip(batches, pairs, strict=True):
        mask = batch.prediction.probabilities[0].max(0).indices
        scores.append(dice(mask, pair.truth, background=model.settings.background_class, ignore=-1))
    mean = sum(scores) / len(scores)
    log.info(f"validation dice {mean:.4f}")
    return pd.DataFrame([{"set": "validation", "dice": mean}])
