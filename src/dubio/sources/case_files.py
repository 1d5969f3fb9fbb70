"""The files that make up one case, and what the tool that wrote them makes known."""

from dataclasses import dataclass
from pathlib import Path

from dubio.messages import Message


@dataclass(frozen=True, kw_only=True)
class Convention:
    """What need not be inferred from a case's values. The defaults are for files of no known tool."""

    tool: str | None = None
    #: The files beside the predictions that say all this.
    sidecars: tuple[Path, ...] = ()
    #: Arrays of these names hold probabilities shaped (C, Z, Y, X) or (C, Y, X).
    keys: tuple[str, ...] = ()
    #: The array that holds a second, epistemic map, in files that have one.
    epistemic_key: str | None = None
    #: How many channels there must be.
    channels: int | None = None
    #: For independent sigmoid channels, the label that each paints.
    paint: tuple[int, ...] | None = None
    #: How many samples were averaged before saving.
    samples: int = 1
    #: Whether probabilities are in RAS while masks keep their own orientation; None if they may be.
    reoriented: bool | None = False
    class_names: tuple[tuple[int, str], ...] = ()
    background: int | None = 0
    ignore: int | None = None
    #: Tells the user of `background` and `ignore`, where no file records them.
    labels_remark: str | None = None
    #: Whether truth may number the classes from 1, with no predicted mask to show it.
    counts_from_one: bool = False
    #: Set where class 0 of the truth is a class like any other: tells the user that Dice includes it.
    no_background_remark: Message | None = None
    #: The remedy when the tool's own mask is not on the grid of its probabilities.
    own_mask_advice: str | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class CaseFiles:
    """One case, before any of its arrays is opened."""

    name: str
    #: The SOURCE that it came from, as given.
    source: str
    #: One file, or one for each member of an ensemble.
    predictions: tuple[Path, ...]
    #: The predicted mask.
    labels: Path | None = None
    #: The mask that the tool wrote beside the first prediction. It gives spacing and orientation.
    own_mask: Path | None = None
    truth: Path | None = None
    image: Path | None = None
    group: str | None = None
    convention: Convention = Convention()
    #: Spacing that a JSON file records, and that file unless it is one of the convention's.
    spacing: tuple[float, ...] | None = None
    spacing_file: Path | None = None
    #: Why the case cannot be scored, when that is known already.
    problem: str | Message | None = None

    @property
    def paths(self) -> tuple[Path, ...]:
        """Every file that it reads."""
        partners = (self.labels, self.own_mask, self.truth, self.image, self.spacing_file)
        everything = (*self.predictions, *partners, *self.convention.sidecars)
        return tuple(dict.fromkeys(path for path in everything if path))
