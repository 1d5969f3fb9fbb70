"""What the routes share: the edition that a request is about, and how a refusal reaches the page."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse

from dubio.errors import wording
from dubio.messages import as_unicode
from dubio.serve.reviews import Edition


def edition_of(request: Request) -> Edition:
    """Refuses a page of an earlier run, whose rows are other cases now."""
    edition: Edition = request.app.state.reviews.current()
    if request.headers.get("dubio-edition") != edition.version:
        raise HTTPException(409, "The review has been run again. Reload this page.")
    return edition


def refusal(_: Request, error: Exception) -> PlainTextResponse:
    return PlainTextResponse(as_unicode(wording(error).command_line), 422)
