"""How the labels in a mask correspond to a model's classes, which count from 0.

Labels from 1 to K, for K classes, count from 1 if a predicted mask agrees with the argmax that way. Truth
then follows the predicted masks, as it does for an export of ilastik. For a model of two classes, 0 and 255
or numbered objects are background and foreground.
"""

from collections.abc import Iterable, Set
from dataclasses import dataclass

import numpy as np

from dubio.cases.masks import Mask, by_runs
from dubio.cases.missing import NO_DATA
from dubio.errors import AmbiguousInputError, naming
from dubio.maps.blocks import Region
from dubio.messages import Message, message, option
from dubio.sources.case_files import Convention
from dubio.sources.options import ReadOptions
from dubio.sources.truth_map import TruthMap

#: Marks unlabelled pixels in Cityscapes, VOC and most of what followed them.
VOID = 255
FROM_ONE = "The truth counts from 1: its label 1 is the first channel, class 0."
IGNORE_VOID = option("ignore", VOID)
SEVERAL_LABELS = message(
    "The truth has several labels, taken as numbered objects: every label but 0 is foreground. That is wrong "
    "for a smoothed or resized mask, which needs a threshold first, and for sparse annotations or "
    "other classes, which need ",
    option("truth_map"),
    ".",
)


@dataclass(frozen=True, kw_only=True)
class Numbering:
    """One way to turn a mask's labels into classes. By default they are the classes already."""

    #: Labels up to this one are a class's number plus 1, as in ilastik's masks.
    counts_to: int | None = None
    #: Every label but 0 stands for this class of two: the mask is 0 and 255, or numbers its objects.
    foreground: int | None = None
    #: Labels to leave out, and the label that they get.
    void: tuple[int, ...] = ()
    ignore: int | None = None
    remark: str | Message | None = None
    #: For the truth of a finished map: the predicted mask is to be read in the same way.
    for_both: bool = False

    def class_of(self, label: int) -> int:
        return label - 1 if self.counts_to is not None and 0 <= label <= self.counts_to else label

    def apply(self, labels: np.ndarray) -> np.ndarray:
        """The classes that these labels stand for."""
        classes = labels
        if self.counts_to is not None:
            classes = labels - (labels <= self.counts_to).astype(labels.dtype)
        elif self.foreground is not None:
            classes = ((labels != 0) == bool(self.foreground)).view(np.uint8)
        if self.ignore is not None and (classes is not labels or self.void != (self.ignore,)):
            kind = np.promote_types(classes.dtype, np.min_scalar_type(self.ignore))
            for label in self.void:
                classes = np.where(labels == label, kind.type(self.ignore), classes)
        return classes


@dataclass(frozen=True, eq=False)
class NumberedMask:
    """A mask on the grid, with what its labels mean."""

    stored: Mask
    numbering: Numbering

    def read(self, region: Region) -> np.ndarray:
        """The classes in a region."""
        return self.numbering.apply(self.stored.read(region))


def renumbered(labels: np.ndarray, truth_map: TruthMap, kept: Iterable[int | None]) -> np.ndarray:
    """The labels as the map numbers them. Those that are `kept`, being left out anyway, are not lowered."""
    numbers = {label: label for label in (NO_DATA, *kept) if label is not None}
    numbers |= {old: NO_DATA if new is None else new for old, new in truth_map.pairs}

    def convert(starts: np.ndarray) -> np.ndarray:
        found, places = np.unique(starts, return_inverse=True)
        new = [numbers.get(label, label - truth_map.lowers) for label in found.tolist()]
        return np.array(new, np.int32)[places]

    return by_runs(labels, convert)


def special_labels(convention: Convention, options: ReadOptions) -> tuple[int | None, int | None]:
    """Background and ignore, as the masks number them. An option at its default yields to the convention."""
    return (
        convention.background if options.background == 0 else options.background,
        convention.ignore if options.ignore is None else options.ignore,
    )


def label_numberings(
    mask: Mask, classes: int | None, background: int | None, ignore: int | None
) -> list[Numbering]:
    """The readings of a predicted mask that its labels allow. Its agreement with the argmax decides."""
    void = () if ignore is None else (ignore,)
    plain = Numbering(void=void, ignore=ignore)
    if classes is None or not (present := mask.present().difference(void)):
        return [plain]
    ways = [plain] if max(present) < classes else []
    if min(present) >= 1 and max(present) <= classes:
        shifted = ignore if ignore is None else Numbering(counts_to=classes).class_of(ignore)
        remark = "The masks count from 1: their label 1 is the first channel, class 0."
        ways.append(Numbering(counts_to=classes, void=void, ignore=shifted, remark=remark))
    elif classes == 2 and max(present) > 1:
        ways.append(Numbering(foreground=int(background != 1), void=void, ignore=ignore))
    elif not ways and VOID in present and classes <= VOID:
        raise AmbiguousInputError(
            f"holds label {VOID}, but the model has {classes} classes. To leave those pixels out, pass ",
            IGNORE_VOID,
            ".",
            file=mask.path,
        )
    return ways or [plain]


def truth_numbering(
    truth: Mask,
    classes: int | None,
    *,
    labels: Mask | None,
    from_one: bool,
    background: int | None,
    left_out: tuple[int, ...],
    ignore: int | None,
) -> Numbering:
    """The one reading of a true mask. It cannot go by agreement, which would flatter the model.

    The labels that are `left_out` become `ignore`, which is in the numbering of classes.
    """
    if classes is None and labels is None:
        return Numbering(void=left_out, ignore=ignore)
    present = truth.present().difference(left_out)
    if classes is None and labels is not None:
        ours = labels.present().difference(left_out)
        if VOID in ours | present and is_binary(ours) and is_binary(present):
            return Numbering(foreground=1, void=left_out, ignore=ignore, for_both=True)
        if VOID not in ours and VOID - 1 not in present:
            classes = VOID
    if classes is None or not present:
        return Numbering(void=left_out, ignore=ignore)

    remark: str | Message | None = None
    if 2 < classes <= VOID and VOID in present:
        left_out, present = (*left_out, VOID), present - {VOID}
        ignore = VOID if ignore is None else ignore
        remark = f"Label {VOID} in truth is no class, and is left out of Dice."
    low, high = min(present, default=0), max(present, default=0)
    if low >= 1 and high <= classes and from_one:
        return Numbering(counts_to=classes, void=left_out, ignore=ignore, remark=FROM_ONE)
    with naming(truth.path):
        _refuse_ambiguous_truth(present, classes)
    if classes == 2 and high > 1:
        remark = message(
            f"Every label but 0 in truth is foreground. If {VOID} marks void, pass ", IGNORE_VOID, "."
        )
        if len(present - {0}) > 1:
            remark = SEVERAL_LABELS
        return Numbering(foreground=int(background != 1), void=left_out, ignore=ignore, remark=remark)
    if high >= classes and (labels is None or max(labels.present() - {VOID, *left_out}, default=0) < classes):
        remark = message(f"Labels above {classes - 1} in truth count as missed classes.")
        if labels is None:  # other cases' masks may have them
            remark = message(remark, " To renumber one, or leave it out, pass ", option("truth_map"), ".")
    return Numbering(void=left_out, ignore=ignore, remark=remark)


def is_binary(labels: Set[int]) -> bool:
    """Whether these are the labels of a mask of 0 and 1, or of 0 and 255."""
    return labels <= {0, 1} or labels <= {0, VOID}


def _refuse_ambiguous_truth(present: frozenset[int], classes: int) -> None:
    """Refuse labels that may be classes, or may mark unlabelled pixels."""
    low, high = min(present, default=0), max(present, default=0)
    if low >= 1 and high == classes:
        raise AmbiguousInputError(
            f"its labels run from {low} to {high}, and the classes from 0 to {high - 1}. "
            f"If {high} marks unlabelled pixels, pass ",
            option("ignore", high),
            ". If the true masks count from 1, pass ",
            option("truth_map", -1),
            f". If {high} stands for another class, give that with ",
            option("truth_map"),
            ".",
        )
    if low < 0:
        raise AmbiguousInputError(f"holds label {low}. To leave it out, pass ", option("ignore", low), ".")
    if classes == 2 and high == VOID and 1 in present and VOID - 1 not in present:
        raise AmbiguousInputError(
            f"holds both 1 and {VOID}, and the model has two classes. To leave {VOID} out, pass ",
            IGNORE_VOID,
            ".",
        )
