"""Starts dubio's server on a review folder, on loopback, and asks it as its page would."""

import http.client
import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from dubio.serve.listening import listening


def data_in(page):
    return json.loads(page.split('<script id="data" type="application/json">')[1].split("</script>")[0])


class Answer(NamedTuple):
    status: int
    content: bytes
    headers: http.client.HTTPMessage

    @property
    def text(self):
        return self.content.decode()

    def json(self):
        return json.loads(self.content)


@dataclass
class Client:
    address: str
    edition: str = ""
    profiles: list = field(default_factory=list)

    @property
    def token(self):
        return parse_qs(urlsplit(self.address).query)["token"][0]

    def load(self):
        """The page's data. Later requests are about that edition."""
        data = data_in(self.ask("/").text)
        self.edition = data["served"]
        return data

    def ask(self, path, sent=None, *, headers=None):
        """GET, or POST of `sent` as JSON. A header of None is left out."""
        headers = {"Authorization": f"Bearer {self.token}", "Dubio-Edition": self.edition} | (headers or {})
        headers = {name: value for name, value in headers.items() if value is not None}
        connection = http.client.HTTPConnection(urlsplit(self.address).netloc, timeout=120)
        try:
            method, body = ("GET", None) if sent is None else ("POST", json.dumps(sent))
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Answer(response.status, response.read(), response.headers)
        finally:
            connection.close()


@contextmanager
def serving(folder):
    """A client of a server in a thread of this process."""
    with listening(folder, "127.0.0.1", 0) as started:
        thread = threading.Thread(target=started.run, daemon=True)
        thread.start()
        client = Client(started.address)
        try:
            client.load()
            yield client
        finally:
            # A connection that a page opens while the server stops would never be closed.
            for profile in client.profiles:
                profile.close()
            started.server.should_exit = True
            thread.join()


@contextmanager
def command(folder, *options):
    """A client of `dubio serve` in a process of its own, and that process."""
    line = [sys.executable, "-c", "from dubio.cli import main; main()", "serve", str(folder), *options]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            client = Client(process.stdout.readline().split()[1])
            client.load()
            yield client, process
        finally:
            process.kill()
