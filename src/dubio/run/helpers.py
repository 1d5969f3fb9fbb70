"""Starts and ends the helper processes of `processes`. It loads quickly, so that one can have a head start.

A helper is a fresh interpreter at the end of two pipes. So it never runs the user's script, prints nothing on
Ctrl-C, and ends with its parent however that dies, which the pools of multiprocessing and loky do not all
offer.
"""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import dubio
from dubio.run.resources import usable_memory

Helper = subprocess.Popen[bytes]

#: A helper's start costs about as much as so many cases.
CASES_FOR_A_HELPER = 400
#: About twice what one takes.
_BYTES_FOR_A_HELPER = 400 * 2**20
#: A helper must be the same dubio as its parent, which may have loaded its own before an upgrade.
INSTALL = f"{dubio.__version__} {dubio.__file__}"


def count_helpers(cases: int, threads: int) -> int:
    """How many pay for so many cases, and fit beside this process."""
    wanted = min(threads - 1, cases // CASES_FOR_A_HELPER)
    if not wanted or not _can_start_python():
        return 0
    return min(wanted, usable_memory() // _BYTES_FOR_A_HELPER)


def _can_start_python() -> bool:
    """In a frozen or embedding application, the executable is that application."""
    return Path(sys.executable or "").name.lower().startswith("python") and not hasattr(sys, "frozen")


def start_helper() -> Helper:
    """It finds modules where this process does, but not in the working folder, which may have changed."""
    places = [str(place) for place in sys.path if Path(str(place)).is_absolute()]
    command = [sys.executable, "-P", "-m", "dubio.run.small_cases", INSTALL]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(places), "OPENBLAS_NUM_THREADS": "1"}
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)


def end_helpers(helpers: list[Helper]) -> None:
    while helpers:
        helper = helpers.pop()
        helper.kill()
        helper.communicate()  # which closes the pipes


@contextmanager
def head_start(sources: Sequence[str], workers: int | None) -> Iterator[list[Helper]]:
    """One helper if the sources look like many files, so that it loads its libraries while a command does.

    That is only a guess. Whoever scores the cases takes the helper from the list, or ends it.
    """
    helpers = []
    if count_helpers(sum(map(_files_at, sources)), max(workers or _allowed_cores(), 1)):
        with suppress(OSError):  # the system starts no more processes
            helpers.append(start_helper())
    try:
        yield helpers
    finally:
        end_helpers(helpers)


def _allowed_cores() -> int:
    """Without a container's quota, since `usable_cores` would first load NumPy."""
    if hasattr(os, "sched_getaffinity"):  # which macOS and Windows lack
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _files_at(source: str) -> int:
    """A folder's are counted only as far as matters."""
    with suppress(OSError), os.scandir(source) as entries:
        return len(list(islice(entries, CASES_FOR_A_HELPER)))
    return 1
