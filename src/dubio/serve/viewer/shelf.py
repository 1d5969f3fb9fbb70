"""The few cases that the server holds. Those looked at longest ago make room."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from starlette.exceptions import HTTPException
from starlette.requests import Request

from dubio.cases.memory import memory_needed
from dubio.errors import InputError
from dubio.run.resources import MemoryBudget, usable_memory
from dubio.serve.viewer.finding import FoundCase
from dubio.serve.viewer.loading import Load

MOST_CASES = 16
#: The case on the screen and the next one are kept whatever their size.
ALWAYS_KEPT = 2
MEMORY_BYTES, SCRATCH_BYTES = 1280 * 2**20, 8 * 2**30
#: With two, a case need not wait for one that was being prepared in vain.
READ_AT_ONCE = 2
#: In seconds.
_POLL = 0.005


class Shelf:
    """Only the server's event loop calls it."""

    def __init__(self) -> None:
        #: By stamp, the last used last.
        self._loads: dict[str, Load] = {}
        #: The stamps of those that are not to be shown again before they are checked.
        self._refused: set[str] = set()
        self._turns = threading.Semaphore(READ_AT_ONCE)
        self._budget = MemoryBudget(usable_memory())
        self._memory_bytes = min(MEMORY_BYTES, usable_memory() // 4)

    def held(self, stamp: str) -> Load | None:
        """The load with this stamp, if it may be shown."""
        load = self._loads.get(stamp)
        if load is None or not load.shown or load.refusal:
            return None
        self._loads[stamp] = self._loads.pop(stamp)
        return load

    async def when(self, is_ready: Callable[[Load], object], found: FoundCase, request: Request) -> Load:
        """Wait until the case is ready. It is read only for as long as some request still waits."""
        while True:
            load = self._started(found)
            try:
                while not (is_ready(load) or load.refusal or load.is_abandoned):
                    await asyncio.sleep(_POLL)
                    if await request.is_disconnected():
                        raise HTTPException(499, "The page has moved on.")
            except asyncio.CancelledError:  # which the server would print as a traceback
                raise HTTPException(503, "The server is stopping.") from None
            finally:
                load.waiting -= 1
            self._make_room()
            if load.refusal:
                raise InputError(load.refusal)
            if not load.is_abandoned:
                return load

    def _started(self, found: FoundCase) -> Load:
        """Its load, with one more request waiting. A refusal is not kept, since its cause may pass."""
        if found.stamp in self._loads:
            self._loads[found.stamp] = self._loads.pop(found.stamp)
        self._make_room()
        load = self._loads.get(found.stamp)
        if load is not None:
            load.waiting += 1
            return load
        load = Load(replace(found, is_suspect=True) if found.stamp in self._refused else found)
        load.waiting += 1
        self._loads[found.stamp] = load
        threading.Thread(target=load.run, args=[self._turn(found)], name="dubio", daemon=True).start()
        return load

    @contextmanager
    def _turn(self, found: FoundCase) -> Iterator[None]:
        with self._turns, self._budget.holding(memory_needed(found.files, found.review.options)):
            yield

    def _make_room(self) -> None:
        count = in_memory = in_scratch = 0
        for stamp, load in reversed(list(self._loads.items())):
            if load.refusal:
                self._refused.add(stamp)
            if load.is_abandoned or load.refusal:
                del self._loads[stamp]
            elif load.shown:
                count += 1
                in_memory += sum(array.memory_bytes for array in load.shown[0].arrays)
                in_scratch += sum(array.scratch_bytes for array in load.shown[0].arrays)
                is_over = count > MOST_CASES or in_memory > self._memory_bytes or in_scratch > SCRATCH_BYTES
                if is_over and count > ALWAYS_KEPT and not load.waiting:
                    del self._loads[stamp]
