"""The pictures of the page's two sheets, the worst objects and the suspects, drawn when one is opened."""

from dataclasses import replace

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from dubio.errors import InputError
from dubio.report.review import Gallery
from dubio.run.resources import usable_cores
from dubio.serve.requests import edition_of
from dubio.serve.reviews import Edition
from dubio.workflows.classifier_photos import suspect_photos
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
    if not edition.said.suspects:
        raise InputError("This review found no suspect reference cases.")
    gallery = _classified_suspects(edition) if edition.is_of_a_classifier else _segmented_suspects(edition)
    return JSONResponse({"pictures": list(gallery.pictures.items()), "whyAbsent": gallery.why_absent})


def _segmented_suspects(edition: Edition) -> Gallery:
    review = edition.reopened()
    files = {case.name: case for case in review.reference_cases()}
    suspects = picture_suspects(
        edition.said.suspects, files, review.options, most=MOST_SUSPECTS, threads=usable_cores()
    )
    if suspects and files:
        return suspects.gallery
    return Gallery({}, "The reference is a score table, or its files have moved.")


def _classified_suspects(edition: Edition) -> Gallery:
    review = edition.classifier()
    gallery = suspect_photos(edition.said.suspects, review.images.reference, MOST_SUSPECTS, usable_cores())
    return replace(gallery, why_absent=review.why_no_reference or gallery.why_absent)
