"""Runs the per-case function on this machine's threads."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from dubio.evidence.rows import CaseResult, memory_needed, score_case
from dubio.progress import log
from dubio.run.resources import MemoryBudget, usable_cores, usable_memory
from dubio.scores.catalog import Selection
from dubio.sources.case_files import Case
from dubio.sources.options import ReadOptions

#: Takes a case's index and its result. It is called from any thread, in any order.
Finished = Callable[[int, CaseResult], None]

_TINY_BYTES = 2**20
_QUICK_SECONDS = 0.005


def run_on_threads(
    cases: Sequence[Case], options: ReadOptions, scores: Selection, finished: Finished, workers: int | None
) -> None:
    """With None, use all cores unless the cases are tiny. Those are mostly Python, so threads slow them."""
    threads, waiting = min(workers or usable_cores(), len(cases)), enumerate(cases)
    if threads <= 1 or (workers is None and memory_needed(cases[0], options) < _TINY_BYTES):
        for index, case in waiting:
            finished(index, score_case(case, options, scores))
            if index == 0:  # which loads the kernels
                start = time.perf_counter()
            elif threads > 1 and time.perf_counter() - start > _QUICK_SECONDS * (index + 10):
                break  # larger cases have come, or the storage is slow
        else:
            return
    budget, stopping, taking = MemoryBudget(usable_memory()), threading.Event(), threading.Lock()

    def work() -> None:
        while not stopping.is_set():
            with taking:
                index, case = next(waiting, (0, None))
            if case is None:
                return
            with budget.holding(memory_needed(case, options)):
                if not stopping.is_set():
                    finished(index, score_case(case, options, scores))

    with ThreadPoolExecutor(threads, thread_name_prefix="dubio") as pool:
        try:
            running = {pool.submit(work) for _ in range(threads)}
            while running:  # with a timeout, because Windows lets no Ctrl-C through an endless wait
                ended, running = wait(running, timeout=0.5, return_when=FIRST_EXCEPTION)
                for thread in ended:
                    thread.result()
        except KeyboardInterrupt:
            log.info("Stopping when the cases under way are done.")
            raise
        finally:
            stopping.set()
