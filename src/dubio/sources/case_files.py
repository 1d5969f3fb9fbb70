"""The files that make up one case."""

from dataclasses import dataclass
from pathlib import Path

from dubio.sources.conventions import Convention


@dataclass(frozen=True, kw_only=True, slots=True)
class Case:
    name: str
    #: The SOURCE that it came from, as given.
    source: str
    #: One file, or one for each member of an ensemble.
    predictions: tuple[Path, ...]
    #: The predicted mask.
    labels: Path | None = None
    #: The mask that nnU-Net wrote beside the first prediction. It gives spacing and orientation.
    own_mask: Path | None = None
    truth: Path | None = None
    image: Path | None = None
    group: str | None = None
    convention: Convention | None = None
    #: Spacing that a JSON file records, and that file unless it is one of the convention's.
    spacing: tuple[float, ...] | None = None
    spacing_file: Path | None = None
    #: Why the case cannot be scored, when that is known before any file is opened.
    problem: str | None = None

    @property
    def paths(self) -> tuple[Path, ...]:
        """Every file that it reads."""
        sidecars = self.convention.sidecars if self.convention else ()
        partners = (self.labels, self.own_mask, self.truth, self.image, self.spacing_file)
        return tuple(dict.fromkeys(path for path in (*self.predictions, *partners, *sidecars) if path))
