"""Runs the per-case function on a Dask cluster whose workers see the same files."""

import dataclasses
import functools
import itertools
import logging
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import dubio
from dubio.cases.memory import memory_needed
from dubio.errors import InputError, within
from dubio.evidence.embedding import check_encoder
from dubio.evidence.encoder_files import anchored
from dubio.extras import require
from dubio.messages import Message, as_unicode, message, option
from dubio.progress import log
from dubio.run.one_case import CaseResult, refused, score_case
from dubio.run.resources import MemoryBudget, usable_memory
from dubio.run.threads import Finished
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions
from dubio.table.selection import Selection

#: Tasks that the scheduler holds at once: plenty for a large cluster, and the same for any number of cases.
_IN_FLIGHT = 4096
_SCHEDULER = option("scheduler")
_SAME_INSTALL = "Install the same version for the scheduler and every worker."


def run_on_cluster(
    cases: Sequence[CaseFiles], options: ReadOptions, scores: Selection, finished: Finished, scheduler: Any
) -> None:
    """Score the cases at an address or on a client. Dask gives the cases of a lost worker to another."""
    distributed = require("distributed", extra="cluster", purpose=_SCHEDULER)
    name = options.encoder
    encoder = _Encoder(anchored(name), check_encoder(name)) if name else None
    with _connected(distributed, scheduler) as client, _saying_why(distributed):
        if not client.nthreads():
            log.info(f"Waiting for workers. Start one with: dask worker {client.scheduler.address}")
        waiting, run = enumerate(cases), uuid.uuid4().hex
        pending: dict[Any, int] = {}
        completed = distributed.as_completed(loop=client.loop)

        def submit(count: int) -> None:
            for index, case in itertools.islice(waiting, count):
                task = _Task(case, options, scores, encoder, Path.cwd(), dubio.__version__)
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
    """Yield the user's own client, or one for the address that is closed afterwards."""
    if isinstance(scheduler, distributed.Client):
        yield scheduler
        return
    address = getattr(scheduler, "scheduler_address", scheduler)
    if not isinstance(address, str) or not address.strip():
        raise InputError(
            option("scheduler", scheduler), ": give an address such as tcp://node1:8786, or a client."
        )
    try:
        distributed.comm.get_address_host_port(address)  # a client that fails on this never shuts down
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, NotImplementedError) as error:
        raise InputError(
            option("scheduler", address),
            f": no Dask scheduler answers there ({error}). Give the address that `dask scheduler` prints.",
        ) from error
    with ExitStack() as stack:
        # Dask logs a lost connection with its traceback, and `_saying_why` reports that in one line.
        for chatter in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(chatter.setLevel, chatter.level)
            chatter.setLevel(logging.CRITICAL)
        yield stack.enter_context(client)


def _outcome(distributed: Any, future: Any, case: CaseFiles) -> CaseResult:
    """The result of a task that failed: an invalid case if it killed its workers, or else its error."""
    try:
        return future.result()
    except distributed.KilledWorker:
        cause = "each worker that took this case died, most likely for lack of memory. Give the workers more."
        return refused(case, message(cause))


@contextmanager
def _saying_why(distributed: Any) -> Iterator[None]:
    """Turn a lost connection, or a cluster without dubio, into a refusal."""
    closed = getattr(distributed.client, "ClosedClientError", OSError)  # older releases lack it
    try:
        yield
    except InputError:
        raise
    except (OSError, distributed.CancelledError, closed) as error:
        raise InputError(
            _SCHEDULER,
            ": the connection to the scheduler was lost. When it is back, run the same command "
            "again; it goes on from here.",
        ) from error
    except (ImportError, RuntimeError) as error:  # Dask has no class for a task that it cannot load
        if not isinstance(error, ImportError) and "deserialization" not in str(error):
            raise
        raise InputError(
            _SCHEDULER,
            f": the cluster cannot import dubio, or the module of a score of your own. {_SAME_INSTALL}",
        ) from error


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


def _on_worker(task: _Task) -> CaseResult:
    """Score one case, on a worker that must have the same dubio and see the same files."""
    if task.version != dubio.__version__:
        raise InputError(
            _SCHEDULER, f": a worker has dubio {dubio.__version__}, not {task.version}. {_SAME_INSTALL}"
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
        return refused(task.case, _as_given(result.refusal, task))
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
