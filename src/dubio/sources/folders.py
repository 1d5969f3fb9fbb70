"""Tells the predictions in a folder from the masks and images that their tool left beside them."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from dubio.errors import InputError
from dubio.formats import list_keys
from dubio.sources import names
from dubio.sources.case_files import Case
from dubio.sources.conventions import BARE_NNUNET, NNUNET, NNUNET_KEYS, FolderNotes, read_notes, slice_spacing
from dubio.sources.listing import entries

NNUNET_MASKS = (".nii", ".nii.gz", ".nrrd", ".mha", ".mhd", ".tif", ".tiff", ".png", ".bmp")
NNUNET_MARKS = ("plans.json", "plans.pkl", "predict_from_raw_data_args.json")


class Folder:
    """One folder of predictions, listed once however many of its files are asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._archives: dict[str, Path] = {}
        self._masks: dict[str, list[Path]] = defaultdict(list)
        files = entries(path)[0]
        for file in files:
            if names.suffix(file) == ".npz":
                self._archives[names.stem(file)] = file
        self._marked = any((path / name).exists() for name in NNUNET_MARKS)
        for file in files if self._archives or self._marked else ():
            if names.suffix(file) in NNUNET_MASKS:
                self._masks[names.stem(file)].append(file)
        #: The suffixes of the files that share a name with an npz.
        self._mask_suffixes = {names.suffix(m) for stem in self._archives for m in self._masks.get(stem, ())}

    @cached_property
    def notes(self) -> FolderNotes | None:
        return read_notes(self.path) if self._archives or self._marked else None

    def is_bystander(self, file: Path) -> bool:
        """Whether `file` is a plot or the like, in a folder whose tool writes its predictions as npz."""
        if not (self._archives and self.notes) or names.suffix(file) in (".npz", *self._mask_suffixes):
            return False
        return names.stem(file) not in self._archives

    def case(self, file: Path, source: str) -> Case:
        """The case that `file` belongs to. Both of nnU-Net's files give the same one."""
        stem, notes = names.stem(file), self.notes
        is_mask = file in self._masks.get(stem, ())
        archive = self._archives.get(stem) if is_mask else file if names.suffix(file) == ".npz" else None
        if archive is not None and notes is None and stem in self._masks and _has_nnunet_key(archive):
            notes = FolderNotes(BARE_NNUNET)
        if archive is not None and notes is not None:
            return self._conventional(archive, notes, source)
        problem = None
        if is_mask and notes and notes.convention.tool == NNUNET and (self._mask_suffixes or self._marked):
            problem = (
                f"{file}: this mask has no {stem}.npz beside it, and holds no uncertainty. Predict again "
                "with --save_probabilities (version 1: --save_npz; validation: --npz)."
            )
        return Case(name=names.case_name(file), source=source, predictions=(file,), problem=problem)

    def _conventional(self, archive: Path, notes: FolderNotes, source: str) -> Case:
        stem = names.stem(archive)
        mask, problem = None, notes.problems.get(stem)
        if notes.convention.tool == NNUNET:
            masks = self._masks.get(stem, [])
            if len(masks) > 1:
                raise InputError(f"{masks[0]} and {masks[1]} are both masks of case {stem}. Remove one.")
            mask = masks[0] if masks else None
            if mask is None and self._mask_suffixes:
                problem = f"{archive}: its mask is missing, and with it the voxel size. Predict it again."
        spacing_file, spacing = None, notes.spacings.get(stem)
        try:
            spacing_file, spacing = (mask and slice_spacing(mask)) or (None, spacing)
        except InputError as error:
            problem = str(error)
        return Case(
            name=stem,
            source=source,
            predictions=(archive,),
            labels=mask,
            own_mask=mask,
            convention=notes.convention,
            spacing=spacing,
            spacing_file=spacing_file,
            problem=problem,
        )


class Folders(dict[Path, Folder]):
    def __missing__(self, path: Path) -> Folder:
        return self.setdefault(path, Folder(path))

    def predictions_among(self, files: list[Path]) -> list[Path]:
        """Leave out images and masks where names tell them apart. ilastik exports beside its inputs."""
        exports = [file for file in files if names.is_ilastik_probabilities(file)]
        rest = (file for file in files if not self[file.parent].is_bystander(file))
        return exports or [file for file in rest if names.suffix(file) not in (".jpg", ".jpeg")] or files


def _has_nnunet_key(archive: Path) -> bool:
    try:
        return not set(list_keys(archive)).isdisjoint(NNUNET_KEYS)
    except InputError:
        return True  # one damaged case, rather than two of the same name
