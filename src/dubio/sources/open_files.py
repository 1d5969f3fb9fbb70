"""The system's limit on open files, which a case with a file for each class can reach."""

import errno
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dubio.errors import InputError
from dubio.messages import option
from dubio.sources.case_files import CaseFiles

#: For the interpreter and the run, and for one case's masks and image.
_OF_THE_RUN, _OF_A_CASE = 32, 8


def most_at_once(cases: Sequence[CaseFiles]) -> int:
    """How many of these cases may be open together."""
    files = max((sum(map(len, case.organs)) for case in cases if case.has_class_files), default=0)
    if not files or sys.platform == "win32":
        return sys.maxsize
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit == resource.RLIM_INFINITY:
        return sys.maxsize
    return max(1, (limit - _OF_THE_RUN) // (files + _OF_A_CASE))


@contextmanager
def naming_the_limit(folder: Path, files: int) -> Iterator[None]:
    """Say so if the limit is why one of a folder's files cannot be opened. It would be called damaged."""
    try:
        yield
    except InputError as error:
        if getattr(error.__cause__, "errno", None) != errno.EMFILE:
            raise
        raise InputError(
            f"its {files} classes are read together, and the system allows no more open files. Raise that "
            "limit, as with `ulimit -n 4096`. If several cases run at once, ",
            option("workers", 1),
            " may be enough.",
            file=folder,
        ) from error
