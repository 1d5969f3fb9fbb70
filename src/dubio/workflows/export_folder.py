"""Replaces an earlier export, and tells its files from the user's own."""

import hashlib
import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dubio.atomic import write_text
from dubio.workflows.export_names import Draft
from dubio.workflows.outputs import replacing_and_keeping

#: The digest of each file that the last export wrote. One that has changed since is the user's work.
_RECORD = ".dubio-export.json"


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
