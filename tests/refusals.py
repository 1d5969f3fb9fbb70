"""Checks a refusal as the command line words it."""

import re
from contextlib import contextmanager

import pytest

from dubio.errors import InputError, wording


@contextmanager
def refused(pattern, kind=InputError):
    """The block is refused with `pattern` on the command line, and Python's wording names no flag."""
    with pytest.raises(kind) as caught:
        yield
    assert re.search(pattern, wording(caught.value).command_line)
    assert not re.search(r"(?<!\S)--(?!save_)[a-z]", str(caught.value))
