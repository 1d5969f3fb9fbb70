"""The routes for cases."""

from starlette.routing import Route

from dubio.serve.reviews import Reviews


def case_routes(reviews: Reviews) -> list[Route]:
    return []
