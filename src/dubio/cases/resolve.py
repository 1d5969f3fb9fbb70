"""Opens a case's files and puts them on one grid."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from math import prod
from pathlib import Path

from dubio.cases import predictions as sizes
from dubio.cases.masks import Mask, as_labels
from dubio.cases.numbering import VOID
from dubio.cases.oriented import Oriented, in_memory
from dubio.cases.placement import long_sides, names_its_axes, placements
from dubio.cases.predictions import Predictions, naming, open_predictions
from dubio.errors import AmbiguousInputError, InputError
from dubio.formats import open_array
from dubio.formats.stored import StoredArray
from dubio.maps.axes import SPARE
from dubio.maps.layout import MaskSize
from dubio.sources import names
from dubio.sources.case_files import Case
from dubio.sources.conventions import NNUNET
from dubio.sources.options import ReadOptions

CITYSCAPES_CLASSES = 19


@contextmanager
def open_case(case: Case, options: ReadOptions) -> Iterator["OpenCase"]:
    """Refusals that arise inside the block name the file that they concern."""
    if case.problem:
        raise InputError(case.problem)
    with ExitStack() as files, naming(case.predictions[0], case.paths):
        yield OpenCase(case, options, files)


class OpenCase:
    """All that headers, and a look at the values, settle about a case."""

    def __init__(self, case: Case, options: ReadOptions, files: ExitStack) -> None:
        self.case, self.options, self.files = case, options, files
        self.mask_path = case.labels or case.own_mask
        mask = self._open_mask(self.mask_path) if self.mask_path else None
        self._truth = self._open_mask(case.truth) if case.truth else None
        self.predictions = open_predictions(case, options, files, _size_of(mask, self._truth))
        self.layout = self.predictions.first.layout
        #: Sentences on what was decided without being told.
        self.inferred = [f"Read as: {'; '.join(self.layout.inferred)}."] if self.layout.inferred else []
        #: Each way in which the predicted mask fits the grid. Comparing it with the argmax picks one.
        self.masks: list[Mask] = []
        if mask is not None and self.mask_path is not None:
            self.masks = self._place_mask(self.mask_path, mask)
        self.background, self.ignore = self._special_labels()

    @property
    def classes(self) -> int | None:
        """Including background; None for a finished map."""
        if self.layout.kind == "uncertainty":
            return None
        return self.predictions.channels + (self.layout.independent or self.predictions.channels == 1)

    @property
    def paint(self) -> tuple[int, ...] | None:
        return self.case.convention.paint if self.case.convention and self.layout.independent else None

    @property
    def from_ilastik(self) -> bool:
        first = self.predictions.first
        return first.array.stored.key == "exported_data" or names.is_ilastik_probabilities(first.path)

    def _open_mask(self, path: Path) -> StoredArray:
        stored = as_labels(self.files.enter_context(open_array(path, role="mask")), path)
        return in_memory(stored) if prod(stored.shape) <= sizes.GIANT_PIXELS else stored

    def _place_mask(self, path: Path, stored: StoredArray) -> list[Mask]:
        first, convention = self.predictions.first, self.case.convention
        reoriented = convention.reoriented if convention and convention.tool == NNUNET else False
        with naming(path):
            ways = placements(stored, first.array, named=first.named, reoriented=reoriented)
        ways, self.predictions = self._fitting(path, ways)
        if self.predictions.upsampled:
            self.inferred.append("The logits are upsampled bilinearly to the size of the masks.")
        if self.layout.kind == "uncertainty":  # no argmax to compare with
            ways = [self._settled(path, ways)]
        return [Mask(path, way) for way in ways]

    def _fitting(self, path: Path, ways: list[Oriented]) -> tuple[list[Oriented], Predictions]:
        predictions = self.predictions
        if exact := [way for way in ways if way.shape[1:] == predictions.shape]:
            return exact, predictions
        if larger := [way for way in ways if predictions.can_reach(way.shape[1:])]:
            shape = larger[0].shape[1:]
            return [way for way in larger if way.shape[1:] == shape], replace(predictions, shape=shape)
        first = predictions.first
        remedy = (
            "Old versions of nnU-Net leave probabilities cropped, and they are never resized. Predict again."
            if path == self.case.own_mask
            else "Check that they belong together, or name the prediction's axes with --axes. "
            "Only logits are resized, and only by a whole factor."
        )
        raise InputError(
            f"{path}: its shape {ways[0].stored.shape} does not match {first.path.name}, whose shape "
            f"{first.array.stored.shape} was read as {first.layout.axes.replace(SPARE, '')}. {remedy}"
        )

    def _settled(self, path: Path, ways: list[Oriented]) -> Oriented:
        """The one placement of a mask that cannot be checked against the prediction."""
        if len(ways) > 1 and self.options.axes is None:
            raise AmbiguousInputError(
                f"{path}: it fits {self.predictions.first.path.name} both as stored and transposed, and only "
                "one of the two files names its axes. Name the prediction's with --axes: for example CZYX, "
                "or CXYZ for an array in nibabel's order. A mask that names none is taken in the same order."
            )
        return ways[0]

    def placed_like(self, stored: StoredArray, mask: Mask | None) -> list[Oriented]:
        """Truth or an image lies as the predicted mask does, if both name their axes or neither does."""
        if mask is not None and names_its_axes(stored) == names_its_axes(mask.array.stored):
            return placements(stored, mask.array, named=True)
        first, convention = self.predictions.first, self.case.convention
        return placements(
            stored, first.array, named=first.named, reoriented=bool(convention and convention.reoriented)
        )

    def truth(self, mask: Mask | None) -> tuple[Mask, Predictions] | None:
        """The true mask, and the predictions on its grid."""
        if self._truth is None or self.case.truth is None:
            return None
        with naming(self.case.truth):
            ways = self.placed_like(self._truth, mask)
        ways, predictions = self._fitting(self.case.truth, ways)
        if mask is not None and predictions.shape != mask.shape:
            raise InputError(f"{self.case.truth}: is larger than {mask.path}. Give both masks on one grid.")
        return Mask(self.case.truth, self._settled(self.case.truth, ways)), predictions

    def _special_labels(self) -> tuple[int | None, int | None]:
        """Background and ignore. Where the options are at their defaults, a convention has its say."""
        case, options = self.case, self.options
        background, ignore = (
            (case.convention.background, case.convention.ignore) if case.convention else (0, None)
        )
        is_street = self.classes == CITYSCAPES_CLASSES and "_leftImg8bit" in case.predictions[0].name
        if is_street or names.has_cityscapes_labels(case.labels):
            background, ignore = None, VOID
            self.inferred.append(f"These are Cityscapes classes: no background, and {VOID} is ignored.")
        elif ignore is not None and options.ignore is None:
            self.inferred.append(f"Label {ignore} is ignored, as the model was trained.")
        return (
            background if options.background == 0 else options.background,
            ignore if options.ignore is None else options.ignore,
        )

    def spacing(self, mask: Mask | None) -> tuple[float, ...] | None:
        """From the prediction, else its mask, else the option. Never from truth, which changes no score."""
        shape, first = self.predictions.shape, self.predictions.first
        own = None if self.predictions.upsampled else first.array.spacing
        recorded = self.case.spacing or own or (mask.array.spacing if mask else None)
        if recorded and self.options.spacing and len(shape) > 2:
            self.inferred.append("--spacing is not used for files that record their own.")
        steps = recorded or self.options.spacing
        if steps is None or len(steps) == len(shape):
            return steps
        if len(steps) < len(shape):
            raise AmbiguousInputError(
                f"it is a volume of shape {shape}. Give --spacing three numbers, Z,Y,X."
            )
        kept = [
            step
            for step, letter in zip(steps, "ZYX", strict=True)
            if first.layout.length(letter, first.array.stored.shape) > 1
        ]
        return tuple(kept) if len(kept) == len(shape) else steps[1:]


def _size_of(labels: StoredArray | None, truth: StoredArray | None) -> MaskSize | None:
    if (mask := labels or truth) is None:
        return None
    shape = mask.shape[:-1] if mask.axes.endswith("C") else mask.shape
    return MaskSize(tuple(sorted(long_sides(shape))), predicted=mask is labels)
