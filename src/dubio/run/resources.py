"""How many cores and how much memory this process may really use."""

import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

#: The rest is for the interpreter, for results, and for estimates that fall short.
_SHARE_OF_MEMORY = 0.7
#: Its stack, its own arena of the allocator, and its share of the libraries that are still to be loaded.
_ADDRESS_SPACE_OF_A_THREAD = 512 * 2**20

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def usable_cores() -> int:
    """Within the process's affinity and its container's quota."""
    import joblib

    return joblib.cpu_count()


def usable_memory() -> int:
    """Bytes that are free on the machine, and within the limit of a container, a SLURM job or `ulimit -v`."""
    import psutil

    free = min(psutil.virtual_memory().available, _address_space_left())
    used = psutil.Process().memory_info().rss
    for group in _memory_groups():
        for limit in _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes"):
            free = min(free, limit - used)
    return max(free, 0)


def usable_threads(wanted: int) -> int:
    """Fewer under a tight `ulimit -v`. Compiled libraries abort, or spin, when threads have taken it all."""
    return max(min(wanted, _address_space_left() // _ADDRESS_SPACE_OF_A_THREAD), 1)


def _address_space_left() -> int:
    import psutil

    process = psutil.Process()
    if (
        not hasattr(process, "rlimit")
        or (limit := process.rlimit(psutil.RLIMIT_AS)[0]) == psutil.RLIM_INFINITY
    ):
        return sys.maxsize
    return limit - process.memory_info().vms


def _memory_groups() -> Iterator[Path]:
    """This process's group and those above it, in either version of cgroups. Only Linux has any."""
    for line in _text(_MEMBERSHIP).splitlines():
        _, controllers, place = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            inner = Path(place.lstrip("/"))
            root = _CGROUPS / "memory" if controllers else _CGROUPS
            yield from (root / part for part in (inner, *inner.parents))


def _numbers(path: Path) -> list[int]:
    """The limits in a file. None is written as `max` or -1."""
    return [int(word) for word in _text(path).split() if word.isdigit()]


def _text(path: Path) -> str:
    """A file's text, or "" where the system has no such file."""
    try:
        return path.read_text()
    except OSError:
        return ""


class MemoryBudget:
    """Lets cases run together only while they fit. One that is too large for the budget runs alone."""

    def __init__(self, available: int) -> None:
        self._free = self._total = max(int(available * _SHARE_OF_MEMORY), 1)
        self._changed = threading.Condition()
        self._queue: deque[object] = deque()

    @contextmanager
    def holding(self, size: int) -> Iterator[None]:
        """Wait until so many bytes are free, and hold them for the block."""
        size, ticket = min(size, self._total), object()
        with self._changed:
            self._queue.append(ticket)  # in turn, or small cases would pass a large one for ever
            self._changed.wait_for(lambda: self._queue[0] is ticket and size <= self._free)
            self._queue.popleft()
            self._free -= size
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._free += size
                self._changed.notify_all()
