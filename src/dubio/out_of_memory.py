"""Knows a lack of memory in each of the forms that libraries give it, and makes it one refusal."""

import errno
import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager

from dubio.errors import InputError

#: How HDF5, the codecs, torch, the loader and threading say it. None has a class or a number for it.
_WORDS = re.compile(
    r"out of memory|(insufficient|not enough) memory|alloc(ation)?(\(\))? (has )?(failed|error)|bad_alloc"
    r"|(can't|cannot|could not|unable to|failed to) (re)?allocate|_mem_?error|error_memory"
    r"|can't start new thread|failed to map segment|cannot map zero-fill",
    re.IGNORECASE,
)


class OutOfMemoryError(InputError):
    """It is no fault of the file, so nothing may be concluded from it or kept for a later run."""

    #: The file that was being read, if any.
    file: object = None


def out_of_memory(file: object = None) -> OutOfMemoryError:
    """The refusal of a case, or of one of its files."""
    error = OutOfMemoryError(
        "the case does not fit in the free memory. Give the run more memory, split the case, or store it "
        "in chunks of a few MiB.",
        file=file,
    )
    error.file = file
    return error


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether a lack of memory is this error, or what it was raised from."""
    while error is not None:
        if isinstance(error, MemoryError | OutOfMemoryError):
            return True
        if isinstance(error, OSError) and error.errno == errno.ENOMEM:
            return True
        # Our own refusals and the system's quote names, which may hold any words.
        is_a_librarys = not isinstance(error, InputError) and not getattr(error, "filename", None)
        if is_a_librarys and _WORDS.search(str(error)):
            return True
        error = error.__cause__
    return False


def has_room_for(size: int) -> bool:
    """Whether the system would grant so many more bytes. None of them is touched."""
    try:
        mmap.mmap(-1, size, access=mmap.ACCESS_COPY).close()
    except (OSError, OverflowError, MemoryError):
        return False
    return True


@contextmanager
def refusing_lack_of_memory() -> Iterator[None]:
    """Turn any form of it into an `OutOfMemoryError`, which names no file."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OutOfMemoryError) or not is_out_of_memory(error):
            raise
        raise out_of_memory() from error
