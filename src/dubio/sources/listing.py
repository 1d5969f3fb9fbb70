"""Lists the array files that a folder, a glob or a file name stands for."""

import glob
import os
from pathlib import Path

from dubio.errors import InputError
from dubio.formats import SUFFIXES, split_suffix

CLUTTER_FOLDERS = frozenset({"__MACOSX", "__pycache__", "@eaDir"})
DEEPEST = 3


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name in CLUTTER_FOLDERS


def is_array(path: Path) -> bool:
    """Whether a reader takes a file of this name. A Zarr store is a folder, and counts as one file."""
    return not _is_clutter(path.name) and split_suffix(path.name) is not None


def entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """The array files in `folder`, and its subfolders."""
    files, folders = [], []
    try:
        with os.scandir(folder) as found:
            listed = sorted((entry.name, entry.is_dir()) for entry in found if not _is_clutter(entry.name))
    except OSError as error:
        raise InputError(f"{folder}: cannot be listed ({error.strerror}). Check its permissions.") from error
    for name, is_folder in listed:
        parts = split_suffix(name)
        if parts and (not is_folder or parts[1].endswith(".zarr")):
            files.append(folder / name)
        elif is_folder:
            folders.append(folder / name)
    return files, folders


def list_files(folder: Path, depth: int = DEEPEST) -> list[Path]:
    """The array files in `folder`, or if it has none, those in its subfolders: one a city, or one a case.

    WebP files count only where there are no others, since beside those they are previews.
    """
    return _without_previews(_files_in(folder, depth))


def walk(folder: Path, depth: int, *, skip_unreadable: bool) -> list[Path]:
    """The array files in `folder` and in `depth` levels of subfolders, which also ends a loop of links."""
    files, folders = entries(folder)
    for inner in folders if depth else ():
        if not skip_unreadable or os.access(inner, os.R_OK):
            files += walk(inner, depth - 1, skip_unreadable=skip_unreadable)
    return files


def _is_webp(file: Path) -> bool:
    return file.name.lower().endswith(".webp")


def _without_previews(files: list[Path]) -> list[Path]:
    return [file for file in files if not _is_webp(file)] or files


def _files_in(folder: Path, depth: int) -> list[Path]:
    files, folders = entries(folder)
    if all(map(_is_webp, files)):
        readable = [inner for inner in folders if depth and (not files or os.access(inner, os.R_OK))]
        return files + [file for inner in readable for file in _files_in(inner, depth - 1)]
    for inner in folders:  # a stray picture must not hide the cases that have a folder each
        if os.access(inner, os.R_OK):
            files += [file for file in entries(inner)[0] if file.name.startswith(f"{inner.name}_")]
    return files


def is_folder(place: Path) -> bool:
    """Whether it is a folder of files, and not a Zarr store."""
    return place.is_dir() and not place.name.lower().endswith(".zarr")


def expand(place: str) -> list[Path]:
    """The array files at `place`. A name that exists is taken literally, even if it holds [ or *."""
    path = Path(place).expanduser()
    if is_folder(path):
        return list_files(path)
    if path.exists():
        if split_suffix(path.name) is None:
            raise InputError(f"{path}: dubio does not read this kind of file. It reads {known_suffixes()}.")
        return [path]
    files = []
    pattern = f"{path}{os.sep}" if place.endswith(("/", os.sep)) else str(path)  # which matches only folders
    for match in sorted(glob.glob(pattern, recursive=True)):  # noqa: PTH207 (Path.glob needs a root)
        found = Path(match)
        if any(part.lower().endswith(".zarr") or part in CLUTTER_FOLDERS for part in found.parent.parts):
            continue
        if is_folder(found) and not _is_clutter(found.name):
            files += list_files(found)
        elif is_array(found):
            files.append(found)
    return _without_previews(list(dict.fromkeys(files)))


def known_suffixes() -> str:
    return ", ".join(sorted(SUFFIXES))
