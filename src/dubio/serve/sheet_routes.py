"""The pictures of the page's two sheets, the worst objects and the suspects, drawn when one is opened."""

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from dubio.errors import InputError
from dubio.run.resources import usable_cores
from dubio.serve.requests import edition_of
from dubio.workflows.gallery import MOST_OBJECTS, MOST_SUSPECTS, picture_objects, picture_suspects


def sheet_routes() -> list[Route]:
    return [Route("/sheets/objects", _objects), Route("/sheets/suspects", _suspects)]


def _objects(request: Request) -> JSONResponse:
    edition = edition_of(request)
    if edition.objects is None:
        raise InputError("This review judged no objects.")
    review = edition.reopened()
    sheet = picture_objects(
        edition.objects,
        review.cases,
        review.options,
        most=MOST_OBJECTS,
        threads=usable_cores(),
        opened=lambda case: review.resolved(case.name),
    )
    frames = {tile["rank"]: tile["frame"] for tile in sheet.tiles if tile.get("frame")}
    return JSONResponse({"frames": frames, "whyAbsent": sheet.why_absent})


def _suspects(request: Request) -> JSONResponse:
    edition = edition_of(request)
    review = edition.reopened()
    files = {case.name: case for case in review.reference_cases()}
    suspects = picture_suspects(
        edition.said.suspects, files, review.options, most=MOST_SUSPECTS, threads=usable_cores()
    )
    if suspects is None:
        raise InputError("This review found no suspect reference cases.")
    gallery = suspects.gallery
    why = gallery.why_absent if files else "The reference is a score table, or its files have moved."
    return JSONResponse({"pictures": list(gallery.pictures.items()), "whyAbsent": why})
