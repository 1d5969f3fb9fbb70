"""Writes the folder that `dubio review` reads with no flags: CASE.npz for each image, and dubio.json."""

import json
import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from dubio.atomic import replacing, write_text
from dubio.errors import DubioWarning, InputError
from dubio.nn.data.pairs import image_files, read_image
from dubio.nn.data.patches import Moments, as_tensor
from dubio.progress import log, progress
from dubio.sources import names
from dubio.sources.listing import entries, is_folder
from dubio.table.files import is_table
from dubio.workflows.outputs import claim

if TYPE_CHECKING:
    from dubio.nn.models.segmenter import Segmenter

NOTES = "dubio.json"
#: Stands in for an image that could not be used, so that a review still lists its case.
NO_PREDICTION = {"probabilities": np.full((2, 1, 1), np.nan, np.float32)}


def predict_folder(model: "Segmenter", images: Path, output: Path) -> int:
    """Return the number of images that could not be used."""
    images, output = Path(images), Path(output)
    if is_table(output):
        raise InputError(
            f"{output}: names a table, and a segmenter writes a folder. Give -o a folder's name."
        )
    files, magnitudes = image_files(images), []
    home = images if is_folder(images) else Path(os.path.commonpath([file.parent for file in files.values()]))
    notes: dict[str, Any] = {
        "format": 1,
        "kind": "segmentation",
        "images": _relative(home, output),
        "background": model.settings.background_class,
        "ignore": model.settings.ignore,
        "samples": 1,
        "spacing": {},
        "invalid": {},
    }
    with claim(output, list(files.values()), writes=[NOTES]), progress("Predicting", len(files)) as advance:
        _clear(output, files)
        write_text(output / NOTES, json.dumps(notes))  # so that an interrupted run's folder is known as ours
        for case, file in files.items():
            try:
                image, notes["spacing"][case] = read_image(file, model.channels, model.dimensions)
                arrays = _predict(model, image, file)
                magnitudes.append(_magnitude(Moments.of([image])))
            except InputError as error:
                arrays, notes["invalid"][case] = NO_PREDICTION, str(error)
            with replacing(output / f"{case}.npz") as draft:
                np.savez(draft, **arrays)  # type: ignore[arg-type]
            advance(1)
        write_text(output / NOTES, json.dumps(notes, indent=1) + "\n")
    problems = list(notes["invalid"].values())
    if len(problems) == len(files):
        raise InputError(problems[0])
    _check_scale(model, images, max(magnitudes))
    for problem in problems[:10]:
        log.info(problem)
    log.info(
        f"Wrote {len(files)} cases to {output}" + (f"; {len(problems)} are invalid." if problems else ".")
    )
    return len(problems)


@torch.no_grad()
def _predict(model: "Segmenter", image: np.ndarray, file: Path) -> dict[str, np.ndarray]:
    result = model(as_tensor(image)[None])
    if not result.predictive.sum().isfinite():
        raise InputError(
            f"{file}: the model gives NaN for it. Store its values as the training images' were."
        )
    maps = {"probabilities": result.probabilities, "epistemic": result.epistemic}
    return {name: values[0].numpy() for name, values in maps.items() if values is not None}


def _magnitude(moments: Moments) -> float:
    """The root mean square of the strongest channel."""
    return float(moments.mean.hypot(moments.deviation).max())


def _check_scale(model: "Segmenter", images: Path, found: float) -> None:
    """A monitor cannot notice this, since its reference would be stored in the same wrong way."""
    trained = _magnitude(Moments(model.mean, model.deviation))
    if (
        model.recipe.data.normalize
        and not model.settings.standardize_each
        and not 1 / 20 < found / trained < 20
    ):
        warnings.warn(
            f"{images}: values are about {found:.3g} in size, and in training {trained:.3g}. "
            "Store them as the training images were stored.",
            DubioWarning,
            stacklevel=2,
        )


def _clear(output: Path, files: dict[str, Path]) -> None:
    """Two models' predictions in one folder would be scored as one source."""
    earlier = entries(output)[0]
    ours = (output / NOTES).is_file()
    for file in earlier:
        if not ours or names.suffix(file) != ".npz" or names.stem(file) not in files:
            raise InputError(
                f"{output}: already holds {file.name}, which would be read as a case. Give -o a new folder."
            )
    for file in earlier:
        file.unlink()


def _relative(images: Path, output: Path) -> str:
    try:
        return Path(os.path.relpath(images.resolve(), output.resolve())).as_posix()
    except ValueError:  # on another drive
        return images.resolve().as_posix()
