"""How a folder's files make cases: one file each, or an npz with a mask beside it."""

from collections import defaultdict
from pathlib import Path

from dubio.sources import names
from dubio.sources.case_files import CaseFiles

_MASK_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".mha", ".mhd", ".tif", ".tiff", ".png", ".bmp")


class Folder:
    """A folder of no known tool, where each file is a case."""

    #: Where its cases' images lie, if the folder records that.
    images: Path | None = None

    def case(self, file: Path, source: str) -> CaseFiles:
        """The case that `file` belongs to. All of a case's files give the same one."""
        return CaseFiles(name=names.stem(file), source=source, predictions=(file,))

    def mask_case(self, file: Path, source: str) -> CaseFiles:
        """The same, when only its mask is wanted."""
        return self.case(file, source)

    def is_bystander(self, file: Path) -> bool:
        """Whether `file` is a plot or the like, and belongs to no case."""
        return False

    def home(self, file: Path) -> Path:
        """What {source} stands for when `file` is given without its folder."""
        return file.parent


class ArchiveFolder(Folder):
    """A folder where each prediction is CASE.npz, and any picture or volume named CASE is its mask."""

    def __init__(self, files: list[Path]) -> None:
        self.archives = {names.stem(file): file for file in files if names.suffix(file) == ".npz"}
        self.masks: dict[str, list[Path]] = defaultdict(list)
        for file in files:
            if names.suffix(file) in _MASK_SUFFIXES:
                self.masks[names.stem(file)].append(file)
        #: The suffixes of the masks that have an npz.
        self.mask_suffixes = {names.suffix(mask) for case in self.archives for mask in self.masks[case]}

    def mask_case(self, file: Path, source: str) -> CaseFiles:
        masks = [file] if self.is_mask(file) else self.masks[names.stem(file)]
        return super().case(masks[0] if masks else file, source)

    def is_mask(self, file: Path) -> bool:
        return file in self.masks[names.stem(file)]

    def archive_of(self, file: Path) -> Path | None:
        """The npz that `file` is, or is the mask of."""
        if self.is_mask(file):
            return self.archives.get(names.stem(file))
        return file if names.suffix(file) == ".npz" else None

    def is_bystander(self, file: Path) -> bool:
        may_be_a_case = (
            names.suffix(file) in (".npz", *self.mask_suffixes) or names.stem(file) in self.archives
        )
        return bool(self.archives) and not may_be_a_case


def has_archives(files: list[Path]) -> bool:
    return any(names.suffix(file) == ".npz" for file in files)
