"""Keeps a run's output away from its inputs and from other runs."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from dubio.errors import InputError
from dubio.formats import split_suffix

#: An output with one of these suffixes is a file, and any other is a folder.
_FILE_SUFFIXES = (".csv", ".tsv", ".parquet", ".json")
#: Read from a source folder without being named.
_SIDECARS = ("dataset.json", "plans.json", "dubio.json")


@contextmanager
def claim(
    output: str | os.PathLike[str], inputs: Iterable[object], *, writes: Iterable[str] | None = None
) -> Iterator[Path]:
    """Refuse an output that would replace an input, lock it against other runs, and yield its journal's path.

    `writes` names the files that a run puts in an output folder; `writes=()` says that `output` is one file.
    Inputs that are not paths are passed over.
    """
    output = Path(output)
    names = None if writes is None else list(writes)
    is_folder = bool(names) if names is not None else output.suffix.lower() not in _FILE_SUFFIXES
    targets = [output / name for name in names or ()] if is_folder else [output]
    with _saying_why(output):
        if output.exists() and not (output.is_dir() if is_folder else output.is_file()):
            wanted = "folder" if is_folder else "file"
            raise InputError(f"{output}: exists, and is not a {wanted}. Give -o the name of a {wanted}.")
        _refuse_inputs(targets, inputs)
        stem = output / ".dubio" if is_folder else output.with_name(f".{output.name[-100:]}")
        journal, lock_file = Path(f"{stem}.journal"), Path(f"{stem}.lock")
        new_folders = [folder for folder in stem.parents if not folder.exists()]
        stem.parent.mkdir(parents=True, exist_ok=True)
        # The system releases this lock however its holder ends, so a killed run blocks nobody.
        lock = FileLock(lock_file, blocking=False)
        lock.acquire()
    try:
        for target in (*targets, journal):
            _remove_drafts(target)
        yield journal
    except InputError:
        if not journal.exists():  # refused before any work: leave nothing behind
            with suppress(OSError):
                lock_file.unlink()
                for folder in new_folders:
                    folder.rmdir()
        raise
    finally:
        lock.release()


@contextmanager
def _saying_why(output: Path) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise InputError(
            f"{output}: another run of dubio is writing it. Wait for that to end, or give -o another name."
        ) from None
    except OSError as error:
        raise InputError(f"{output}: cannot be written ({error.strerror}). Choose another place.") from error


def _remove_drafts(target: Path) -> None:
    """What `atomic.replacing` leaves when it is killed."""
    for draft in target.parent.glob(f".{'[0-9a-f]' * 8}.{glob.escape(target.name[-100:])}"):
        with suppress(OSError):
            draft.unlink()


def _refuse_inputs(targets: list[Path], inputs: Iterable[object]) -> None:
    existing = [target for target in targets if target.exists()]
    for target in existing:
        if split_suffix(target.name):  # a folder or a manifest may lead to it
            raise InputError(
                f"{target}: is an image or an array, and would be replaced. Give -o another name."
            )
    for path in _files_of(inputs) if existing else ():
        for target in existing:
            if path.is_file() and path.samefile(target):  # sees through links and letter case
                raise InputError(f"{target}: is also an input, and would be replaced. Give -o another name.")


def _files_of(inputs: Iterable[object]) -> Iterator[Path]:
    for given in inputs:
        if isinstance(given, list | tuple):
            yield from _files_of(given)
        elif isinstance(given, str | os.PathLike):
            path = Path(given).expanduser()
            for match in [path] if path.exists() else map(Path, glob.iglob(str(path), recursive=True)):  # noqa: PTH207
                yield match
                yield from ((match if match.is_dir() else match.parent) / name for name in _SIDECARS)
