"""The routes that return what the commands print."""

import json
from typing import Annotated, Any

import pandas as pd
from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel

from covaudit.actions.audit import Audit
from covaudit.errors import InputError

from . import schemas
from .callers import Reader
from .paging import PagedTable, page_response, tagged_response
from .queries import RevisionQuery, TableQuery, TrackQuery, table_query

router = APIRouter()


def _add_table(name: str, row: type[BaseModel], description: str, *, cached: bool = True) -> None:
    """Serve the table of the action of that name at /`name`."""
    # A table that can be very long is asked for in pieces, since joining them would double it.
    action = f"{name}_pieces" if hasattr(Audit, f"{name}_pieces") else name

    def answer(request: Request, audit: Reader, query: Any) -> Response:
        keywords = query.keywords()

        def compute() -> PagedTable:
            table = getattr(audit, action)(**keywords)
            return PagedTable([table] if isinstance(table, pd.DataFrame) else list(table))

        caches = request.app.state
        cache = caches.states if name == "status" and not query.day else caches.figures
        table = cache.get(repr((name, keywords)), compute) if cached else compute()
        return page_response(request, table, query)

    model: type[TableQuery] = table_query(getattr(Audit, name))
    answer.__annotations__["query"] = Annotated[model, Query()]
    responses = schemas.table_response(row)
    router.get(f"/{name}", name=name, description=description, responses=responses)(answer)


_add_table("status", schemas.StatusRow, "Each track as the last check found it, worst first.")
_add_table("coverage", schemas.CoverageRow, "Coverage and width by any keys.")
_add_table(
    "rolling", schemas.RollingRow, "Each track's figures over a trailing window, day by day."
)
_add_table("compare", schemas.CompareRow, "Models side by side, by the weighted interval score.")
# Silences and corrections run out with the clock, so these are never cached.
_add_table("alerts", schemas.AlertRow, "The open alerts.", cached=False)
_add_table(
    "corrections",
    schemas.CorrectionRow,
    "Every correction, with the figures of its replay.",
    cached=False,
)


@router.get("/corrections/current", response_model=list[schemas.CorrectionWithRule])
def current_corrections(
    request: Request, audit: Reader, query: Annotated[TrackQuery, Query()]
) -> Response:
    """For polling: each approved correction with its newest rule. Never paged."""
    return _document(request, audit.current_corrections(**query.keywords()))


@router.get("/corrections/{number}", response_model=schemas.CorrectionWithRule)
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
