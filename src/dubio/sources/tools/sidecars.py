"""Reads the JSON files that tools leave beside their predictions."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dubio.errors import InputError

LARGEST_JSON = 64 * 2**20


@contextmanager
def sidecar(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the file's entries. One that the block finds missing or of the wrong type refuses the file."""
    try:
        if path.stat().st_size > LARGEST_JSON:
            raise ValueError(f"over {LARGEST_JSON >> 20} MiB")
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"is not readable JSON ({error}). Restore it, or remove it.", file=path) from error
    try:
        yield content if isinstance(content, dict) else {}
    except InputError:
        raise
    except (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise InputError(
            f"an entry is missing or of the wrong type ({error}). Restore the file, or remove it.", file=path
        ) from error
