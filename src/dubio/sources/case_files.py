"""The files that make up one case, and what the tool that wrote them makes known."""

from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from pathlib import Path
from typing import NamedTuple

from dubio.formats.legends import Legend
from dubio.messages import Message

#: The name and the file of each organ of one case.
Organs = tuple[tuple[str, Path], ...]


class Layer(NamedTuple):
    """A case's place in arrays that stack several."""

    place: int
    cases: int
    #: Whether the cases' axis comes before the grid's.
    leads: bool


class MaskReading(Enum):
    """What the labels stand for, in a source of masks."""

    #: Classes, of which none is numbered 255.
    CLASSES = auto()
    #: Classes, of which one may be.
    MANY_CLASSES = auto()
    #: 0 and one other value, which is class 1.
    BINARY = auto()
    #: Numbered objects, which are all class 1.
    OBJECTS = auto()


class ClassSums(IntEnum):
    """What the files of a case's classes sum to. Each reading allows the values of those before it."""

    #: Every class has a file.
    ONE = auto()
    #: Background is the rest.
    LESS = auto()
    #: They are independent sigmoids.
    MORE = auto()


@dataclass(frozen=True, kw_only=True)
class Convention:
    """What need not be inferred from a case's values. The defaults are for files of no known tool."""

    tool: str | None = None
    #: The files beside the predictions that say all this.
    sidecars: tuple[Path, ...] = ()
    #: Arrays of these names hold probabilities shaped (C, Z, Y, X) or (C, Y, X).
    keys: tuple[str, ...] = ()
    #: Set where the tool vouches for an array of this name as a second, epistemic map.
    epistemic_key: str | None = None
    #: How many channels there must be.
    channels: int | None = None
    #: For independent sigmoid channels, the label that each paints.
    paint: tuple[int, ...] | None = None
    #: Whether the channels are independent sigmoids, of which nested ones paint last.
    holds_sigmoids: bool = False
    #: Set where each class has a file of its own.
    class_sums: ClassSums | None = None
    #: Whether the prediction is one logit, for the foreground.
    holds_logits: bool = False
    #: How many samples were averaged before saving.
    samples: int = 1
    #: Whether probabilities are in RAS while masks keep their own orientation; None if they may be.
    reoriented: bool | None = False
    #: In a resolved case, by the classes that its bands hold.
    class_names: tuple[tuple[int, str], ...] = ()
    #: As "#rrggbb".
    class_colours: tuple[tuple[int, str], ...] = ()
    #: Whether only a class's name identifies it. Its number may be another in another run.
    named_classes: bool = False
    background: int | None = 0
    ignore: int | None = None
    #: Tells the user of `background` and `ignore`, where no file records them.
    labels_remark: str | None = None
    #: Whether truth may number the classes from 1, with no predicted mask to show it.
    counts_from_one: bool = False
    #: Set where class 0 of the truth is a class like any other: tells the user that Dice includes it.
    no_background_remark: Message | None = None
    #: The remedy when the tool's own mask is not on the grid of its probabilities.
    own_mask_advice: str | Message | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class CaseFiles:
    """One case, before any of its arrays is opened."""

    name: str
    #: The SOURCE that it came from, as given.
    source: str
    #: One file, or one for each member of an ensemble. A folder of organs counts as one file.
    predictions: tuple[Path, ...]
    #: Set if those, and so its masks and its image, hold other cases too.
    layer: Layer | None = None
    #: Set if the predictions are masks, with no probabilities.
    masks: MaskReading | None = None
    #: What each of `predictions` holds, if they are folders: masks of organs, or else each class's map.
    organs: tuple[Organs, ...] = ()
    #: The predicted mask.
    labels: Path | None = None
    #: The mask that the tool wrote beside the first prediction. It gives spacing and orientation.
    own_mask: Path | None = None
    truth: Path | None = None
    #: What `truth` holds if it is a folder, and the organs that any case's truth has a file for.
    true_organs: Organs = ()
    annotated: tuple[str, ...] = ()
    image: Path | None = None
    group: str | None = None
    #: Its manifest's other columns, each with its cell. The journal goes by `repr`, and must not see them.
    kept: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    #: Those of its masks whose tag for no data is not heeded.
    untagged: tuple[Path, ...] = ()
    #: The pairing options whose files a manifest has named instead.
    listed: tuple[str, ...] = ()
    convention: Convention = Convention()
    #: The names that the user gave. Their colours decode RGB masks. The journal sees when they change.
    given_names: Legend | None = None
    #: Spacing that a JSON file records, and that file unless it is one of the convention's.
    spacing: tuple[float, ...] | None = None
    spacing_file: Path | None = None
    #: Why the case cannot be scored, when that is known already.
    problem: str | Message | None = None

    @property
    def has_class_files(self) -> bool:
        """Whether each prediction is a folder with a file of probabilities for each class."""
        return bool(self.organs) and self.masks is None

    @property
    def paths(self) -> tuple[Path, ...]:
        """Every file that it reads."""
        partners = (self.labels, self.own_mask, self.truth, self.image, self.spacing_file)
        organs = [file for held in (*self.organs, self.true_organs) for _, file in held]
        everything = (*self.predictions, *organs, *partners, *self.convention.sidecars)
        return tuple(dict.fromkeys(path for path in everything if path))
