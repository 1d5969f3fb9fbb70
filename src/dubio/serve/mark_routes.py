"""The routes for marks. A mark names its case and prediction, so a page of an earlier run may send it too."""

import re
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from dubio.errors import InputError, wording
from dubio.messages import as_unicode
from dubio.serve.reviews import Reviews
from dubio.sources.mark_store import GIVEN, STORE, marks_in, store_marks, stored_marks
from dubio.table.fingerprints import digest
from dubio.table.marks import LONGEST_FIELD, Mark

MOST_BYTES = 4_000_000
_SENT = TypeAdapter(list[Mark])
_TIME = re.compile(r"(\d{4}-(0[1-9]|1[0-2])-([0-2]\d|3[01])T([01]\d|2[0-3])(:[0-5]\d){2}\.\d{3}Z)?", re.ASCII)
#: A row's number and its digest.
_PLACE = re.compile(r"([0-9]{1,15})-[0-9a-f]+")


def mark_routes(reviews: Reviews) -> list[Route]:
    folder = reviews.folder

    def read(request: Request) -> JSONResponse:
        # By `folder` a browser knows where its unsent marks belong. It needs that most if the store fails.
        answer: dict[str, Any] = {"folder": digest(str(folder.resolve()))}
        try:
            answer |= _marks_after(folder, request.query_params.get("after", ""))
        except InputError as error:
            answer["problem"] = as_unicode(wording(error).command_line)
        return JSONResponse(answer)

    async def write(request: Request) -> JSONResponse:
        marks = _checked(await _body(request))
        await run_in_threadpool(store_marks, folder / STORE, marks)
        return JSONResponse({"saved": len(marks)})

    return [Route("/marks", read), Route("/marks", write, methods=["POST"])]


def _marks_after(folder: Path, place: str) -> dict[str, Any]:
    """What is new since an earlier answer's `place`. All of it, if the file is no longer that one."""
    if found := _PLACE.fullmatch(place):
        last = int(found[1])
        rows = stored_marks(folder / STORE, last)
        if last in rows and _place(last, rows[last]) == place:
            return {"marks": list(rows.values())[1:], "place": _end_of(rows), "isWhole": False, "given": []}
    rows = stored_marks(folder / STORE)
    given = [] if place else marks_in(folder / GIVEN)
    return {"marks": list(rows.values()), "place": _end_of(rows), "isWhole": True, "given": given}


def _place(number: int, mark: Mark) -> str:
    return f"{number}-{digest(mark)}"


def _end_of(rows: dict[int, Mark]) -> str:
    return _place(max(rows), rows[max(rows)]) if rows else "start"


async def _body(request: Request) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MOST_BYTES:
                raise HTTPException(413, f"Send at most {MOST_BYTES:,} bytes of marks at a time.")
    except ClientDisconnect:
        raise HTTPException(400, "The marks did not arrive whole. Send them again.") from None
    return bytes(body)


def _checked(body: bytes) -> list[Mark]:
    try:
        marks = _SENT.validate_json(body)
    except ValidationError:
        raise InputError(
            f"Send a list of marks, each with the texts {', '.join(Mark._fields)}. "
            "The mark is accepted, rejected or empty."
        ) from None
    for mark in marks:
        if not mark.case or not (mark.reviewer or mark.reviewer_id) or not _TIME.fullmatch(mark.time):
            raise InputError("A mark needs a case, a reviewer, and a time as in 2026-01-31T09:05:00.000Z.")
        if max(map(len, mark)) > LONGEST_FIELD:
            raise InputError(f"A mark has a text of over {LONGEST_FIELD:,} characters. Shorten it.")
    return marks
