"""Runs the per-case function on this machine's threads."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import suppress

from dubio.cases.memory import memory_needed
from dubio.progress import log
from dubio.run.one_case import CaseResult, score_case
from dubio.run.resources import MemoryBudget, usable_cores, usable_memory, usable_threads
from dubio.sources.case_files import CaseFiles
from dubio.sources.open_files import most_at_once
from dubio.sources.options import ReadOptions
from dubio.table.selection import Selection

#: Takes a case's index and its result. It is called from any thread, in any order.
Finished = Callable[[int, CaseResult], None]

_TINY_BYTES = 2**20
_QUICK_SECONDS = 0.005


def run_on_threads(
    cases: Sequence[CaseFiles],
    options: ReadOptions,
    scores: Selection,
    finished: Finished,
    workers: int | None,
) -> None:
    """Score the cases on so many threads. With None, on all cores unless the cases are tiny.

    A case that runs out of memory beside others is tried again alone.
    """
    waiting, crowded_out = deque(range(len(cases))), list[int]()

    def score(index: int) -> None:
        finished(index, score_case(cases[index], options, scores))

    def score_beside_others(index: int) -> None:
        result = score_case(cases[index], options, scores)
        if result.ran_out_of_memory:
            crowded_out.append(index)
        else:
            finished(index, result)

    if workers is None and cases and memory_needed(cases[0], options) < _TINY_BYTES:
        _run_while_quick(waiting, score)
    threads = 1
    if len(waiting) > 1:
        threads = usable_threads(min(workers or usable_cores(), len(waiting), most_at_once(cases)))
    if threads > 1:
        _run_in_pool(
            waiting, score_beside_others, lambda index: memory_needed(cases[index], options), threads
        )
    for index in (*waiting, *sorted(crowded_out)):
        score(index)


def _run_while_quick(waiting: deque[int], score: Callable[[int], None]) -> None:
    """Take tiny cases on this thread, until larger ones come or the storage proves slow.

    They are mostly Python, so more threads would slow them.
    """
    score(waiting.popleft())  # which loads the kernels
    deadline = time.perf_counter() + 10 * _QUICK_SECONDS
    while waiting and time.perf_counter() <= deadline:
        score(waiting.popleft())
        deadline += _QUICK_SECONDS


def _run_in_pool(
    waiting: deque[int], score: Callable[[int], None], size_of: Callable[[int], int], threads: int
) -> None:
    """Let each thread take the next case once it fits in memory. An error in one stops them all.

    If the system starts fewer threads, those do the work. If it starts none, the cases stay `waiting`.
    """
    budget, stopping = MemoryBudget(usable_memory()), threading.Event()

    def work() -> None:
        while not stopping.is_set():
            try:
                index = waiting.popleft()
            except IndexError:
                return
            with budget.holding(size_of(index)):
                if not stopping.is_set():
                    score(index)

    with ThreadPoolExecutor(threads, thread_name_prefix="dubio") as pool:
        try:
            running: set[Future[None]] = set()
            with suppress(RuntimeError):
                for _ in range(threads):
                    running.add(pool.submit(work))
            while running:  # with a timeout, because Windows lets no Ctrl-C through an endless wait
                ended, running = wait(running, timeout=0.5, return_when=FIRST_EXCEPTION)
                for thread in ended:
                    thread.result()
        except KeyboardInterrupt:
            log.info("Stopping when the cases under way are done.")
            raise
        finally:
            stopping.set()
