"""The routes that take rows."""

import re
from typing import TYPE_CHECKING, Annotated, Any

import anyio
from fastapi import APIRouter, Depends, HTTPException, Query, Request
from pydantic import Field, create_model
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse

from covaudit.actions.audit import Audit
from covaudit.actions.loads import load_table
from covaudit.errors import InputError
from covaudit.pairs import pairs
from covaudit.settings.load_options import Interface, LoadOption, LoadOptions
from covaudit.store.tokens import ACTUALS, FORECASTS, Token
from covaudit.text.export import records

from . import schemas
from .callers import server_audit, token_with
from .queries import Flag, Parameters

if TYPE_CHECKING:
    from covaudit.ingest.loading.loader import Outcome

MOST_BYTES = 32 * 2**20
_SHOWN_REJECTIONS = 100
_NO_ROWS = re.compile(rb"\s*\[\s*\]\s*")

_OPTIONS = LoadOptions.offered(Interface.HTTP)


def _parameter(option: LoadOption) -> Any:
    if option.is_repeatable:
        return list[str], Field([], description=f"{option.help} {option.metavar}. Repeatable.")
    kind = Flag if option.is_switch else option.annotation
    return kind, Field(option.default, description=option.help)


LoadParameters = create_model(
    "LoadParameters",
    __base__=Parameters,
    **{option.name: _parameter(option) for option in _OPTIONS},
    dry_run=(Flag, Field(False, description="Write nothing, and look for likely mistakes.")),
)
LoadQuery = Annotated[LoadParameters, Query()]  # type: ignore[valid-type]


def router() -> APIRouter:
    routes = APIRouter()
    # The store has one writer. Waiting here holds no thread, so readers are never starved.
    turn = anyio.CapacityLimiter(1)

    async def receive(request: Request, token: Token, kind: str, query: Any) -> JSONResponse:
        arguments = server_audit(request), token, kind, await _body(request), query
        return JSONResponse(await anyio.to_thread.run_sync(_load, *arguments, limiter=turn))

    @routes.post("/forecasts", responses=schemas.LOAD, openapi_extra=schemas.FORECAST_ROWS)
    async def forecasts(
        request: Request, token: Annotated[Token, Depends(token_with(FORECASTS))], query: LoadQuery
    ) -> JSONResponse:
        """Load forecasts. They may carry their actuals if the token has that scope too."""
        return await receive(request, token, FORECASTS, query)

    @routes.post("/actuals", responses=schemas.LOAD, openapi_extra=schemas.ACTUAL_ROWS)
    async def actuals(
        request: Request, token: Annotated[Token, Depends(token_with(ACTUALS))], query: LoadQuery
    ) -> JSONResponse:
        """Load actuals, or revisions of them."""
        return await receive(request, token, ACTUALS, query)

    return routes


async def _body(request: Request) -> bytes:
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


def _load(audit: Audit, token: Token, kind: str, body: bytes, query: Any) -> list[Any]:
    from covaudit.ingest.sources import bytes_source

    def keep_to_scope(_: object, __: object, outcome: "Outcome") -> None:
        """Raising here rolls the load back."""
        if (outcome.tracks or outcome.forecasts) and kind == ACTUALS:
            raise InputError("These rows hold forecasts. Send them to /api/v1/forecasts.")
        if outcome.actuals:
            token.require(ACTUALS)

    given = query.model_dump(exclude={"dry_run"})
    mappings = {o.name: pairs(given[o.name], o.name) for o in _OPTIONS if o.is_mapping}
    options = LoadOptions.parse(**given | mappings)
    name = f"POST {kind}"
    if _NO_ROWS.fullmatch(body):  # a client with nothing new, unlike a file that came out empty
        counts = dict.fromkeys(("loaded", "duplicate", "rejected", "skipped"), 0)
        return [{"source": name, **counts, "load": None, "findings": None, "rejections": []}]
    source = bytes_source(body, name, options)
    (outcome,) = audit.acting_as(token.actor).load(
        [source], options, dry_run=query.dry_run, after=keep_to_scope
    )
    rejected = outcome.rejected.take(slice(_SHOWN_REJECTIONS))
    reasons = zip(rejected.optional("line").tolist(), rejected.optional("reason"), strict=True)
    rejections = [{"line": line, "reason": reason} for line, reason in reasons]
    table = load_table([outcome], dry_run=query.dry_run)
    return [row | {"rejections": rejections} for row in records(table)]
