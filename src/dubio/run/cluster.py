"""Runs the per-case function on a Dask cluster whose workers see the same files."""

import dataclasses
import functools
import itertools
import logging
import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dubio
from dubio.errors import InputError
from dubio.evidence.rows import CaseResult, memory_needed, score_case
from dubio.extras import require
from dubio.progress import log
from dubio.run.resources import MemoryBudget, usable_memory
from dubio.run.threads import Finished
from dubio.scores.catalog import Selection
from dubio.sources.case_files import Case
from dubio.sources.options import ReadOptions

#: Tasks that the scheduler holds at once: plenty for a large cluster, and the same for any number of cases.
_IN_FLIGHT = 4096
_SAME_INSTALL = "Install the same version for the scheduler and every worker."


def run_on_cluster(
    cases: Sequence[Case], options: ReadOptions, scores: Selection, finished: Finished, scheduler: Any
) -> None:
    """`scheduler` is an address or a client. Dask gives the cases of a lost worker to another."""
    distributed = require("distributed", extra="cluster", purpose="--scheduler")
    with _connected(distributed, scheduler) as client, _saying_why(distributed):
        if not client.nthreads():
            log.info(f"Waiting for workers. Start one with: dask worker {client.scheduler.address}")
        waiting, run = enumerate(cases), uuid.uuid4().hex
        pending: dict[Any, int] = {}
        completed = distributed.as_completed(loop=client.loop)

        def submit(count: int) -> None:
            for index, case in itertools.islice(waiting, count):
                task = _Task(case, options, scores, Path.cwd(), dubio.__version__)
                future = client.submit(_on_worker, task, key=f"dubio-{run}-{index}")
                pending[future] = index
                completed.add(future)

        try:
            submit(_IN_FLIGHT)
            for batch in completed.batches():
                # One round trip for all that have finished. Failures are raised one by one below.
                gathered = client.gather({pending[future]: future for future in batch}, errors="skip")
                for future in batch:
                    index = pending.pop(future)
                    finished(index, gathered.get(index) or _outcome(distributed, future, cases[index]))
                    future.release()
                submit(len(batch))
        finally:
            for future in pending:
                future.release()


@contextmanager
def _connected(distributed: Any, scheduler: Any) -> Iterator[Any]:
    if isinstance(scheduler, distributed.Client):
        yield scheduler
        return
    address = getattr(scheduler, "scheduler_address", scheduler)
    if not isinstance(address, str) or not address.strip():
        raise InputError(f"--scheduler {scheduler!r}: give an address such as tcp://node1:8786, or a client.")
    try:
        distributed.comm.get_address_host_port(address)  # a client that fails on this never shuts down
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, NotImplementedError) as error:
        raise InputError(
            f"--scheduler {address}: no Dask scheduler answers there ({error}). "
            "Give the address that `dask scheduler` prints."
        ) from error
    with ExitStack() as stack:
        # Dask logs a lost connection with its traceback, and `_saying_why` reports that in one line.
        for chatter in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(chatter.setLevel, chatter.level)
            chatter.setLevel(logging.CRITICAL)
        yield stack.enter_context(client)


def _outcome(distributed: Any, future: Any, case: Case) -> CaseResult:
    try:
        return future.result()
    except distributed.KilledWorker:
        cause = "each worker that took this case died, most likely for lack of memory. Give the workers more."
        # A case with a known problem opens no file.
        return score_case(dataclasses.replace(case, problem=cause), ReadOptions(), None)


@contextmanager
def _saying_why(distributed: Any) -> Iterator[None]:
    closed = getattr(distributed.client, "ClosedClientError", OSError)  # older releases lack it
    try:
        yield
    except InputError:
        raise
    except (OSError, distributed.CancelledError, closed) as error:
        raise InputError(
            "--scheduler: the connection to the scheduler was lost. When it is back, run the same command "
            "again; it goes on from here."
        ) from error
    except (ImportError, RuntimeError) as error:
        if not isinstance(error, ImportError) and "deserialization" not in str(error):
            raise
        raise InputError(
            "--scheduler: the cluster cannot import dubio, or the module of a score of your own. "
            + _SAME_INSTALL
        ) from error


class _Task:
    """Not a dataclass or a tuple, which Dask would search for other tasks."""

    def __init__(self, case: Case, options: ReadOptions, scores: Selection, home: Path, version: str) -> None:
        self.case, self.options, self.scores, self.home, self.version = case, options, scores, home, version


def _on_worker(task: _Task) -> CaseResult:
    if task.version != dubio.__version__:
        raise InputError(
            f"--scheduler: a worker has dubio {dubio.__version__}, not {task.version}. {_SAME_INSTALL}"
        )
    case = _anchored(task.case, task.home)
    if unseen := [path for path in case.predictions if not path.parent.exists()]:
        raise InputError(
            f"{unseen[0].parent}: a worker cannot see it. Mount it at the same path on every worker."
        )
    with _worker_budget().holding(memory_needed(case, task.options)):
        result = score_case(case, task.options, task.scores)
    note = result.row["note"]
    for given in task.case.paths:  # the note names files as they were given, as it does locally
        note = note.replace(os.fspath(task.home / given), os.fspath(given))
    return dataclasses.replace(result, row={**result.row, "note": note})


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
