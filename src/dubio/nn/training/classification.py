"""The task of a classifier: a model that suits the labelled images, and the sets to measure it on."""

from functools import partial

import pandas as pd

from dubio.errors import InputError
from dubio.messages import message, option
from dubio.nn.data.labelled import LabelledImages, channel_statistics, split, with_label_noise
from dubio.nn.data.places import read_images
from dubio.nn.data.sets import ImageSet
from dubio.nn.models.classifier import Classifier
from dubio.nn.recipes.sections import Recipe
from dubio.nn.training.bench import Bench, validation_metrics
from dubio.nn.training.task import Request, Task
from dubio.progress import log

LISTED_CLASSES = 12


def classification_task(request: Request) -> Task:
    model, training, validation = prepare_classifier(request.recipe, read_images(request.data), request.seed)
    held_out = None if validation is None else validation.as_set(model.classes)
    bench = _checked_bench(request, model, held_out) if request.has_test_sets else None
    more = ", ..." if len(model.classes) > LISTED_CLASSES else ""
    listed = ", ".join(model.classes[:LISTED_CLASSES]) + more
    remark = f"Inputs have shape {model.shape}, and the {len(model.classes)} classes are {listed}."
    return Task(model, training, validation, partial(_measure, request, model, held_out, bench), [remark])


def prepare_classifier(
    recipe: Recipe, images: ImageSet, seed: int
) -> tuple[Classifier, LabelledImages, LabelledImages | None]:
    """An untrained model for these images, with its training and validation examples."""
    settings, classes = recipe.data, images.class_names()
    images = images.sample(settings.limit, seed)
    if len(classes) < 2 or len(images) < 2:
        raise InputError("gives only one class. A classifier needs at least two.", file=images.source)
    channels, height, width = images.natural_shape()
    shape = (settings.channels or channels, settings.size or height, settings.size or width)
    targets = with_label_noise(images.targets(classes), len(classes), settings.label_noise, seed)
    kept, held_out = split(targets, settings.validation, seed)
    kept_images, held_out_images = (images.select(part).in_memory(shape) for part in (kept, held_out))
    mean, deviation, largest = channel_statistics(kept_images, shape)
    if not settings.normalize:
        mean, deviation = [0.0] * shape[0], [1.0] * shape[0]
    statistics = {"mean": mean, "deviation": deviation, "largest": largest}
    model = Classifier(recipe, {"classes": classes, "shape": list(shape), **statistics}, download=True)
    training = LabelledImages(kept_images, targets[kept], shape, settings, model.normalize)
    validation = LabelledImages(held_out_images, targets[held_out], shape, settings, model.normalize)
    return model, training, validation if len(validation) else None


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
    request: Request, model: Classifier, held_out: ImageSet | None, bench: Bench | None
) -> pd.DataFrame:
    results = {} if held_out is None else {"validation": validation_metrics(model, held_out)}
    if bench is not None:
        results |= bench.measure(model)
    if request.test is None:  # the validation images stood in, and have their row
        results.pop("test", None)
    table = pd.DataFrame(list(results.values()), index=list(results))
    if results:
        log.info(table.to_string(na_rep="", float_format="{:.4f}".format))
    return table.reset_index(names="set")
