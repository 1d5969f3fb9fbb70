"""Shortens the imports that come before any work."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Pause the garbage collector, which would search the libraries' objects hundreds of times in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def importing_for_command() -> Iterator[None]:
    """The same, and the collector passes over all that is there until the command ends."""
    with importing():
        yield
        gc.freeze()
