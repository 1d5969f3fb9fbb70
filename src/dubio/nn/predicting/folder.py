"""A segmenter's predictions, as the folder that `dubio review` reads: CASE.npz and dubio.json."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dubio.atomic import replacing, replacing_together
from dubio.errors import InputError, warn, wording
from dubio.messages import message, option
from dubio.nn.data.pairs import image_files
from dubio.nn.data.patches import Moments
from dubio.nn.data.reader import Spacing, read_image, segmenter_form
from dubio.nn.models.segmenter import Segmenter
from dubio.nn.predicting.loop import Refusals, on_another_scale, predict_batches, report_refusals
from dubio.progress import log
from dubio.sources import names
from dubio.sources.listing import entries, is_folder
from dubio.sources.tools.dubio_predict import NOTES, write_notes
from dubio.table.files import is_table
from dubio.workflows.outputs import claim_folder

#: Stands in for an image that could not be used, so that a review still lists its case.
NO_PREDICTION = torch.full((1, 2, 1, 1), torch.nan, dtype=torch.float32)
_GIVE_OUTPUT = message("Give ", option("output"))


def predict_folder(model: Segmenter, images: Path, output: Path) -> int:
    """Write the folder, and return the number of images that could not be used."""
    if is_table(output):
        problem = "names a table, and a segmenter writes a folder. "
        raise InputError(problem, _GIVE_OUTPUT, " a folder's name.", file=output)
    files = image_files(images)
    cases = list(files)
    parents = [file.parent for file in files.values()]
    home = images if is_folder(images) else Path(os.path.commonpath(parents))
    labels = model.settings.background_class, model.settings.ignore
    spacings: dict[str, Spacing] = {}
    with claim_folder(output, list(files.values()), writes=[NOTES]):
        earlier = _earlier_predictions(output, files)
        with replacing_together(output, removing=earlier) as draft:
            refusals, magnitude = _write_cases(model, files, draft, spacings)
            invalid = {cases[index]: wording(refusal).command_line for index, refusal in refusals.items()}
            for case in invalid:
                _write_case(draft, case, NO_PREDICTION)
            write_notes(output, home, *labels, spacings=spacings, invalid=invalid, draft=draft)
    if len(refusals) < len(files):
        _check_scale(model, images, magnitude)
    report_refusals(refusals, len(files))
    ending = f"; {len(refusals)} are invalid." if refusals else "."
    log.info(f"Wrote {len(files)} cases to {output}{ending}")
    return len(refusals)


def _write_cases(
    model: Segmenter, files: dict[str, Path], output: Path, spacings: dict[str, Spacing]
) -> tuple[Refusals, float]:
    """Write each usable image's maps and note its spacing. Return the others, and the largest magnitude."""
    cases, form = list(files), segmenter_form(model.channels, model.dimensions)
    refusals: Refusals = {}
    magnitude = 0.0

    def read(indices: np.ndarray) -> Tensor:
        case = cases[indices.item()]
        image, spacings[case] = read_image(files[case], form)
        return image[None]

    for (index,), images, prediction in predict_batches(model, read, len(cases), 1, refusals):
        if prediction.predictive.sum().isfinite():
            _write_case(output, cases[index], prediction.probabilities, prediction.epistemic)
            magnitude = max(magnitude, Moments.of([images[0]]).magnitude)
        else:
            problem = "the model gives NaN for it. Store its values as the training images' were."
            refusals[index] = InputError(problem, file=files[cases[index]])
    return refusals, magnitude


def _write_case(output: Path, case: str, probabilities: Tensor, epistemic: Tensor | None = None) -> None:
    maps: dict[str, Any] = {"probabilities": probabilities[0].numpy()}
    if epistemic is not None:
        maps["epistemic"] = epistemic[0].numpy()
    with replacing(output / f"{case}.npz") as draft:
        np.savez(draft, **maps)


def _check_scale(model: Segmenter, images: Path, found: float) -> None:
    """Warn of values that were stored another way. A monitor would miss it, as its reference is alike."""
    trained = Moments(model.mean, model.deviation).magnitude
    scale_matters = model.recipe.data.normalize and not model.settings.standardize_each
    if scale_matters and on_another_scale(found, trained):
        warn(
            f"{images}: values are about {found:.3g} in size, and in training {trained:.3g}. "
            "Store them as the training images were stored."
        )


def _earlier_predictions(output: Path, files: dict[str, Path]) -> list[str]:
    """The names of those of these cases. Anything else there would be scored as part of this run."""
    earlier = entries(output)[0]
    ours = (output / NOTES).is_file()
    for file in earlier:
        if not ours or names.suffix(file) != ".npz" or names.stem(file) not in files:
            problem = f"already holds {file.name}, which would be read as a case. "
            raise InputError(problem, _GIVE_OUTPUT, " a new folder.", file=output)
    return [file.name for file in earlier]
