"""The task of a classifier: a model that suits the labelled images, and the sets to measure it on."""

from functools import partial
from typing import Any

import pandas as pd

from dubio.errors import InputError
from dubio.messages import message, option
from dubio.nn.data.feature_store import features_folder
from dubio.nn.data.labelled import LabelledImages, channel_statistics, split, with_label_noise
from dubio.nn.data.places import read_images
from dubio.nn.data.sets import ImageSet, Shape
from dubio.nn.encoders.backbones import BACKBONES
from dubio.nn.encoders.published import Published, is_beyond_timm
from dubio.nn.models.classifier import Classifier
from dubio.nn.recipes.sections import Recipe
from dubio.nn.training.baseline import Baseline
from dubio.nn.training.bench import FROZEN_SAMPLE, Bench, validation_metrics
from dubio.nn.training.features import Labelled, LabelledFeatures, features_of
from dubio.nn.training.soundness import warn_if_unsound
from dubio.nn.training.task import Request, Task
from dubio.progress import log

LISTED_CLASSES = 12


def classification_task(request: Request) -> Task:
    model, training, validation = prepare_classifier(request.recipe, read_images(request.data), request.seed)
    held_out = None if validation is None else validation.as_set(model.classes)
    bench = _checked_bench(request, model, held_out) if request.has_test_sets else None
    more = ", ..." if len(model.classes) > LISTED_CLASSES else ""
    listed = ", ".join(model.classes[:LISTED_CLASSES]) + more
    remarks = [f"Inputs have shape {model.shape}, and the {len(model.classes)} classes are {listed}."]
    if request.recipe.frozen:
        encoder = request.recipe.encoder
        remarks.append(
            f"The backbone {encoder.name} is frozen, with {'pretrained' if encoder.pretrained else 'random'} "
            f"weights. Its features are kept in {features_folder()}."
        )
    measure = partial(_measure, request, model, training, held_out, bench)
    return Task(model, training, validation, measure, remarks)


def prepare_classifier(
    recipe: Recipe, images: ImageSet, seed: int
) -> tuple[Classifier, Labelled, Labelled | None]:
    """An untrained model for these images, with its training and validation examples."""
    settings, classes = recipe.data, images.class_names()
    images = images.sample(settings.limit, seed)
    if len(classes) < 2 or len(images) < 2:
        raise InputError("gives only one class. A classifier needs at least two.", file=images.source)
    published = _published(recipe)
    shape = _input_shape(recipe, images, published)
    targets = with_label_noise(images.targets(classes), len(classes), settings.label_noise, seed)
    parts = split(targets, settings.validation, seed)
    sets = [images.select(part) for part in parts]
    if not recipe.frozen or settings.augments:  # otherwise each image is read once at the most
        sets = [part.in_memory(shape) for part in sets]
    # The same images for every seed, since other statistics would give a frozen backbone other features.
    sample = images.sample(FROZEN_SAMPLE, 0) if recipe.frozen else sets[0]
    model = _untrained(recipe, classes, shape, sample, published)
    examples: list[Labelled] = []
    for part, chosen in zip(sets, parts, strict=True):
        labelled = LabelledImages(part, targets[chosen], shape, settings, model.normalize)
        examples.append(LabelledFeatures(labelled, features_of(model)) if recipe.frozen else labelled)
    training, validation = examples
    return model, training, validation if len(validation) else None


def _published(recipe: Recipe) -> Published | None:
    """None for a built-in backbone, and for a timm model that learns or has no weights to load."""
    settings = recipe.encoder
    if settings.name in BACKBONES:
        return None
    is_read_from_files = (settings.frozen and settings.pretrained) or is_beyond_timm(settings.name)
    return Published(settings.name) if is_read_from_files else None


def _input_shape(recipe: Recipe, images: ImageSet, published: Published | None) -> Shape:
    settings = recipe.data
    if published is None:
        channels, height, width = images.natural_shape()
    else:
        channels, (height, width) = published.habits.channels, published.habits.size
    return (settings.channels or channels, settings.size or height, settings.size or width)


def _untrained(
    recipe: Recipe, classes: list[str], shape: Shape, sample: ImageSet, published: Published | None
) -> Classifier:
    mean, deviation, largest = channel_statistics(sample, shape)
    if not recipe.data.normalize:
        mean, deviation = [0.0] * shape[0], [1.0] * shape[0]
    description: dict[str, Any] = {"classes": classes, "shape": list(shape), "photos": True}
    description |= {"mean": mean, "deviation": deviation, "largest": largest, "frozen": recipe.frozen}
    backbone = None
    if published is not None:
        description["backbone"] = published.config
        backbone = published.backbone(shape, pretrained=True) if recipe.encoder.pretrained else None
    model = Classifier(recipe, description, download=True, backbone=backbone)
    expected = model.encoder.backbone.normalization
    if expected and recipe.data.normalize and (recipe.frozen or published):
        model._normalize_by(*expected)
    return model


def _checked_bench(request: Request, model: Classifier, held_out: ImageSet | None) -> Bench:
    """The test sets, tried on the untrained model so that a refusal comes before the training."""
    test = held_out if request.test is None else read_images(request.test, "test")
    if test is None:
        problem = message(option("ood"), " and ", option("shifted"), " need familiar images too.")
        raise InputError(problem, " Give ", option("test"), ", or keep a validation share.")
    bench = Bench.of(test, request.ood, request.shifted)
    bench.check(model)
    return bench


def _measure(
    request: Request, model: Classifier, training: Labelled, held_out: ImageSet | None, bench: Bench | None
) -> pd.DataFrame:
    """A row for each set. Above a frozen backbone, the baseline's metrics follow the model's."""

    def metrics(judged: Classifier | Baseline) -> pd.DataFrame:
        results = {} if held_out is None else {"validation": validation_metrics(judged, held_out)}
        if bench is not None:
            results |= bench.measure(judged)
        if request.test is None:  # the validation images stood in, and have their row
            results.pop("test", None)
        return pd.DataFrame(list(results.values()), index=list(results))

    warn_if_unsound(model, training)
    shown = table = metrics(model)
    if isinstance(training, LabelledFeatures) and len(table):
        baseline = metrics(Baseline(model, training))
        shown = pd.concat([table, baseline.rename(index="{}, logistic regression".format)])
        table = table.join(baseline.add_prefix("baseline_"))
    if len(table):
        log.info(shown.to_string(na_rep="", float_format="{:.4f}".format))
    return table.reset_index(names="set")
