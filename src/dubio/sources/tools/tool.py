"""What a tool's module can tell the rest of dubio."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from dubio.errors import InputError
from dubio.messages import Message
from dubio.sources.case_files import CaseFiles, Convention
from dubio.sources.options import ReadOptions
from dubio.sources.tools.folders import Folder

#: For each file that a tool knows, the case that it belongs to, or None if it is to be passed over.
Gathered = dict[Path, CaseFiles | None]


class Tool:
    """A program whose files dubio knows. A subclass overrides only what is special about them."""

    #: For a role (prediction, labels, truth or images), a pattern for what the tool adds to a case's name.
    endings: ClassVar[Mapping[str, str]] = {}
    #: The files that are read from beside its predictions, without being named.
    sidecars: ClassVar[tuple[str, ...]] = ()
    #: How to make it save probabilities, in words that follow "Export probabilities".
    export_advice: ClassVar[str | None] = None

    def is_export(self, file: Path, role: str) -> bool:
        """Whether the name shows that the file plays this role, so that the others beside it do not."""
        return False

    def gather(self, files: list[Path], options: ReadOptions) -> Gathered:
        """The cases that several of the SOURCEs' files make together. Files that were not given stay out."""
        return {}

    def checked(self, cases: list[CaseFiles], options: ReadOptions) -> list[CaseFiles]:
        """The same cases, with whatever shows only once they are paired with their masks."""
        return cases

    def folder(self, path: Path, files: list[Path]) -> Folder | None:
        """The folder with these array files, if the tool wrote it."""
        return None

    def as_mask(self, case: CaseFiles) -> CaseFiles:
        """A case that has turned out to be a mask, with whatever the tool's files say of it."""
        return case

    def recognise(self, files: CaseFiles, key: str | None, classes: int | None) -> Convention:
        """The case's convention, with whatever shows only once its prediction is open."""
        return files.convention

    def advice(self, error: InputError, convention: Convention) -> str | None:
        """A sentence to add to a refusal, if the tool is a likely cause."""
        return None

    def remark(self, row: Mapping[str, Any], convention: Convention) -> Message | None:
        """What a user should be told, if a scored row suggests that the tool's files were misread."""
        return None
