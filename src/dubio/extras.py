"""Imports of libraries that come with an optional extra."""

import importlib
from types import ModuleType

from dubio.errors import InputError


class MissingExtraError(InputError, ImportError):
    """An optional library is not installed."""


def require(module: str, *, extra: str, purpose: object) -> ModuleType:
    """Import `module`, or say which extra brings it. `purpose` completes "... needs the extra"."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            purpose,
            f" needs {error.name or module}, which is not installed. "
            f'In your copy of dubio, run: pip install ".[{extra}]"',
        ) from error
