"""Writes that leave either the old file or the whole new one.

Libraries for this hand out an open file, while pandas and NumPy's writers need a path with the right suffix.
"""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dubio.errors import InputError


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
        raise InputError(
            f"{target}: cannot be written ({error.strerror or error}). Anything that was there is unchanged. "
            "Free some space or choose another place, then run the same command again."
        ) from error


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")
