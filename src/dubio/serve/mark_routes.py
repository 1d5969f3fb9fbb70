"""The routes for marks."""

from starlette.routing import Route

from dubio.serve.reviews import Reviews


def mark_routes(reviews: Reviews) -> list[Route]:
    return []
