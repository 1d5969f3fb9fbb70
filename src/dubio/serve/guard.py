"""Lets a request through only if it has the token, and comes by this server's name from its own page."""

import ipaddress
import secrets
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

#: No cache keeps a patient's pictures, no other page embeds them, and no referrer gives the token away.
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_USE_PRINTED = "Open the whole address that dubio serve printed."


class Guard:
    """The page sends the token in a header. A cookie would also go to every other server of this host."""

    def __init__(self, app: ASGIApp, *, token: str, names: Collection[str], is_local: bool) -> None:
        self._app, self._token, self._is_local = app, token.encode(), is_local
        self._names = {name.lower() for name in names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        respond = self._refusal(Request(scope)) or self._app
        await respond(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> PlainTextResponse | None:
        host = request.headers.get("host", "")
        if not self._is_own(host):
            return PlainTextResponse(f"This server does not go by that name. {_USE_PRINTED}", 403)
        if request.headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return PlainTextResponse("This server answers only its own page.", 403)
        given = request.query_params.get("token") or request.headers.get("authorization", "")
        if not secrets.compare_digest(given.removeprefix("Bearer ").encode(), self._token):
            return PlainTextResponse(
                f"The token is missing, or is that of an earlier start. {_USE_PRINTED}", 403
            )
        return None

    def _is_own(self, host: str) -> bool:
        """A site can point its own name at this machine, but not an address. Tunnels change the port."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or ipaddress.ip_address(name).is_loopback or not self._is_local
        except ValueError:
            return False
