"""A classifier's predictions, and their table: a row for each image."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from dubio.errors import warn
from dubio.messages import as_unicode
from dubio.nn.data.places import read_images
from dubio.nn.data.sets import Files, FilesAsStored, ImageSet
from dubio.nn.data.shifts import Shift
from dubio.nn.heads.base import UNCERTAINTIES, Prediction, moved
from dubio.nn.models.classifier import Classifier
from dubio.nn.predicting.loop import Batch, Refusals, on_another_scale, predict_batches, report_refusals
from dubio.progress import log
from dubio.table.classifier import LABEL
from dubio.table.files import check_table_path, write_table
from dubio.workflows.outputs import claim_file

BATCH_PIXELS = 2**17
SMALLEST_BATCH, LARGEST_BATCH = 8, 1024


def classify(
    model: Classifier,
    images: ImageSet,
    shift: Shift | None = None,
    refusals: Refusals | None = None,
    embeddings: list[Tensor] | None = None,
) -> Iterator[Batch]:
    """Predict a set, or a `shift` of it, in batches that suit the images' size. Results are on the CPU.

    `embeddings` collects the backbone's features of each batch.
    """
    generator = torch.Generator().manual_seed(0)

    def predict(batch: Tensor) -> Prediction:
        inputs = model.normalize(batch.to(model.mean.device))
        inputs = inputs if shift is None else shift(inputs, generator)
        features = model.encoder._pooled(inputs)
        prediction = moved(model.head(model.encoder.latent_map(features)), "cpu")
        if embeddings is not None:
            embeddings.append(features.cpu())
        return prediction

    model.eval()
    read = partial(images.read, shape=model.shape)
    return predict_batches(predict, read, len(images), batch_size(model), refusals)


def batch_size(model: Classifier) -> int:
    return min(max(BATCH_PIXELS // math.prod(model.shape[1:]), SMALLEST_BATCH), LARGEST_BATCH)


def check_scale(model: Classifier, largest: float, source: str) -> None:
    """Warn of values that were stored another way, which any head would find unfamiliar."""
    trained = model.description["largest"]
    if on_another_scale(largest, trained):
        warn(
            f"{source}: values reach {largest:.3g}, and in training {trained:.3g}. Only 8- and 16-bit "
            "pixels are scaled to [0, 1]. Store them as the training images were stored."
        )


def predict_table(model: Classifier, images: Path, output: Path, *, embeddings: bool = False) -> int:
    """Write the table, and return the number of images that could not be used. Their rows are empty."""
    check_table_path(output)
    with claim_file(output, [images]):
        found = read_images(images, "test", labels=False)
        if isinstance(found, Files) and not model.description.get("photos"):
            found = FilesAsStored(found.source, found.items)
        table = _tabulate(model, found, embeddings)
        write_table(table, output)
    invalid = int(table["prediction"].isna().sum())
    ending = f"; {invalid} are invalid and empty." if invalid else "."
    log.info(f"Wrote {len(table)} cases to {output}{ending}")
    return invalid


def _tabulate(model: Classifier, images: ImageSet, with_embeddings: bool) -> pd.DataFrame:
    probabilities = np.full((len(images), len(model.classes)), np.nan, np.float32)
    uncertainties = {kind: np.full(len(images), np.nan, np.float32) for kind in UNCERTAINTIES}
    refusals: Refusals = {}
    embeddings: list[Tensor] | None = [] if with_embeddings else None
    largest = 0.0
    for indices, batch, prediction in classify(model, images, refusals=refusals, embeddings=embeddings):
        largest = max(largest, float(batch.abs().max()))
        probabilities[indices] = prediction.probabilities.numpy()
        for kind, column in uncertainties.items():
            if (values := getattr(prediction, kind)) is not None:
                column[indices] = values.numpy()
    report_refusals(refusals, len(images))
    check_scale(model, largest, images.source)
    best = pd.Series(np.array(model.classes)[probabilities.argmax(1)])
    best = best.mask(np.isnan(uncertainties["predictive"]))
    by_class = {f"probability_{name}": probabilities[:, index] for index, name in enumerate(model.classes)}
    table = pd.DataFrame({"case": images.case_names(), "prediction": best, **uncertainties, **by_class})
    if any(labels := _folder_labels(images, model.classes)):
        log.info(f"{sum(map(bool, labels))} images lie in folders named as classes, which are their labels.")
        table[LABEL] = labels
    if embeddings:
        usable = [index for index in range(len(images)) if index not in refusals]
        table = table.join(pd.DataFrame(torch.cat(embeddings).numpy(), usable).add_prefix("embedding."))
    return table


def _folder_labels(images: ImageSet, classes: list[str]) -> list[str]:
    """The class that each file's top folder is named as, or else "". Other sets have none."""
    root = Path(images.source)
    if not isinstance(images, Files) or not root.is_dir():
        return []
    places = [path.relative_to(root).parts for path in images.items]
    folders = [as_unicode(parts[0]) if len(parts) > 1 else "" for parts in places]
    return [folder if folder in classes else "" for folder in folders]
