"""Opens the port, and runs the server on it."""

import errno
import ipaddress
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from dubio.errors import InputError, warn
from dubio.messages import option
from dubio.serve.app import app_for
from dubio.serve.guard import Guard
from dubio.serve.reviews import Reviews

#: A browser remembers the reviewer's name for each port.
USUAL_PORT = 8372


@dataclass(frozen=True)
class Listening:
    #: With the token.
    address: str
    server: uvicorn.Server
    port: socket.socket

    def run(self) -> None:
        """Answer until Ctrl-C, or until `server.should_exit` is set."""
        self.server.run([self.port])


@contextmanager
def listening(folder: Path, host: str, port: int | None) -> Iterator[Listening]:
    """Requests wait from here on, so the address works as soon as it is known."""
    app = app_for(Reviews(folder.expanduser().absolute()))
    with _opened(host, port) as opened:
        bound, number = opened.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        names = ["localhost", host]
        if not address.is_loopback:
            names += [socket.gethostname(), socket.getfqdn()]
            warn(
                "Other machines can reach this server, and nothing is encrypted. Whoever has the address "
                "sees the images and can mark them. Outside a network that you trust, use an SSH tunnel."
            )
        shown = socket.gethostname() if address.is_unspecified else f"[{host}]" if ":" in host else host
        token = secrets.token_urlsafe(24)
        guarded = Guard(app, token=token, names=names, is_local=address.is_loopback)
        config = uvicorn.Config(
            guarded, lifespan="off", ws="none", log_config=None, access_log=False, timeout_graceful_shutdown=2
        )
        yield Listening(f"http://{shown}:{number}/?token={token}", uvicorn.Server(config), opened)


def _opened(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except (OSError, TypeError) as error:  # the latter for what can be no name
        code = getattr(error, "errno", None)
        if code == errno.EADDRINUSE and port is None:
            return _opened(host, 0)
        if code in (errno.EADDRINUSE, errno.EACCES):
            why = "is in use" if code == errno.EADDRINUSE else "needs an administrator"
            raise InputError(option("port", port), f": {why}. Choose another, or leave it out.") from None
        raise InputError(
            option("host", host), ": is no address of this machine. Give one, or 0.0.0.0 for all of them."
        ) from None
