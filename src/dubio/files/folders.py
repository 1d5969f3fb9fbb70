"""Tells the predictions in a folder from the masks and images that their tool left beside them."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from dubio.errors import InputError
from dubio.files import names
from dubio.files.case import Case
from dubio.files.conventions import BARE_NNUNET, NNUNET_KEYS, FolderNotes, read_notes, slice_spacing
from dubio.files.finding import entries
from dubio.files.formats import list_keys

NOT_NNUNET_MASKS = (".npz", ".npy", ".h5", ".hdf5", ".zarr", ".safetensors", ".jpg", ".jpeg")
EXPORT_AGAIN = "Predict again with --save_probabilities (version 1: --save_npz; validation: --npz)."


class Folder:
    """One folder of predictions, listed once however many of its files are asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def notes(self) -> FolderNotes | None:
        return read_notes(self.path)

    @cached_property
    def _archives(self) -> dict[str, Path]:
        return {names.stem(file): file for file in self._files if names.suffix(file) == ".npz"}

    @cached_property
    def _files(self) -> list[Path]:
        return entries(self.path)[0]

    @cached_property
    def _masks(self) -> dict[str, list[Path]]:
        masks = defaultdict(list)
        for file in self._files:
            if not names.suffix(file).endswith(NOT_NNUNET_MASKS):
                masks[names.stem(file)].append(file)
        return dict(masks)

    @cached_property
    def _keeps_masks(self) -> bool:
        return not self._masks.keys().isdisjoint(self._archives)

    def case(self, file: Path, source: str) -> Case:
        """The case that `file` belongs to. Both of nnU-Net's files give the same one."""
        stem = names.stem(file)
        archive = file if names.suffix(file) == ".npz" else None
        if archive is None and self._archives and file in self._masks.get(stem, ()):
            archive = self._archives.get(stem)
        notes = self._notes_for(archive, stem)
        if notes is None:
            return Case(name=names.case_name(file), source=source, predictions=(file,))
        if archive is None:
            problem = (
                f"{file}: this mask has no {stem}.npz beside it, and holds no uncertainty. {EXPORT_AGAIN}"
            )
            return Case(name=stem, source=source, predictions=(file,), problem=problem)

        mask, problem = None, None
        if notes.convention.tool == "nnU-Net":
            masks = self._masks.get(stem, [])
            if len(masks) > 1:
                raise InputError(f"{masks[0]} and {masks[1]} are both masks of case {stem}. Remove one.")
            mask = masks[0] if masks else None
            if mask is None and self._keeps_masks:
                problem = f"{archive}: its mask is missing, and with it the voxel size. Predict it again."
        spacing_file, spacing = (mask and slice_spacing(mask)) or (None, notes.spacings.get(stem))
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

    def _notes_for(self, archive: Path | None, stem: str) -> FolderNotes | None:
        if archive is None:
            is_stray_mask = self.notes and self.notes.convention.tool == "nnU-Net" and stem in self._masks
            marked = any((self.path / name).exists() for name in self._MARKS) if is_stray_mask else False
            return self.notes if is_stray_mask and (self._keeps_masks or marked) else None
        if self.notes:
            return self.notes
        return FolderNotes(BARE_NNUNET) if stem in self._masks and _has_nnunet_key(archive) else None

    _MARKS = ("plans.json", "plans.pkl", "predict_from_raw_data_args.json", "summary.json")


def _has_nnunet_key(archive: Path) -> bool:
    try:
        return not set(list_keys(archive)).isdisjoint(NNUNET_KEYS)
    except InputError:
        return True  # one damaged case, rather than two of the same name


def without_bystanders(files: list[Path]) -> list[Path]:
    """Leave out raw images and masks where names tell them apart, as when ilastik exports beside its inputs."""
    exports = [file for file in files if names.is_ilastik_probabilities(file)]
    return exports or [file for file in files if names.suffix(file) not in (".jpg", ".jpeg")] or files
