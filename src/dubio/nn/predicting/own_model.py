"""From a user's own segmenter, and their folder or data loader, to the folder that `dubio review` reads."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.conv import _ConvNd

from dubio.errors import AmbiguousInputError, InputError, add_advice, naming, warn, wording
from dubio.messages import counted
from dubio.nn.checks import check_choice
from dubio.nn.data.pairs import image_files
from dubio.nn.heads.base import Prediction, moved
from dubio.nn.live.sampler import PlainSoftmax, SigmoidPrediction
from dubio.nn.live.scoring import NOT_FINITE, bounded
from dubio.nn.live.upsampling import UnexplainedSizeError, at_full_size
from dubio.nn.live.windows import SlidingWindows
from dubio.nn.models.segmenter import Segmenter
from dubio.nn.modes import evaluating
from dubio.nn.predicting.alignment import brought_back, unchanged, unseen
from dubio.nn.predicting.batches import failure
from dubio.nn.predicting.folder import Draft, common_folder, drafting
from dubio.nn.predicting.own_cases import Case, Prepared, Preprocess, of_files, of_loader
from dubio.out_of_memory import is_out_of_memory, refusing_lack_of_memory
from dubio.progress import log, progress
from dubio.sources.options import Place, parse_label
from dubio.sources.pairing import Partners
from dubio.sources.tools.dubio_predict import noted_cases


def predict_folder(
    model: Callable[[Tensor], Any],
    images: Place | Iterable[Any],
    output: Place,
    *,
    preprocess: Preprocess | None = None,
    cases: Sequence[Place] | None = None,
    dimensions: int | None = None,
    background: int | None = 0,
    ignore: int | None = None,
) -> Path:
    """Run your own segmenter, and write a folder that `dubio review` reads with no flags. Returns its path.

    Each map is stored on the grid of its image's file. An image that cannot be used becomes an invalid case.

    Args:
        model: A wrapper such as `PlainSoftmax`, `MCDropout` or `SlidingWindows`, or what `add_density`
            returns. A bare module is read as by `PlainSoftmax`. Logits at a lower resolution are upsampled.
        images: A folder or a glob of images or volumes. Or a data loader, whose batches are tensors, tuples
            that start with one, or dicts as MONAI and transformers make them.
        output: The folder to write. The cases of an earlier run there are replaced.
        preprocess: For a folder: from one image (channels, (Z,) Y, X), with its file's values as uint8 or
            float32, to what the model takes. It may resize, pad, flip and transpose.
        cases: For a loader: each image's file, or at least its name, in the loader's order.
        dimensions: For a folder: 2 or 3 spatial axes, where neither the files nor the model show it.
        background: As for `dubio.score`, and so is `ignore`. The folder records both.
    """
    output = Path(output).expanduser()
    labels = parse_label(background, f"background={background!r}"), parse_label(ignore, f"ignore={ignore!r}")
    if isinstance(model, Segmenter) and labels == (0, None):
        labels = model.settings.background_class, model.settings.ignore
    if not callable(model):
        raise InputError(f"The model must be a torch.nn.Module, not a {type(model).__name__}.")
    found, count = _cases(model, images, preprocess, cases, dimensions)
    run = _Run(model, labels[0], is_from_files=isinstance(images, str | os.PathLike) and preprocess is None)
    with (
        drafting(output, *labels, replaces=noted_cases(output)) as draft,
        evaluating(model) if isinstance(model, nn.Module) else nullcontext(),
        progress("Predicting", count) as advance,
    ):
        for case in found:
            run.write(case, draft)
            advance(1)
        if not draft.spacings:
            raise next(iter(draft.refusals.values()), InputError("The loader gave no images. Make it anew."))
        draft.images = _place_of(run.files)
    run.report(draft)
    written = len(draft.spacings) + len(draft.refusals)
    if getattr(images, "drop_last", False) and count is not None and written < count:
        warn(f"The loader gave {written} of its {count} images. Pass it drop_last=False to review them all.")
    log.info(f"Wrote {counted(written, 'case')} to {output}.")
    return output


def _cases(
    model: object, images: Any, preprocess: Preprocess | None, cases: Any, dimensions: int | None
) -> tuple[Iterator[Case], int | None]:
    """The cases, and their number if it is known."""
    if isinstance(images, str | os.PathLike):
        if cases is not None:
            raise InputError("A folder's cases are named after its files. Leave out cases=.")
        if dimensions is not None:
            check_choice(("2", "3"), dimensions=repr(dimensions))
        files = image_files(Path(images))
        found = of_files(files, preprocess, dimensions=dimensions, models_own=_dimensions_of(model))
        return found, len(files)
    if not isinstance(images, Iterable):
        raise InputError(f"images is a {type(images).__name__}. Give a folder or a DataLoader.")
    if isinstance(images, Sequence) and images and isinstance(images[0], str | os.PathLike):
        raise InputError("images is a list of files. Give their folder, a glob or a DataLoader.")
    if preprocess is not None or dimensions is not None:
        raise InputError("A loader prepares its own images. Leave out preprocess= and dimensions=.")
    if isinstance(cases, str | os.PathLike):
        raise InputError("cases must be a list, with each image's file or name in the loader's order.")
    dataset = getattr(images, "dataset", None)
    count = len(dataset) if isinstance(dataset, Sized) else None
    return of_loader(images, None if cases is None else list(map(str, cases))), count


def _dimensions_of(model: object) -> int | None:
    """How many spatial axes the model's convolutions have, if they agree."""
    layers = model.modules() if isinstance(model, nn.Module) else ()
    found = {len(layer.kernel_size) for layer in layers if isinstance(layer, _ConvNd)} - {1}
    return found.pop() if len(found) == 1 else None


def _place_of(files: dict[str, Path]) -> Path | None:
    """The folder in which a review finds each of these images by its case's name."""
    if not files:
        return None
    folder = common_folder(files.values())
    partners = None if folder == folder.parent else Partners(folder, "images")  # not the whole disk
    for case, file in files.items():
        if partners is None or partners.find(case) != file.absolute():
            warn(
                f"{file} is not what the name {case} finds in {folder}, so a review sees no images. "
                "Give it images= with files that are named after the cases, or a manifest."
            )
            return None
    return folder


class _Run:
    """Predicts one case at a time, and gathers what has to be said at the end."""

    def __init__(self, model: Any, background: int | None, *, is_from_files: bool) -> None:
        self.model, self.background = model, background
        self.minds_bytes = is_from_files and not isinstance(model, Segmenter)
        weights = model.parameters() if isinstance(model, nn.Module) else ()
        self.weight = next((p for p in weights if p.is_floating_point()), torch.zeros(()))
        #: Windows that go to a device by themselves leave the whole image on the CPU.
        self.device = "cpu" if isinstance(model, SlidingWindows) and model.device else self.weight.device
        self.is_bare = False
        self.files: dict[str, Path] = {}
        self.unchecked: list[str] = []
        self.realigned: list[str] = []
        self.cropped: list[str] = []
        self.had_bytes = False

    @torch.no_grad()
    def write(self, case: Case, draft: Draft) -> None:
        try:
            with naming(case.file or case.name), refusing_lack_of_memory():
                prepared = case.prepare()
                prediction = self._predict(prepared.inputs)
                maps = self._on_its_grid(prediction, prepared, case.name)
        except AmbiguousInputError:
            raise
        except InputError as error:
            draft.refuse(case.name, error)
            return
        sigmoids = isinstance(prediction, SigmoidPrediction)
        if draft.spacings and sigmoids != draft.sigmoids:
            raise InputError(
                "The model's outputs were taken as sigmoids for some images and as logits for others. "
                "Give its wrapper kind='probabilities' or kind='logits'."
            )
        draft.samples, draft.sigmoids = getattr(prediction, "samples", 1), sigmoids
        draft.add(case.name, *maps, prepared.spacing)
        self.had_bytes |= prepared.inputs.dtype == torch.uint8
        if case.file is None:
            self.unchecked.append(case.name)
        else:
            self.files[case.name] = case.file

    def _predict(self, inputs: Tensor) -> Prediction:
        """What the wrapper refuses would recur, and stops the run. A model may fail on one image's size."""
        images = inputs[None].to(self.weight.dtype).to(self.device)
        try:
            result = self._checked(images)
        except UnexplainedSizeError:
            raise
        except InputError as error:
            if self.is_bare:
                add_advice(error, "Such options belong to a wrapper, as in PlainSoftmax(model, kind=...).")
            raise AmbiguousInputError(wording(error)) from None
        except Exception as error:
            if is_out_of_memory(error):
                raise
            raise failure(f"For an input of shape {tuple(images.shape)}, the model", error) from error
        if result.predictive.ndim == 1:
            raise AmbiguousInputError(
                "The model gives no maps. predict_folder is for segmenters. Save a classifier's logits "
                "in an npz, which dubio review reads."
            )
        return result

    def _checked(self, images: Tensor) -> Prediction:
        result = at_full_size(self.model, images)
        if not isinstance(result, Prediction):
            self.model, self.is_bare = PlainSoftmax(self.model), True
            result = at_full_size(self.model, images)
        if result.epistemic is not None and result.predictive.ndim > 1:
            bounded(result.epistemic)
        return result

    def _on_its_grid(self, prediction: Prediction, prepared: Prepared, case: str) -> tuple[Tensor, Any]:
        """The probabilities and the epistemic map. What was cropped away is certain background."""
        probabilities, predictive, _, epistemic = moved(prediction, "cpu")
        if not (predictive if epistemic is None else predictive + epistemic).sum().isfinite():
            raise InputError(NOT_FINITE)
        inputs, alignment, shape, _ = prepared
        probabilities = brought_back(probabilities[0].float(), alignment, shape)
        epistemic = None if epistemic is None else brought_back(epistemic.float(), alignment, shape)
        margins = unseen(alignment, shape, inputs.shape[1:])
        has_background = not isinstance(prediction, SigmoidPrediction)
        if margins and has_background and self.background not in range(len(probabilities)):
            raise InputError("it was cropped, and no class is background to fill the rest. Load it whole.")
        for margin in margins:
            probabilities[margin] = 0
            if has_background:
                probabilities[self.background][margin[1:]] = 1
            if epistemic is not None:
                epistemic[margin] = 0
        self.realigned += [case] if alignment != unchanged(len(shape)) else []
        self.cropped += [case] if margins else []
        return probabilities, None if epistemic is None else epistemic[0]

    def report(self, draft: Draft) -> None:
        if self.realigned:
            log.info(f"The maps of {_some(self.realigned)} were turned or resized to their files' grids.")
        if self.minds_bytes and self.had_bytes:
            warn(
                "8-bit pixels reached the model as 0 to 255. Pass preprocess= with the scaling that it was "
                "trained with, or preprocess=torch.Tensor.float if it takes them so."
            )
        if self.unchecked:
            warn(
                f"No image file is known for {_some(self.unchecked)}, so a review has no pictures of them, "
                "and nothing shows that the maps lie as the truth does. Pass cases= with the files."
            )
        if self.cropped:
            warn(f"The loader cropped {_some(self.cropped)}. What it cut off is stored as background.")
        if draft.refusals:
            first = wording(next(iter(draft.refusals.values())))
            warn(f"A review will list {counted(len(draft.refusals), 'case')} as invalid. ", first)


def _some(cases: list[str]) -> str:
    return cases[0] if len(cases) == 1 else f"{len(cases)} cases ({cases[0]} and others)"
