"""Writes that leave either what was there or the whole new thing: one file, or several that belong together.

Libraries for this hand out an open file, while pandas and NumPy's writers need a path with the right suffix.
"""

import errno
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dubio.errors import InputError

_REMEDY = "Free some space or choose another place, then run the same command again."
_STAGE = ".dubio-stage-"


class _NotWrittenError(InputError):
    #: The file's name, and what the system said.
    name = reason = ""


def _not_written(target: Path, reason: str, state: str) -> _NotWrittenError:
    error = _NotWrittenError(f"{target}: cannot be written ({reason}). {state} {_REMEDY}")
    error.name, error.reason = target.name, reason
    return error


def _reason(error: OSError) -> str:
    return error.strerror or str(error)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a hidden path, with the same suffixes, that becomes `path` when the block ends without error."""
    target = Path(path)
    draft = target.with_name(f".{secrets.token_hex(4)}.{target.name[-100:]}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise _not_written(target, _reason(error), "Anything that was there is unchanged.") from error


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


@contextmanager
def replacing_together(folder: Path, *, removing: Iterable[str] = ()) -> Iterator[Path]:
    """Yield a hidden folder, whose files all take their places in `folder` when the block ends without error.

    The files named in `removing` go at that same moment, unless the block wrote them. The folder itself and
    all else in it are never touched, so a database there may stay open.
    """
    stage = folder / f"{_STAGE}{secrets.token_hex(4)}"
    unchanged = f"No file in {folder} was replaced."
    try:
        (stage / "new").mkdir(parents=True)
        (stage / "old").mkdir()
        yield stage / "new"
        written = [path.name for path in (stage / "new").iterdir()]
        for name in written:
            if (folder / name).is_dir():
                raise _not_written(folder / name, os.strerror(errno.EISDIR), unchanged)
        names = sorted({*written, *(name for name in removing if (folder / name).is_file())})
        (_switch_by_links if _keep_by_links(stage, names) else _switch_by_moves)(stage, names)
    except _NotWrittenError as error:
        raise _not_written(folder / error.name, error.reason, unchanged) from error
    except OSError as error:
        raise _not_written(folder, _reason(error), unchanged) from error
    finally:
        _settle(stage)


def settle_interrupted(folder: Path) -> None:
    """Finish or undo each `replacing_together` that was killed. Call it only with the folder's lock."""
    for stage in folder.glob(f"{_STAGE}{'[0-9a-f]' * 8}"):
        _settle(stage)


def _keep_by_links(stage: Path, names: list[str]) -> bool:
    """Give the present files a second name in `old`, and point `current` at that, if the system has links."""
    if os.name != "posix":
        return False
    try:
        for name in names:
            with suppress(FileNotFoundError):
                os.link(stage.parent / name, stage / "old" / name)
        (stage / "current").symlink_to("old")
    except OSError:
        return False
    return True


def _switch_by_links(stage: Path, names: list[str]) -> None:
    """Each name becomes a link through `current`, which changes nothing. One rename then changes them all."""
    link = stage / "link"
    for name in names:
        link.symlink_to(Path(stage.name, "current", name))
        link.replace(stage.parent / name)
    link.symlink_to("new")
    link.replace(stage / "current")


def _switch_by_moves(stage: Path, names: list[str]) -> None:
    """All old files leave before any new one comes. A kill may leave some missing, but never a mixture."""
    for name in names:
        (stage / "old" / name).unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            (stage.parent / name).replace(stage / "old" / name)
    (stage / "new").rename(stage / "current")


def _settle(stage: Path) -> None:
    """Put the files that count, old or new, in their places as plain files, and remove the stage."""
    try:
        try:
            _move_in(stage)
        except KeyboardInterrupt:
            _move_in(stage)
            raise
    except OSError as error:
        raise InputError(
            f"{stage.parent}: some of its files are still in {stage.name} ({_reason(error)}). Close any "
            "program that has them open, or free some space, then run the same command again."
        ) from error


def _move_in(stage: Path) -> None:
    """It may stop anywhere and be called again."""
    if not os.path.isdir(stage):  # noqa: PTH112 (never raises)
        return
    folder = stage.parent
    kept = stage / "current" if (stage / "current").exists() else stage / "old"
    for file in sorted(kept.iterdir()) if kept.exists() else ():
        place = folder / file.name
        if _leads_into(stage, place) or not os.path.lexists(place):
            file.replace(place)
    for place in folder.iterdir():
        if _leads_into(stage, place):  # to a file that has gone, or never came
            place.unlink()
    # Once `current` has gone, whatever is left in `old` would be taken for the files that count.
    with suppress(FileNotFoundError):
        shutil.rmtree(stage / "old")
    shutil.rmtree(stage, ignore_errors=True)


def _leads_into(stage: Path, place: Path) -> bool:
    return place.is_symlink() and place.readlink().parts[:1] == (stage.name,)
