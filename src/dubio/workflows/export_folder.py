"""Names an export's files, and tells those of an earlier export from the user's own."""

import hashlib
import itertools
import json
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dubio.atomic import write_text
from dubio.errors import InputError
from dubio.messages import option
from dubio.sources.listing import entries, is_folder
from dubio.workflows.outputs import replacing_and_keeping
from dubio.workflows.reopen import Reopened

#: The digest of each file that the last export wrote. One that has changed since is the user's work.
_RECORD = ".dubio-export.json"
_LONGEST_NAME = 80


class Draft:
    """The hidden folder in which an export is made."""

    def __init__(self, folder: Path, taken: set[str]) -> None:
        self.folder = folder
        self._taken = {name.casefold() for name in taken}

    def path_for(self, stem: str, suffix: str) -> Path:
        """A path whose name no other file has, in any letter case, here or among those that will stay."""
        names = itertools.chain([stem + suffix], (f"{stem}-{count}{suffix}" for count in itertools.count(2)))
        name = next(name for name in names if name.casefold() not in self._taken)
        self._taken.add(name.casefold())
        return self.folder / name


def stem_of(rank: int, case: str) -> str:
    """A name that every system and viewer takes. The rank sorts the files, and keeps them apart."""
    letters = "".join(each for each in unicodedata.normalize("NFKD", case) if not unicodedata.combining(each))
    plain = re.sub("[^A-Za-z0-9-]+", "_", letters)[-_LONGEST_NAME:].strip("_")
    return f"{rank:04d}_{plain or 'case'}"


def refuse_among_inputs(output: Path, review: Reopened) -> None:
    """The next review would take an export there for predictions or masks."""
    target = output.resolve()
    paths = [path for case in review.cases.values() for path in case.paths]
    folders = {path.parent for path in paths} | {path.resolve().parent for path in paths if path.is_symlink()}
    # A source with no files of its own is read from its subfolders.
    searched = [Path(each) for each in review.sources if is_folder(Path(each)) and not entries(Path(each))[0]]
    holds_inputs = any(folder.resolve() == target for folder in folders)
    if holds_inputs or any(target.is_relative_to(folder.resolve()) for folder in searched):
        raise InputError(
            f"{output}: the review's inputs are read from there. Give ", option("output"), " another folder."
        )


@contextmanager
def replacing_export(output: Path, fixed: Collection[str]) -> Iterator[Draft]:
    """Yield a draft that takes the earlier export's place in one step. All other files stay.

    Any of those that has one of the `fixed` names is renamed.
    """
    earlier = _unchanged_files(output)
    others = {path.name for path in output.iterdir()} - earlier
    keeping = [name for name in fixed if name not in earlier and (output / name).is_file()]
    with replacing_and_keeping(output, "export", keeping=keeping, removing=earlier) as folder:
        yield Draft(folder, others)
        digests = {path.name: _digest(path) for path in sorted(folder.iterdir())}
        write_text(folder / _RECORD, json.dumps(digests, indent=2) + "\n")


def _unchanged_files(output: Path) -> set[str]:
    recorded = {}
    with suppress(OSError, ValueError, TypeError):
        recorded = dict(json.loads((output / _RECORD).read_bytes()))
    files = [path for path in output.iterdir() if path.name in recorded and path.is_file()]
    return {path.name for path in files if _digest(path) == recorded[path.name]}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
