"""What dubio raises and warns with. Code tells refusals apart by their class, never by their words."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from dubio.messages import Message, message

_RECORDED: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


class _Worded(Exception):
    """Made of text and `option`s. It prints as worded for Python, and `wording` gives both wordings."""

    def __init__(self, *parts: object) -> None:
        self._reword(*parts)

    def _reword(self, *parts: object) -> None:
        self._message = message(*parts)
        self.args = (self._message.python,)


class InputError(_Worded, ValueError):
    """Something given to dubio cannot be used. The message names the input, the problem and the remedy."""

    def __init__(self, *parts: object, file: object = None) -> None:
        self._names_a_file = file is not None
        super().__init__(*parts if file is None else (file, ": ", *parts))


class AmbiguousInputError(InputError):
    """Two readings of an input remain. It stops a run, and the message names the option that decides."""


class DubioWarning(_Worded, UserWarning):
    """The result stands, with a limit that its reader should know about."""


def wording(said: object) -> Message:
    """What an error, a warning or a remark says."""
    return said._message if isinstance(said, _Worded) else message(said)


def warn(*parts: object) -> None:
    """Issue a `DubioWarning`, from the line outside dubio that led to it."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("dubio."):
        frame, level = frame.f_back, level + 1
    if (recorded := _RECORDED.get()) is not None:
        recorded.append(message(*parts).command_line)
    warnings.warn(DubioWarning(*parts), stacklevel=level)


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Also list the words of each warning in the block, whether or not it is shown."""
    recorded: list[str] = []
    token = _RECORDED.set(recorded)
    try:
        yield recorded
    finally:
        _RECORDED.reset(token)


def add_advice(error: InputError, advice: str | Message) -> None:
    """Put one more sentence at the end of a refusal."""
    error._reword(wording(error), " ", advice)


@contextmanager
def stopping_the_run() -> Iterator[None]:
    """For a fault in the options, which every case would share: its refusal stops the run."""
    try:
        yield
    except InputError as error:
        raise AmbiguousInputError(wording(error)) from None


@contextmanager
def within(place: object) -> Iterator[None]:
    """Put `place` in front of any refusal that arises in the block."""
    try:
        yield
    except InputError as error:
        error._reword(place, ": ", wording(error))
        error._names_a_file = True
        raise


@contextmanager
def naming(file: object) -> Iterator[None]:
    """Put `file` in front of a refusal that arises in the block, unless that names a file already."""
    try:
        yield
    except InputError as error:
        if error._names_a_file:
            raise
        with within(file):
            raise
