"""The routes for a case's pictures. A request names the case by its row, and what it holds by its stamp."""

import re
import threading
from contextlib import suppress
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from dubio.cases.held import HeldCase
from dubio.errors import InputError
from dubio.report.focus import Structure
from dubio.serve.requests import case_of
from dubio.serve.reviews import Reviews
from dubio.serve.viewer.description import in_words, structure_in
from dubio.serve.viewer.finding import FoundCase, find_case
from dubio.serve.viewer.loading import Load
from dubio.serve.viewer.object_lists import object_row, page_of_objects
from dubio.serve.viewer.places import place_of_case, place_of_object
from dubio.serve.viewer.shelf import Shelf
from dubio.serve.viewer.windows import window_of


def case_routes(reviews: Reviews) -> list[Route]:
    shelf = Shelf()
    threading.Thread(target=_search_ahead, args=[reviews], name="dubio", daemon=True).start()

    async def opened(request: Request) -> Response:
        load = await shelf.when(lambda load: load.shown, await run_in_threadpool(_found, request), request)
        assert load.shown is not None
        return JSONResponse(load.shown[1] | (load.checked or {}))

    async def checked(request: Request) -> Response:
        load = await shelf.when(lambda load: load.checked, await run_in_threadpool(_found, request), request)
        return JSONResponse(load.checked)

    async def held(request: Request) -> tuple[Load, HeldCase]:
        """What the page was told of. If that has made room for other cases, it is read again."""
        edition, position = await run_in_threadpool(case_of, request)
        stamp = request.query_params.get("stamp", "")
        load = shelf.held(stamp)
        if load is None or load.found.edition is not edition or load.found.row.name != position:
            found = await run_in_threadpool(_found, request)
            if found.stamp != stamp:
                raise InputError("The case's files have changed since it was opened.")
            load = await shelf.when(lambda load: load.shown, found, request)
        assert load.shown is not None
        return load, load.shown[0]

    async def window(request: Request) -> Response:
        _, case = await held(request)
        box, channels = (request.query_params.get(name, "") for name in ("box", "channels"))
        content = await run_in_threadpool(window_of, case, box, channels)
        return Response(content, media_type="application/octet-stream")

    async def place(request: Request) -> Response:
        return JSONResponse(await run_in_threadpool(_place, *await held(request), request))

    def objects(request: Request) -> Response:
        start, rank = _number(request, "start") or 0, _number(request, "rank")
        return JSONResponse(page_of_objects(*case_of(request), start, rank))

    ends = {"": opened, "/check": checked, "/window": window, "/place": place, "/objects": objects}
    return [Route(f"/cases/{{row}}{end}", answer) for end, answer in ends.items()]


def _search_ahead(reviews: Reviews) -> None:
    """Finds the cases' files while the browser starts."""
    with suppress(Exception):  # the first request searches again, and says what is wrong
        edition = reviews.current()
        if edition.is_of_a_classifier:
            edition.classifier()
        else:
            edition.reopened()


def _found(request: Request) -> FoundCase:
    return find_case(*case_of(request), afresh="afresh" in request.query_params)


def _number(request: Request, name: str) -> int | None:
    text = request.query_params.get(name)
    if text is not None and not re.fullmatch("-?[0-9]{1,12}", text):
        raise InputError(f"The request's {name} must be a whole number.")
    return None if text is None else int(text)


def _place(load: Load, case: HeldCase, request: Request) -> dict[str, Any]:
    """That of the `object` of a rank, of the class with a `label`, or else of the whole case."""
    if (rank := _number(request, "object")) is not None:
        row = object_row(*case_of(request), rank)
        if (place := place_of_object(case, row)) is None:
            raise InputError(f"The mask has no object where that of rank {rank} should be.")
        return in_words(case, place) | {"label": case.meaning.label_of(int(row["label"]))}
    if (label := _number(request, "label")) is not None:
        return structure_in(case, _structure(load, case, label))
    return in_words(case, place_of_case(case))


def _structure(load: Load, case: HeldCase, label: int) -> Structure:
    """Its row of the structure table, which a class that only the truth has may lack."""
    for structure in load.structures:
        if case.meaning.label_of(structure.label) == label:
            return structure
    if not any(label in labels for labels in case.present.values()):
        raise InputError(f"This case has no class {label}.")
    name = case.meaning.class_names.get(label, f"class {label}")
    is_predicted = label in case.present.get("labels", ())
    return Structure(name=name, label=label, flagged=False, fault="", size=int(is_predicted), centre=None)
