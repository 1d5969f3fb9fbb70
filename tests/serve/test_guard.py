"""Who the server answers, and what it never gives."""

import re
import socket
from urllib.parse import urlsplit

import pytest
from starlette.requests import Request

from dubio.serve.app import app_for
from dubio.serve.guard import Guard
from dubio.serve.reviews import Reviews
from tests.serve.servers import serving


@pytest.fixture(scope="module")
def client(demo):
    with serving(demo) as started:
        yield started


def test_every_route_needs_the_token(client, demo):
    paths = [re.sub(r"{.*?}", "0", route.path) for route in app_for(Reviews(demo)).routes]
    assert "/sheets/objects" in paths
    for path in [*paths, "/unknown"]:
        for token in (None, "Bearer ", "Bearer wrong", f"Bearer {client.token[:-1]}", "Bearer é"):
            for sent in (None, {}):
                answer = client.ask(path, sent, headers={"Authorization": token})
                assert (answer.status, answer.text[:20]) == (403, "The token is missing")


@pytest.mark.parametrize(("token", "status"), [("{}", 200), ("", 403), ("{}x", 403), ("%FF%00", 403)])
def test_the_address_holds_the_token(client, token, status):
    answer = client.ask(f"/?token={token.format(client.token)}", headers={"Authorization": None})
    assert answer.status == status


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost:9000", "LOCALHOST", "127.0.0.1:1", "[::1]:9000")),
        *((host, 403) for host in ("other.example", "localhost.example", "127.0.0.1.example", "192.0.2.1")),
        *((host, 403) for host in ("", "[", "localhost@other.example")),
    ],
)
def test_only_the_names_of_this_machine_are_answered(client, host, status):
    assert client.ask("/", headers={"Host": host}).status == status


@pytest.mark.parametrize(
    ("host", "passes"), [("192.0.2.1:80", True), ("lab", True), ("other.example", False)]
)
def test_a_server_for_other_machines_answers_to_addresses_and_its_own_name(host, passes):
    request = Request({"type": "http", "query_string": b"token=t", "headers": [(b"host", host.encode())]})
    assert (Guard(None, token="t", names=["Lab"], is_local=False)._refusal(request) is None) == passes


def test_only_its_own_page_is_answered(client):
    own = f"http://{urlsplit(client.address).netloc}"
    statuses = {own: 200, "http://127.0.0.1:1": 403, "http://other.example": 403, "null": 403}
    assert {origin: client.ask("/", headers={"Origin": origin}).status for origin in statuses} == statuses


@pytest.mark.parametrize(
    "path",
    ["/review.csv", "/report.html", "/../printed.txt", "/%2e%2e/printed.txt", "/sheets/../summary.json"],
)
def test_no_path_leads_to_a_file(client, path):
    assert client.ask(path).status == 404


def test_nothing_is_cached_or_shared_with_other_pages(client):
    headers = client.ask("/").headers
    assert (headers["Cache-Control"], headers["Content-Security-Policy"]) == (
        "no-store",
        "frame-ancestors 'none'",
    )
    assert "Access-Control-Allow-Origin" not in headers
    assert "Set-Cookie" not in headers


def test_a_taken_port_is_refused(demo, cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = cli("serve", demo, "--port", port)
    assert (done.code, done.err) == (
        2,
        f"Error: --port {port}: is in use. Choose another, or leave it out.\n",
    )
