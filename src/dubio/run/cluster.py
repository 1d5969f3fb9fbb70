"""Runs the per-case function on a Dask cluster whose workers see the same files."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import dubio
from dubio.cases.memory import memory_needed
from dubio.errors import InputError, within
from dubio.evidence.embedding import check_encoder
from dubio.evidence.encoder_files import anchored
from dubio.extras import require
from dubio.messages import Message, as_unicode, counted, message, option
from dubio.progress import log
from dubio.run.connection import SAME_INSTALL, connected
from dubio.run.lost_workers import (
    begins_for_the_first_time,
    each_alone,
    keeping_marks,
    result_of,
    say_if_waiting,
)
from dubio.run.one_case import CaseResult, refused, score_case
from dubio.run.resources import MemoryBudget, usable_memory
from dubio.run.threads import Finished
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions
from dubio.table.selection import Selection

#: Tasks that the scheduler holds at once: plenty for a large cluster, and the same for any number of cases.
_IN_FLIGHT = 4096
_SCHEDULER = option("scheduler")
_KILLED = message(
    "each worker that took this case died, also with no other case beside it, most likely for lack of "
    "memory. Give the workers more."
)


def run_on_cluster(
    cases: Sequence[CaseFiles], options: ReadOptions, scores: Selection, finished: Finished, scheduler: Any
) -> None:
    """Score the cases at an address or on a client.

    Those that were under way on a lost worker, or ran out of memory, are tried again alone at the end.
    """
    distributed = require("distributed", extra="cluster", purpose=_SCHEDULER)
    name = options.encoder
    encoder = _Encoder(anchored(name), check_encoder(name)) if name else None
    with connected(distributed, scheduler) as client, keeping_marks(client) as run:
        numbers = itertools.count()

        def submit(index: int, worker: str | None = None) -> Any:
            task = _Task(cases[index], options, scores, encoder, Path.cwd(), dubio.__version__)
            key = f"{run}-{next(numbers)}"
            return client.submit(_once_on_worker, task, run, key=key, workers=worker)

        say_if_waiting(client)
        again = []
        with closing(_all_together(distributed, client, len(cases), submit)) as results:
            for index, result in results:
                if result is None or result.ran_out_of_memory:
                    again.append(index)
                else:
                    finished(index, result)
        if again:
            log.info(f"Trying {counted(len(again))} again alone, since a worker died or ran out of memory.")
        with closing(each_alone(client, run, again, submit)) as results:
            for index, result in results:
                finished(index, result or refused(cases[index], _KILLED))


def _all_together(
    distributed: Any, client: Any, count: int, submit: Callable[[int], Any]
) -> Generator[tuple[int, CaseResult | None], None, None]:
    """Each case's index and result as it finishes, or None if it lost its worker."""
    waiting = iter(range(count))
    pending: dict[Any, int] = {}
    completed = distributed.as_completed(loop=client.loop)

    def submit_next(more: int) -> None:
        for index in itertools.islice(waiting, more):
            future = submit(index)
            pending[future] = index
            completed.add(future)

    try:
        submit_next(_IN_FLIGHT)
        for batch in completed.batches():
            # One round trip for all that have finished. Failures are raised one by one below.
            gathered = client.gather({pending[future]: future for future in batch}, errors="skip")
            for future in batch:
                index = pending.pop(future)
                yield index, gathered.get(index) or result_of(future)
                future.release()
            submit_next(len(batch))
    finally:
        for future in pending:
            future.release()


class _Encoder(NamedTuple):
    #: Its absolute path, or its name on the Hub.
    place: str
    #: The fingerprint that the client found.
    weights: str


class _Task:
    """All that a worker needs. It is no dataclass or tuple, which Dask would search for other tasks."""

    def __init__(
        self,
        case: CaseFiles,
        options: ReadOptions,
        scores: Selection,
        encoder: _Encoder | None,
        home: Path,
        version: str,
    ) -> None:
        self.case, self.options, self.scores, self.encoder = case, options, scores, encoder
        self.home, self.version = home, version


def _once_on_worker(task: _Task, run: str) -> CaseResult | None:
    """None if an earlier worker was lost with this task."""
    return _on_worker(task) if begins_for_the_first_time(run) else None


def _on_worker(task: _Task) -> CaseResult:
    """Score one case, on a worker that must have the same dubio and see the same files."""
    if task.version != dubio.__version__:
        raise InputError(
            _SCHEDULER, f": a worker has dubio {dubio.__version__}, not {task.version}. {SAME_INSTALL}"
        )
    case = _anchored(task.case, task.home)
    if unseen := [path for path in case.predictions if not path.parent.exists()]:
        raise InputError(
            f"{unseen[0].parent}: a worker cannot see it. Mount it at the same path on every worker."
        )
    options = task.options
    if task.encoder:
        _require_same_encoder(task.encoder)
        options = dataclasses.replace(options, encoder=task.encoder.place)
    with _worker_budget().holding(memory_needed(case, options)):
        result = score_case(case, options, task.scores)
    if result.refusal:
        as_given = refused(task.case, _as_given(result.refusal, task))
        return dataclasses.replace(as_given, ran_out_of_memory=result.ran_out_of_memory)
    row = result.row | {"note": _as_given(message(result.row["note"]), task).command_line}
    if "encoder" in row:
        row["encoder"] = task.options.encoder
    return dataclasses.replace(result, row=row)


def _require_same_encoder(encoder: _Encoder) -> None:
    """Each machine has its own cache of the Hub, and may have its own folder at that path."""
    with within(message(_SCHEDULER, ": on a worker")):
        weights = check_encoder(encoder.place)
    if weights != encoder.weights:
        raise InputError(
            _SCHEDULER,
            f": a worker has other weights for {encoder.place}. Give ",
            option("encoder"),
            " a folder that is mounted at the same path on every worker.",
        )


def _as_given(said: Message, task: _Task) -> Message:
    """A refusal or a note with files named as the user gave them, as in a local run."""
    command_line, python = said.command_line, said.python
    for path in task.case.paths:
        absolute, given = as_unicode(str(task.home / path)), as_unicode(str(path))
        command_line, python = command_line.replace(absolute, given), python.replace(absolute, given)
    return Message(command_line, python)


def _anchored(value: Any, home: Path) -> Any:
    """The same with every path absolute, since a worker has its own working directory."""
    if isinstance(value, Path):
        return home / value
    if type(value) is tuple:
        return tuple(_anchored(item, home) for item in value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {
            field.name: _anchored(getattr(value, field.name), home) for field in dataclasses.fields(value)
        }
        return dataclasses.replace(value, **fields)
    return value


@functools.cache
def _worker_budget() -> MemoryBudget:
    from distributed import get_worker

    available = usable_memory()
    return MemoryBudget(min(available, get_worker().memory_manager.memory_limit or available))
