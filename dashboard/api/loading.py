"""The routes that take rows."""

import re
from functools import partial
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Depends, HTTPException, Query, Request
from pydantic import BaseModel, Field, create_model
from starlette.requests import ClientDisconnect

from covaudit.actions.audit import Audit
from covaudit.actions.loads import LoadResult, load_table
from covaudit.errors import ForbiddenError, InputError
from covaudit.pairs import pairs
from covaudit.settings.load_options import Interface, LoadOption, LoadOptions
from covaudit.text.export import records
from covaudit.tokens import ACTUALS, FORECASTS, Token

from .callers import server_audit, token_with
from .schemas import Flag, Parameters

router = APIRouter()

MOST_BYTES = 32 * 2**20
_SHOWN_REJECTIONS = 100
NO_ROWS = re.compile(rb"\s*\[\s*\]\s*")


def _parameter(option: LoadOption) -> Any:
    if option.is_repeatable:
        return list[str], Field([], description=f"{option.help} {option.metavar}. Repeatable.")
    kind = Flag if option.is_switch else option.annotation
    return kind, Field(option.default, description=option.help)


def load_parameters(*interfaces: Interface) -> dict[str, Any]:
    """The fields of a query for the load options that HTTP and these interfaces all take."""
    offered = LoadOptions.offered(Interface.HTTP)
    return {o.name: _parameter(o) for o in offered if {*interfaces}.isdisjoint(o.not_for)}


def declared(query: BaseModel) -> dict[str, Any]:
    """A query's load options, as keywords for `LoadOptions.parse`."""
    given = query.model_dump()
    return {
        o.name: pairs(given[o.name], o.name) if o.is_mapping else given[o.name]
        for o in LoadOptions.offered(Interface.HTTP)
        if o.name in given
    }


def rows_body(**example: float) -> dict[str, Any]:
    """For the OpenAPI description, which cannot tell the body from a route that reads raw bytes."""
    row = {"series": "north", "target_time": "2024-01-31T17:00:00+01:00", **example}
    rows = {"type": "array", "items": {"type": "object", "examples": [row]}}
    files = ("text/csv", "application/x-ndjson", "application/vnd.apache.parquet")
    content = {"application/json": {"schema": rows}, **{media_type: {} for media_type in files}}
    return {"requestBody": {"required": True, "content": content}}


LoadParameters = create_model(
    "LoadParameters",
    __base__=Parameters,
    **load_parameters(),
    dry_run=(Flag, Field(False, description="Write nothing, and look for likely mistakes.")),
)
LoadQuery = Annotated[LoadParameters, Query()]  # type: ignore[valid-type]


class RejectedLine(BaseModel):
    line: int
    reason: str


class LoadAnswer(BaseModel):
    """A row of what `ingest` prints, with the first rejected rows."""

    source: str
    loaded: int = 0
    duplicate: int = 0
    revised: int = 0
    rejected: int = 0
    skipped: int = 0
    load: int | None = None
    findings: str | None = None
    rejections: list[RejectedLine] = []


def _add_route(kind: str, description: str, **example: float) -> None:
    """Take rows at /`kind`, from a token with that scope."""

    @router.post(f"/{kind}", name=kind, description=description, openapi_extra=rows_body(**example))
    async def receive(
        request: Request,
        token: Annotated[Token, Depends(partial(token_with, kind))],
        query: LoadQuery,
    ) -> list[LoadAnswer]:
        load = partial(_load, server_audit(request), token, kind, await read_body(request), query)
        return [await anyio.to_thread.run_sync(load, limiter=request.app.state.one_writer)]


_FORECASTS_HELP = "Load forecasts. They may carry their actuals if the token has that scope too."
_add_route(FORECASTS, _FORECASTS_HELP, level=0.9, lower=7900, upper=8900)
_add_route(ACTUALS, "Load actuals, or revisions of them.", actual=8400)


async def read_body(request: Request) -> bytes:
    def check(size: int) -> None:
        if size > MOST_BYTES:
            raise HTTPException(
                413,
                f"The body is over {MOST_BYTES // 2**20} MiB. "
                "Send it in parts, or load the file with `covaudit ingest`.",
            )

    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "Send the rows as the body itself: `curl --data-binary @FILE`.")
    check(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for piece in request.stream():
            body += piece
            check(len(body))
    except ClientDisconnect:
        raise InputError("The body was cut short. Nothing was loaded.") from None
    return bytes(body)


def _load(audit: Audit, token: Token, kind: str, body: bytes, query: Any) -> LoadAnswer:
    def keep_to_scope(result: LoadResult) -> None:
        if (result.tracks or result.forecasts) and kind == ACTUALS:
            raise InputError("These rows hold forecasts. Send them to /api/v1/forecasts.")
        if result.actuals:
            token.require(ACTUALS)

    audit, name = audit.acting_as(token.actor), f"POST {kind}"
    try:
        options = LoadOptions.parse(**declared(query))
        if NO_ROWS.fullmatch(body):  # a client with nothing new, unlike a file that came out empty
            return LoadAnswer(source=name)
        result = audit.load_upload(body, name, options, dry_run=query.dry_run, check=keep_to_scope)
    except (InputError, ForbiddenError) as refusal:
        if not query.dry_run:  # a service seldom reads its answers
            audit.note_post(name, refusal)
        raise
    if not query.dry_run:
        audit.note_post(name, result)
    (counts,) = records(load_table([result], dry_run=query.dry_run))
    rejections = records(result.rejected.head(_SHOWN_REJECTIONS))
    return LoadAnswer.model_validate(counts | {"rejections": rejections})
