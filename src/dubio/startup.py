"""Shortens the imports that come before any work."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

#: Python 3.12 starts with a few hundred frozen objects.
_FROZEN_BY_PYTHON = 1000


@contextmanager
def importing() -> Iterator[None]:
    """Pause the garbage collector, which would search the libraries' objects hundreds of times in vain."""
    was_enabled = gc.isenabled()
    if was_enabled:  # or it might be paused again just after another thread's block has ended
        gc.disable()
    try:
        yield
    finally:
        if _may_freeze():
            # Together these count all objects as old, without the three searches that would make them so.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


@contextmanager
def importing_for_command() -> Iterator[None]:
    """The same, and the collector passes over all that is there from then on."""
    with importing():
        yield
        if _may_freeze():
            gc.freeze()


def _may_freeze() -> bool:
    """A program that has frozen objects already manages that itself."""
    return gc.get_freeze_count() < _FROZEN_BY_PYTHON
