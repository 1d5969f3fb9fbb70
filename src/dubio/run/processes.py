"""Shares many small cases with helper processes, since they are mostly Python, which threads cannot share.

The parent scores too, and never waits for a helper: one that is slow, or fails, only helps less.
"""

import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

from dubio.run.helpers import CASES_FOR_A_HELPER, Helper, count_helpers, end_helpers, start_helper
from dubio.run.resources import usable_cores, usable_threads
from dubio.run.small_cases import Results, is_small, score_small
from dubio.run.threads import Finished
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions
from dubio.table.selection import Selection, select_all

_BATCH = 32
#: Cases that take longer wait for storage or decode a large image, which threads share well.
_SLOW_SECONDS = 0.025
#: Fewer slow batches in a row may only have compiled a kernel.
_SLOW_BATCHES = 3


def are_many_and_small(cases: Sequence[CaseFiles], options: ReadOptions, scores: Selection) -> bool:
    """Whether to run them from here. A user's own functions and an encoder stay on threads."""
    if len(cases) < CASES_FOR_A_HELPER or options.encoder:
        return False
    if any(score.function for score in select_all(scores)):
        return False
    return any(is_small(case, options) for case in cases[:: len(cases) // 4])


def run_with_helpers(
    cases: Sequence[CaseFiles],
    options: ReadOptions,
    scores: Selection,
    finished: Finished,
    workers: int | None,
    started: list[Helper],
) -> None:
    """Score the small cases, in so many processes at most. This is one of them, and `started` has others.

    `finished` is not called for the others, nor for those that a helper has in hand when it ends, nor for
    the rest if they prove slow and far more threads could take them.
    """
    threads = usable_threads(workers or usable_cores())
    helpers = count_helpers(len(cases), threads)
    has_idle_threads = threads >= 2 * (helpers + 1)
    waiting = deque(slice(start, start + _BATCH) for start in range(1, len(cases), _BATCH))
    answered = deque[tuple[slice, Results]]()

    def hand_over() -> None:
        while answered:
            batch, results = answered.popleft()
            for index, result in enumerate(results, batch.start):
                if result is not None:
                    finished(index, result)

    def score_here(batch: slice) -> None:
        answered.append((batch, score_small(cases[batch], options, scores)))
        hand_over()

    def feed(requests: IO[bytes], answers: IO[bytes]) -> None:
        with suppress(Exception):  # it has ended, and whatever made it will show when its cases run here
            for batch in _taken_from(waiting):
                pickle.dump((cases[batch], options, scores), requests)
                requests.flush()
                answered.append((batch, pickle.load(answers)))

    score_here(slice(0, 1))  # so that only one process compiles
    with ExitStack() as stack:
        with suppress(OSError, RuntimeError):  # the system starts no more processes or threads
            for _ in range(helpers):
                stack.enter_context(_fed(started.pop() if started else start_helper(), feed))
        slow_batches = 0
        for batch in _taken_from(waiting):
            deadline = time.perf_counter() + _BATCH * _SLOW_SECONDS
            score_here(batch)
            slow_batches = slow_batches + 1 if time.perf_counter() > deadline else 0
            if has_idle_threads and slow_batches == _SLOW_BATCHES:
                break
    hand_over()


def _taken_from(waiting: deque[slice]) -> Iterator[slice]:
    """Several threads may take from the same queue."""
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


@contextmanager
def _fed(helper: Helper, feed: Callable[[IO[bytes], IO[bytes]], None]) -> Iterator[None]:
    """A thread feeds the helper until the block ends, and the helper with it."""
    feeder = threading.Thread(target=feed, args=[helper.stdin, helper.stdout], name="dubio", daemon=True)
    try:
        feeder.start()
        yield
    finally:
        helper.kill()  # first, since the feeder may be waiting for its answer
        if feeder.is_alive():
            feeder.join()
        end_helpers([helper])
