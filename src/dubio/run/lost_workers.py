"""Finds which case killed a Dask worker, so that those beside it are not blamed.

Dask blames every task of a dead worker alike, and sends them on together to kill the next. So a task
leaves a mark with the scheduler as it begins. One that finds its mark does nothing, and is later run alone.
"""

import asyncio
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any, NamedTuple

from dubio.progress import log

#: How often to ask whether the workers are alive.
_POLL_SECONDS = 0.1
#: A result whose worker has just died never comes.
_FETCH_SECONDS = 10

#: Takes a case's index, and the address of the only worker that may run it. Gives its future.
Submit = Callable[[int, str], Any]


@contextmanager
def keeping_marks(client: Any) -> Iterator[str]:
    """Yield a name under which the scheduler keeps this run's marks, until the run is done."""
    run = f"dubio-{uuid.uuid4().hex}"
    yield run
    client.set_metadata(run, None)


def begins_for_the_first_time(run: str) -> bool:
    """On a worker: leave the task's mark, and say whether there was none."""
    from distributed import get_worker

    worker: Any = get_worker()
    key = worker.get_current_task()

    async def mark() -> bool:
        was_begun = await worker.scheduler.get_metadata(keys=[run, key], default=False)
        await worker.scheduler.set_metadata(keys=[run, key], value=True)
        return not was_begun

    try:
        return asyncio.run_coroutine_threadsafe(mark(), worker.loop.asyncio_loop).result()
    except (OSError, RuntimeError, CancelledError):  # a worker that is closing must not fail the run
        return True


def say_if_waiting(client: Any) -> None:
    if not client.nthreads():
        log.info(f"Waiting for workers. Start one with: dask worker {client.scheduler.address}")


class _Trial(NamedTuple):
    case: int
    future: Any


def each_alone(
    client: Any, run: str, cases: Iterable[int], submit: Submit
) -> Generator[tuple[int, Any], None, None]:
    """Give each case a worker to itself. Yields its index and its result, or None if that worker died."""
    waiting = deque(cases)
    trials: dict[str, _Trial] = {}
    try:
        while waiting or trials:
            alive = client.nthreads()
            for worker, (case, future) in list(trials.items()):
                if worker in alive and not future.done():
                    continue
                try:
                    result = result_of(future, _FETCH_SECONDS) if future.done() else None
                except TimeoutError:
                    continue
                del trials[worker]
                future.release()
                if result is None and not client.get_metadata([run, future.key], False):
                    waiting.append(case)  # the worker was gone before the case began
                else:
                    yield case, result
            for worker in alive:
                if waiting and worker not in trials:
                    case = waiting.popleft()
                    trials[worker] = _Trial(case, submit(case, worker))
            if trials:
                time.sleep(_POLL_SECONDS)
            elif waiting:
                say_if_waiting(client)
                client.submit(int, pure=False).result()  # a task, so that an adaptive cluster grows
    finally:
        for trial in trials.values():
            trial.future.release()


def result_of(future: Any, timeout: float | None = None) -> Any:
    """None if Dask gave the task up because its workers died. Any other failure is raised."""
    import distributed

    try:
        return future.result(timeout)
    except distributed.KilledWorker:
        return None
