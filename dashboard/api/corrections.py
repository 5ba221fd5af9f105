"""The routes for a service that serves forecasts: corrections, and their application."""

import json
from typing import Annotated, Any, Literal

import anyio
from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import create_model

from covaudit.errors import InputError
from covaudit.settings.load_options import Interface
from covaudit.text.export import json_pieces, to_csv

from . import loading, schemas
from .callers import Reader
from .reading import PagedTable, page_response, tagged_response
from .schemas import RevisionQuery, TableQuery, TrackQuery

router = APIRouter(prefix="/corrections")


class TryOut(RevisionQuery):
    id: int | None = None
    """Apply this correction as if it were approved."""


class AnswerFormat(TryOut):
    format: Literal["json", "csv"] = "json"


class PendingQuery(TryOut, TableQuery):
    pass


class TimelineQuery(TableQuery):
    id: int | None = None
    """Only this correction's steps."""


class ServedRow(schemas.TrackBody):
    target_time: str
    served_lower: float | None = None
    served_upper: float | None = None
    correction: str | None


class TimelineRow(schemas.Body):
    id: int
    at: str
    step: str
    actor: str
    note: str | None


ApplyParameters = create_model(
    "ApplyParameters", __base__=AnswerFormat, **loading.load_parameters(Interface.APPLY)
)
ApplyQuery = Annotated[ApplyParameters, Query()]  # type: ignore[valid-type]


@router.post(
    "/apply",
    responses={200: {"model": list[ServedRow], "content": {"text/csv": {}}}},
    openapi_extra=loading.rows_body(level=0.9, lower=7900, upper=8900, point=8400),
)
async def apply_corrections(request: Request, audit: Reader, query: ApplyQuery) -> Response:
    """New forecasts with the bounds to serve, in their own order. Nothing is stored."""
    body = await loading.read_body(request)

    def answer(query: Any) -> Response:
        is_csv, text = query.format == "csv", ""
        if not loading.NO_ROWS.fullmatch(body):
            chosen = {"correction": query.id, "revision": query.revision}
            table = audit.apply_corrections(body, **chosen, **loading.declared(query))
            text = to_csv(table) if is_csv else "".join(json_pieces(table))
        if is_csv:
            return Response(text, media_type="text/csv")
        return Response(text or "[]", media_type="application/json")

    return await anyio.to_thread.run_sync(answer, query, limiter=request.app.state.few_appliers)


@router.get("/pending", responses=schemas.table_response(ServedRow))
def pending_bounds(
    request: Request, audit: Reader, query: Annotated[PendingQuery, Query()]
) -> Response:
    """The bounds that the logged forecasts past the newest actual would be served with."""
    where = query.keywords()["where"]
    table = audit.pending_bounds(where=where, correction=query.id, revision=query.revision)
    return page_response(request, PagedTable([table]), query)


@router.get("/timeline", responses=schemas.table_response(TimelineRow))
def correction_timeline(
    request: Request, audit: Reader, query: Annotated[TimelineQuery, Query()]
) -> Response:
    """Who proposed, approved and ended corrections, when, and with what note."""
    table = audit.correction_timeline(query.id, where=query.keywords()["where"])
    return page_response(request, PagedTable([table]), query)


@router.get("/current", response_model=list[schemas.CorrectionWithRule])
def current_corrections(
    request: Request, audit: Reader, query: Annotated[TrackQuery, Query()]
) -> Response:
    """For polling: each approved correction with its newest rule. Never paged."""
    return _document(request, audit.current_corrections(**query.keywords()))


@router.get("/{number}", response_model=schemas.CorrectionWithRule)
def correction(
    request: Request, audit: Reader, number: int, query: Annotated[RevisionQuery, Query()]
) -> Response:
    """One correction with its rule."""
    try:
        return _document(request, audit.correction(number, revision=query.revision))
    except InputError as error:
        raise HTTPException(404, str(error)) from None


def _document(request: Request, content: object) -> Response:
    body = json.dumps(content, allow_nan=False).encode()
    return tagged_response(request, body, "application/json", {})
