"""What the routes share: the edition and case that a request is about, and how a refusal reaches the page."""

import re

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse

from dubio.errors import InputError, wording
from dubio.messages import as_unicode
from dubio.serve.reviews import Edition


def edition_of(request: Request) -> Edition:
    """Refuses a page of an earlier run, whose rows are other cases now."""
    edition: Edition = request.app.state.reviews.current()
    if request.headers.get("dubio-edition") != edition.version:
        raise HTTPException(409, "The review has been run again. Reload this page.")
    return edition


def case_of(request: Request) -> tuple[Edition, int]:
    """The edition, and the row in it that the path names."""
    edition, row = edition_of(request), request.path_params["row"]
    if not re.fullmatch("[0-9]{1,9}", row) or int(row) >= len(edition.table):
        raise InputError(f"The review has no such row. Its {len(edition.table):,} cases count from 0.")
    return edition, int(row)


def refusal(_: Request, error: Exception) -> PlainTextResponse:
    return PlainTextResponse(as_unicode(wording(error).command_line), 422)
