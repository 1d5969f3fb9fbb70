"""A segmenter's predictions, as the folder that `dubio review` reads: CASE.npz and dubio.json."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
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
NO_PREDICTION = torch.full((2, 1, 1), torch.nan, dtype=torch.float32)
_GIVE_OUTPUT = message("Give ", option("output"))


@dataclass
class Draft:
    """The hidden folder in which cases gather, and what dubio.json will say of them."""

    folder: Path
    images: Path | None = None
    spacings: dict[str, Spacing] = field(default_factory=dict)
    #: Why each unusable case is so.
    refusals: dict[str, InputError] = field(default_factory=dict)
    samples: int = 1
    sigmoids: bool = False

    def add(self, case: str, probabilities: Tensor, epistemic: Tensor | None, spacing: Spacing) -> None:
        """One case's maps, with no batch axis."""
        self._write(case, probabilities=probabilities, epistemic=epistemic)
        self.spacings[case] = spacing

    def refuse(self, case: str, refusal: InputError) -> None:
        self._write(case, probabilities=NO_PREDICTION)
        self.refusals[case] = InputError(wording(refusal))  # a traceback would keep the pixels alive

    def _write(self, case: str, **maps: Tensor | None) -> None:
        arrays: dict[str, Any] = {key: values.numpy() for key, values in maps.items() if values is not None}
        with replacing(self.folder / f"{case}.npz") as file:
            np.savez(file, **arrays)


@contextmanager
def drafting(
    output: Path, background: int | None, ignore: int | None, *, replaces: Collection[str]
) -> Iterator[Draft]:
    """Yield a draft, which becomes the folder in one step. Earlier cases must be among `replaces`."""
    if is_table(output):
        problem = "names a table, and a segmenter writes a folder. "
        raise InputError(problem, _GIVE_OUTPUT, " a folder's name.", file=output)
    with (
        claim_folder(output, [], writes=[NOTES]),
        replacing_together(output, removing=_earlier_predictions(output, replaces)) as folder,
    ):
        draft = Draft(folder)
        yield draft
        write_notes(
            output,
            draft.images,
            background,
            ignore,
            spacings=draft.spacings,
            invalid={case: wording(refusal).command_line for case, refusal in draft.refusals.items()},
            samples=draft.samples,
            sigmoids=draft.sigmoids,
            draft=folder,
        )


def common_folder(files: Iterable[Path]) -> Path:
    return Path(os.path.commonpath([file.absolute().parent for file in files]))


def predict_maps(model: Segmenter, images: Path, output: Path) -> int:
    """Write the folder of a model from `dubio train`. Return the number of images that could not be used."""
    files = image_files(images)
    with drafting(output, model.settings.background_class, model.settings.ignore, replaces=files) as draft:
        draft.images = images if is_folder(images) else common_folder(files.values())
        refusals, magnitude = _write_cases(model, files, draft)
    if len(refusals) < len(files):
        _check_scale(model, images, magnitude)
    report_refusals(refusals, len(files))
    ending = f"; {len(refusals)} are invalid." if refusals else "."
    log.info(f"Wrote {len(files)} cases to {output}{ending}")
    return len(refusals)


def _write_cases(model: Segmenter, files: dict[str, Path], draft: Draft) -> tuple[Refusals, float]:
    """Write every case. Return the unusable ones, and the largest magnitude of the others."""
    cases, form = list(files), segmenter_form(model.channels, model.dimensions)
    refusals: Refusals = {}
    spacings: dict[str, Spacing] = {}
    magnitude = 0.0

    def read(indices: np.ndarray) -> Tensor:
        case = cases[indices.item()]
        image, spacings[case] = read_image(files[case], form)
        return image[None]

    for (index,), images, prediction in predict_batches(model, read, len(cases), 1, refusals):
        case = cases[index]
        if prediction.predictive.sum().isfinite():
            epistemic = None if prediction.epistemic is None else prediction.epistemic[0]
            draft.add(case, prediction.probabilities[0], epistemic, spacings[case])
            magnitude = max(magnitude, Moments.of([images[0]]).magnitude)
        else:
            problem = "the model gives NaN for it. Store its values as the training images' were."
            refusals[index] = InputError(problem, file=files[case])
    for index, refusal in refusals.items():
        draft.refuse(cases[index], refusal)
    return refusals, magnitude


def _check_scale(model: Segmenter, images: Path, found: float) -> None:
    """Warn of values that were stored another way. A monitor would miss it, as its reference is alike."""
    trained = Moments(model.mean, model.deviation).magnitude
    scale_matters = model.recipe.data.normalize and not model.settings.standardize_each
    if scale_matters and on_another_scale(found, trained):
        warn(
            f"{images}: values are about {found:.3g} in size, and in training {trained:.3g}. "
            "Store them as the training images were stored."
        )


def _earlier_predictions(output: Path, cases: Collection[str]) -> list[str]:
    """The names of those of these cases. Anything else there would be scored as part of this run."""
    earlier = entries(output)[0]
    ours = (output / NOTES).is_file()
    for file in earlier:
        if not ours or names.suffix(file) != ".npz" or names.stem(file) not in cases:
            problem = f"already holds {file.name}, which would be read as a case. "
            raise InputError(problem, _GIVE_OUTPUT, " a new folder.", file=output)
    return [file.name for file in earlier]
