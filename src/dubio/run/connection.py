"""Connects to a Dask scheduler, and lets go of it quietly however the run ends."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from typing import Any

from dubio.errors import InputError
from dubio.messages import option

SAME_INSTALL = "Install the same version for the scheduler and every worker."
_CLOSE_SECONDS = 3


@contextmanager
def connected(distributed: Any, scheduler: Any) -> Iterator[Any]:
    """Yield the user's own client, or one for the address that is closed afterwards."""
    with ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, distributed.Client):
            client = _client_at(distributed, scheduler)
            # Dask logs a lost connection with its traceback, and `_saying_why` reports that in one line.
            for chatter in map(logging.getLogger, ("distributed", "distributed.client")):
                stack.callback(chatter.setLevel, chatter.level)
                chatter.setLevel(logging.CRITICAL)
            stack.callback(_close, client)
        with _saying_why(distributed):
            yield client


def _client_at(distributed: Any, scheduler: Any) -> Any:
    address = getattr(scheduler, "scheduler_address", scheduler)
    if not isinstance(address, str) or not address.strip():
        raise InputError(
            option("scheduler", scheduler), ": give an address such as tcp://node1:8786, or a client."
        )
    try:
        distributed.comm.get_address_host_port(address)  # a client that fails on this never shuts down
        return _connect_on_a_thread(distributed, address)
    except (OSError, ValueError, NotImplementedError) as error:
        raise InputError(
            option("scheduler", address),
            f": no Dask scheduler answers there ({error}). Give the address that `dask scheduler` prints.",
        ) from error


def _connect_on_a_thread(distributed: Any, address: str) -> Any:
    """A client that Ctrl-C catches half made holds up the exit for a minute, and then prints a traceback."""
    made: Future[Any] = Future()

    def connect() -> None:
        try:
            made.set_result(distributed.Client(address, set_as_default=False))
        except Exception as error:
            made.set_exception(error)

    def close_if_made(late: Future[Any]) -> None:
        if late.exception() is None:
            _close(late.result())

    try:
        threading.Thread(target=connect, name="dubio-connect", daemon=True).start()
        return made.result()
    except KeyboardInterrupt:
        made.add_done_callback(close_if_made)
        raise


def _close(client: Any) -> None:
    """Close it, or give up on a scheduler that does not answer."""
    try:
        client.close(timeout=_CLOSE_SECONDS)
    except OSError:
        pass
    finally:
        client.status = "closed"  # or Dask tries again as Python exits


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
            option("scheduler"),
            ": the connection to the scheduler was lost. When it is back, run the same command "
            "again; it goes on from here.",
        ) from error
    except (ImportError, RuntimeError) as error:  # Dask has no class for a task that it cannot load
        if not isinstance(error, ImportError) and "deserialization" not in str(error):
            raise
        raise InputError(
            option("scheduler"),
            f": the cluster cannot import dubio, or the module of a score of your own. {SAME_INSTALL}",
        ) from error
