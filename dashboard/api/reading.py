"""The routes that return what the commands print."""

import json
from collections.abc import Callable
from typing import Annotated

import pandas as pd
from fastapi import APIRouter, HTTPException, Query, Request, Response

from covaudit.errors import InputError

from . import queries, schemas
from .callers import Reader
from .memory import Memory
from .paging import Answer, page, tagged

router = APIRouter()


def _remembered(
    memory: Memory, query: queries.Paged, action: Callable[..., pd.DataFrame]
) -> Answer:
    options = query.options()
    return memory.recall(
        repr((action.__name__, options)),
        lambda: Answer(action(**options)),
        lambda answer: answer.table.size,
    )


@router.get("/status", responses=schemas.STATUS)
def status(request: Request, audit: Reader, query: Annotated[queries.Status, Query()]) -> Response:
    """Each track as the last check found it, worst first."""
    kept = request.app.state
    answer = _remembered(kept.figures if query.day else kept.states, query, audit.status)
    if query == queries.Status():
        kept.errand.job = lambda: _remembered(kept.states, query, audit.status).whole
    return page(request, answer, query)


@router.get("/coverage", responses=schemas.COVERAGE)
def coverage(
    request: Request, audit: Reader, query: Annotated[queries.Coverage, Query()]
) -> Response:
    """Coverage and width by any keys."""
    return page(request, _remembered(request.app.state.figures, query, audit.coverage), query)


@router.get("/rolling", responses=schemas.ROLLING)
def rolling(
    request: Request, audit: Reader, query: Annotated[queries.Rolling, Query()]
) -> Response:
    """Each track's figures over a trailing window, day by day."""
    return page(request, _remembered(request.app.state.figures, query, audit.rolling), query)


@router.get("/compare", responses=schemas.COMPARE)
def compare(
    request: Request, audit: Reader, query: Annotated[queries.Compare, Query()]
) -> Response:
    """Models side by side, by the weighted interval score."""
    return page(request, _remembered(request.app.state.figures, query, audit.compare), query)


# Silences and corrections run out with the clock, so what follows is never remembered.


@router.get("/alerts", responses=schemas.ALERTS)
def alerts(request: Request, audit: Reader, query: Annotated[queries.Alerts, Query()]) -> Response:
    """The open alerts."""
    return page(request, Answer(audit.alerts(**query.options())), query)


@router.get("/corrections", responses=schemas.CORRECTIONS)
def corrections(
    request: Request, audit: Reader, query: Annotated[queries.Corrections, Query()]
) -> Response:
    """Every correction, with the figures of its replay."""
    return page(request, Answer(audit.corrections(**query.options())), query)


@router.get("/corrections/current", responses=schemas.CURRENT)
def current_corrections(
    request: Request, audit: Reader, query: Annotated[queries.Selecting, Query()]
) -> Response:
    """For polling: each approved correction with its newest rule. Never paged."""
    return _document(request, audit.current_corrections(**query.options()))


@router.get("/corrections/{number}", responses=schemas.CORRECTION)
def correction(
    request: Request, audit: Reader, number: int, query: Annotated[queries.Revision, Query()]
) -> Response:
    """One correction with its rule."""
    try:
        return _document(request, audit.correction(number, revision=query.revision))
    except InputError as error:
        raise HTTPException(404, str(error)) from None


def _document(request: Request, content: object) -> Response:
    return tagged(request, json.dumps(content, allow_nan=False).encode(), "application/json", {})
