"""Runs the per-case function on this machine's threads."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from dubio.files.case import Case
from dubio.files.options import ReadOptions
from dubio.pipeline.case import CaseResult, memory_needed, score_case
from dubio.pipeline.resources import MemoryBudget, usable_memory
from dubio.progress import log
from dubio.scores.catalog import Selection

#: Takes a case's index and its result. It is called from any thread, in any order.
Finished = Callable[[int, CaseResult], None]


def run_on_threads(
    cases: Sequence[Case], options: ReadOptions, scores: Selection, finished: Finished, workers: int
) -> None:
    workers = min(workers, len(cases))
    if workers <= 1:
        for index, case in enumerate(cases):
            finished(index, score_case(case, options, scores))
        return
    budget, stopping = MemoryBudget(usable_memory()), threading.Event()
    waiting, taking = enumerate(cases), threading.Lock()

    def work() -> None:
        while not stopping.is_set():
            with taking:
                index, case = next(waiting, (0, None))
            if case is None:
                return
            with budget.holding(memory_needed(case, options)):
                if not stopping.is_set():
                    finished(index, score_case(case, options, scores))

    with ThreadPoolExecutor(workers, thread_name_prefix="dubio") as pool:
        try:
            threads = [pool.submit(work) for _ in range(workers)]
            running = set(threads)
            while running:  # with a timeout, because Windows lets no Ctrl-C through an endless wait
                ended, running = wait(running, timeout=0.5, return_when=FIRST_EXCEPTION)
                for thread in ended:
                    thread.result()
        except KeyboardInterrupt:
            log.info("Stopping when the cases under way are done.")
            raise
        finally:
            stopping.set()
