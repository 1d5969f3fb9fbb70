"""The server's routes. None takes a path or a file's name from the request."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route

from dubio.errors import InputError
from dubio.serve.case_routes import case_routes
from dubio.serve.image_routes import image_routes
from dubio.serve.mark_routes import mark_routes
from dubio.serve.page import page_of
from dubio.serve.requests import refusal
from dubio.serve.reviews import Reviews
from dubio.serve.sheet_routes import sheet_routes


def app_for(reviews: Reviews) -> Starlette:
    def page(_: Request) -> HTMLResponse:
        return HTMLResponse(page_of(reviews.current()).encode(errors="replace"))

    routes = [
        Route("/", page),
        *case_routes(reviews),
        *image_routes(),
        *mark_routes(reviews),
        *sheet_routes(),
    ]
    app = Starlette(routes=routes, exception_handlers={InputError: refusal})
    app.state.reviews = reviews
    return app
