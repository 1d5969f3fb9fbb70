"""An image classifier with a single-pass head."""

import math
import os
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from dubio.errors import DubioWarning, InputError
from dubio.nn.data.images import Files, Images, Shape
from dubio.nn.data.labelled import LabelledImages, channel_statistics, split, with_label_noise
from dubio.nn.data.places import read_images
from dubio.nn.data.sets import ImageSet
from dubio.nn.encoders.encoder import Encoder
from dubio.nn.heads.base import Prediction
from dubio.nn.models.base import Model
from dubio.nn.recipes.sections import Recipe
from dubio.progress import log, progress
from dubio.sources import names
from dubio.table.files import check_table_path, write_table
from dubio.workflows.outputs import claim

KINDS = Prediction._fields[1:]
#: Pixels in one batch when predicting.
BATCH_PIXELS = 2**17


class Classifier(Model):
    """Call it on float images (N, *`shape`), with 8- and 16-bit pixels scaled to [0, 1]. It normalises them.

    Attributes:
        classes: Their names, in the order of the probabilities.
        shape: (channels, height, width) of one input.
    """

    kind = "classification"
    encoder: Encoder
    mean: Tensor
    deviation: Tensor

    def __init__(self, recipe: Recipe, description: dict[str, Any], *, download: bool = False) -> None:
        settings, shape = recipe.encoder, tuple(description["shape"])
        encoder = Encoder(
            settings.name,
            shape,
            latent=settings.latent,
            width=settings.width,
            depth=settings.depth,
            pretrained=settings.pretrained and download,
            constraint=settings.constraint,
            lipschitz=recipe.lipschitz,
            final_batch_norm=recipe.final_batch_norm,
            decoder=settings.reconstruction > 0,
        )
        super().__init__(recipe, encoder, recipe.head.build(settings.latent, len(description["classes"])))
        self.classes: list[str] = list(description["classes"])
        self.shape: Shape = shape
        self._description = description
        for name in ("mean", "deviation"):
            self.register_buffer(name, torch.tensor(description[name]).view(-1, 1, 1), persistent=False)

    def normalize(self, images: Tensor) -> Tensor:
        return (images - self.mean.to(images.device)) / self.deviation.to(images.device)

    def forward(self, images: Tensor) -> Prediction:
        if images.shape[1:] != self.shape or not images.is_floating_point():
            raise InputError(
                f"This model takes float images of shape (N, {', '.join(map(str, self.shape))}), not "
                f"{images.dtype} of shape {tuple(images.shape)}. Divide 8-bit pixels by 255."
            )
        return self.head(self.encoder(self.normalize(images)))

    def embed(self, images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if self.encoder.decoder is None or not self.encoder.training:
            return self.encoder(images), targets, images.new_zeros(())
        latent, copy = self.encoder.reconstruct(images)
        return latent, targets, self.recipe.encoder.reconstruction * (copy - images).square().mean()

    def describe(self) -> dict[str, Any]:
        return self._description

    @classmethod
    def rebuild(cls, recipe: Recipe, description: dict[str, Any]) -> Self:
        return cls(recipe, description)

    @classmethod
    def prepare(
        cls, recipe: Recipe, data: str | os.PathLike[str] | ImageSet, seed: int
    ) -> tuple[Self, LabelledImages, LabelledImages | None]:
        settings = recipe.data
        found = data if isinstance(data, ImageSet) else read_images(data)
        classes = found.class_names()
        found = found.sample(settings.limit, seed)
        if len(classes) < 2 or len(found) < 2:
            raise InputError(f"{found.images.source}: gives only one class. A classifier needs at least two.")
        channels, height, width = found.images.natural_shape()
        shape = (settings.channels or channels, settings.size or height, settings.size or width)
        targets = with_label_noise(found.targets(classes), len(classes), settings.label_noise, seed)
        parts = [
            (found.images.select(part).kept(shape), targets[part])
            for part in split(targets, settings.validation, seed)
        ]
        mean, deviation, largest = channel_statistics(parts[0][0], shape)
        if not settings.normalize:
            mean, deviation = [0.0] * shape[0], [1.0] * shape[0]
        description = {
            "classes": classes,
            "shape": list(shape),
            "mean": mean,
            "deviation": deviation,
            "largest": largest,
        }
        model = cls(recipe, description, download=True)
        training, validation = (LabelledImages(*part, shape, settings, model.normalize) for part in parts)
        return model, training, validation if len(validation) else None

    def batches(self, count: int) -> Iterator[np.ndarray]:
        """Indices in order, in batches that suit the images' size."""
        size = min(max(BATCH_PIXELS // math.prod(self.shape[1:]), 8), 1024)
        with progress("Predicting", count) as advance:
            for start in range(0, count, size):
                yield np.arange(start, min(start + size, count))
                advance(min(size, count - start))

    def check_scale(self, largest: float, source: str) -> None:
        """Warn of values that were stored another way, which any head would find unfamiliar."""
        if not 1 / 20 < largest / (self._description["largest"] or 1) < 20:
            warnings.warn(
                f"{source}: values reach {largest:.3g}, and in training "
                f"{self._description['largest']:.3g}. Only 8- and 16-bit pixels are scaled to [0, 1]. "
                "Store them as the training images were stored.",
                DubioWarning,
                stacklevel=2,
            )

    def predict_files(self, images: Path, output: Path) -> int:
        check_table_path(output)
        with claim(output, [images], writes=()):
            table = self.tabulate(read_images(images, "test", labels=False).images)
            write_table(table, output)
        invalid = int(table["prediction"].isna().sum())
        log.info(
            f"Wrote {len(table)} cases to {output}"
            + (f"; {invalid} are invalid and empty." if invalid else ".")
        )
        return invalid

    @torch.no_grad()
    def tabulate(self, images: Images) -> pd.DataFrame:
        """A row for each image, in order. That of an image which cannot be used is empty."""
        values, largest = np.full((len(images), len(KINDS) + len(self.classes)), np.nan, np.float32), 0.0
        problems: list[str] = []
        for wanted in self.batches(len(images)):
            for indices, batch in _readable(images, wanted, self.shape, problems):
                largest = max(largest, float(batch.abs().max()))
                probabilities, *kinds = self(batch.to(self.mean.device))
                columns = [torch.full_like(kinds[0], math.nan) if kind is None else kind for kind in kinds]
                values[indices] = torch.column_stack([*columns, probabilities]).cpu().numpy()
        if len(problems) == len(images):
            raise InputError(problems[0])
        for problem in problems[:10]:
            log.info(problem)
        self.check_scale(largest, images.source)
        table = pd.DataFrame(values, columns=[*KINDS, *(f"probability_{name}" for name in self.classes)])
        best = pd.Series(np.array(self.classes)[values[:, len(KINDS) :].argmax(1)])
        table.insert(0, "prediction", best.where(table["predictive"].notna()))
        table.insert(0, "case", _case_names(images))
        return table


def _readable(
    images: Images, indices: np.ndarray, shape: Shape, problems: list[str]
) -> list[tuple[np.ndarray, Tensor]]:
    """The batch, or where it cannot be read as a whole, its readable parts."""
    try:
        return [(indices, images.read(indices, shape))]
    except InputError as error:
        if len(indices) == 1:
            problems.append(str(error))
            return []
    return [part for half in np.array_split(indices, 2) for part in _readable(images, half, shape, problems)]


def _case_names(images: Images) -> list[str]:
    """Row numbers or file names. Names that repeat get their folders, and then their suffixes too."""
    if not isinstance(images, Files):
        return [str(row) for row in range(len(images))]
    stems = [names.stem(path) for path in images.paths]
    if len(set(stems)) == len(stems):
        return stems
    root = os.path.commonpath(images.paths)
    places = [path.relative_to(root) for path in images.paths]
    short = [place.with_name(stem).as_posix() for place, stem in zip(places, stems, strict=True)]
    counts = Counter(short)
    return [
        name if counts[name] == 1 else place.as_posix() for name, place in zip(short, places, strict=True)
    ]
