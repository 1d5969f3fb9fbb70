"""The pictures of the page's two sheets, the worst objects and the suspects, drawn when one is opened."""

from starlette.routing import Route


def sheet_routes() -> list[Route]:
    return []
