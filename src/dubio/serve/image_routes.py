"""The route for the images of a classifier's case, which a request names by its row."""

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from dubio.report.classifier import nearest_of
from dubio.run.resources import usable_cores
from dubio.serve.requests import case_of
from dubio.workflows.classifier_photos import drawn

#: The longest side of a case's image, and of a reference case's.
_CASE_SIDE, _REFERENCE_SIDE = 1024, 320


def image_routes() -> list[Route]:
    return [Route("/images/{row}", _images)]


def _images(request: Request) -> JSONResponse:
    edition, row = case_of(request)
    review, name = edition.classifier(), edition.table["case"].iloc[row]
    images, threads = review.images, usable_cores()
    (nearest,) = nearest_of(edition.table.iloc[[row]])
    picture = drawn([name], images.cases, _CASE_SIDE, threads)[name] if name in images.cases else None
    references = drawn(nearest, images.reference, _REFERENCE_SIDE, threads)
    return JSONResponse(
        {"picture": picture, "references": list(references.items()), "whyAbsent": review.why_no_image}
    )
