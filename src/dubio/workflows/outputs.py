"""Keeps a run's output away from its inputs and from other runs."""

import glob
import itertools
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from dubio.atomic import replacing, replacing_together, settle_interrupted
from dubio.errors import InputError
from dubio.formats import split_suffix
from dubio.messages import message, option
from dubio.progress import log
from dubio.sources import tools
from dubio.sources.options import Place

_OUTPUT = option("output")
_RENAME = message("Give ", _OUTPUT, " another name.")


def claim_file(output: Place, inputs: Iterable[object]) -> AbstractContextManager[Path]:
    """Refuse an output that would replace an input, lock it against other runs, and yield its journal's path.

    Inputs that are not paths are passed over.
    """
    return _claim(Path(output), [Path(output)], inputs, is_folder=False)


def claim_folder(
    output: Place, inputs: Iterable[object], writes: Iterable[str]
) -> AbstractContextManager[Path]:
    """`claim_file` for a folder, in which the run `writes` these files."""
    return _claim(Path(output), [Path(output, name) for name in writes], inputs, is_folder=True)


def first_columns(table: Path) -> list[str]:
    """The words that a CSV file begins with, which tell an earlier run's from a user's own of that name.

    They are the same after a spreadsheet has saved it again.
    """
    with suppress(OSError):
        if table.is_file():
            with table.open(encoding="utf-8-sig", errors="replace") as file:
                return re.findall(r"\w+", file.readline(100))
    return []


@contextmanager
def replacing_and_keeping(
    folder: Path, job: str, *, keeping: list[str], removing: Iterable[str] = ()
) -> Iterator[Path]:
    """As `replacing_together`, and the files in `keeping` get other names in the same step.

    They would mislead beside this job's, or be overwritten, and may be the user's own or costly to make.
    """
    new_names = {name: _free_name(folder / name) for name in keeping}
    with replacing_together(folder, removing=[*removing, *keeping]) as draft:
        yield draft
        for name, kept in new_names.items():
            with replacing(draft / kept) as copy:
                shutil.copy2(folder / name, copy)
    for name, kept in new_names.items():
        log.info(f"{folder / name} does not come from this {job}, so it is now {kept}.")


def _free_name(earlier: Path) -> str:
    paths = (earlier.with_stem(f"earlier-{earlier.stem}-{number}") for number in itertools.count(1))
    return next(path.name for path in paths if not path.exists())


@contextmanager
def _claim(output: Path, targets: list[Path], inputs: Iterable[object], *, is_folder: bool) -> Iterator[Path]:
    with _saying_why(output):
        if output.exists() and not (output.is_dir() if is_folder else output.is_file()):
            wanted = "folder" if is_folder else "file"
            raise InputError(
                f"{output}: exists, and is not a {wanted}. Give ", _OUTPUT, f" the name of a {wanted}."
            )
        _refuse_inputs(targets, inputs)
        stem = output / ".dubio" if is_folder else output.with_name(f".{output.name[-100:]}")
        journal, lock_file = Path(f"{stem}.journal"), Path(f"{stem}.lock")
        new_folders = [folder for folder in stem.parents if not folder.exists()]
        stem.parent.mkdir(parents=True, exist_ok=True)
        # The system releases this lock however its holder ends, so a killed run blocks nobody.
        lock = FileLock(lock_file, blocking=False)
        lock.acquire()
    try:
        if is_folder:
            settle_interrupted(output)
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
    """Turn a held lock or a failure of the system into a refusal."""
    try:
        yield
    except Timeout:
        raise InputError(
            f"{output}: another run of dubio is writing it. Wait for that to end, or give ",
            _OUTPUT,
            " another name.",
        ) from None
    except OSError as error:
        raise InputError(f"{output}: cannot be written ({error.strerror}). Choose another place.") from error


def _remove_drafts(target: Path) -> None:
    """Delete what `atomic.replacing` leaves when it is killed."""
    for draft in target.parent.glob(f".{'[0-9a-f]' * 8}.{glob.escape(target.name[-100:])}"):
        with suppress(OSError):
            draft.unlink()


def _refuse_inputs(targets: list[Path], inputs: Iterable[object]) -> None:
    existing = [target for target in targets if target.exists()]
    for target in existing:
        if split_suffix(target.name):  # a folder or a manifest may lead to it
            raise InputError(f"{target}: is an image or an array, and would be replaced. ", _RENAME)
    if not existing:
        return
    for path in _input_files(inputs):
        for target in existing:
            if path.is_file() and path.samefile(target):  # sees through links and letter case
                raise InputError(f"{target}: is also an input, and would be replaced. ", _RENAME)


def _input_files(inputs: Iterable[object]) -> Iterator[Path]:
    """The paths among the inputs, with globs spelled out, and the sidecars that would be read with them."""
    for given in inputs:
        if isinstance(given, list | tuple):
            yield from _input_files(given)
        elif isinstance(given, str | os.PathLike):
            path = Path(given).expanduser()
            matches = [path] if path.exists() else glob.iglob(str(path), recursive=True)  # noqa: PTH207
            for match in map(Path, matches):
                folder = match if match.is_dir() else match.parent
                yield match
                yield from (folder / name for name in tools.SIDECARS)
