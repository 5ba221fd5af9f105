"""The routes that return what the commands print."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated

import pandas as pd
from fastapi import APIRouter, HTTPException, Query, Request, Response

from covaudit.errors import InputError
from covaudit.legacy.keys import Selection

from . import queries, schemas
from .callers import Reader
from .memory import Memory
from .paging import Answer, page, tagged

router = APIRouter()


def _remembered(
    memory: Memory, query: queries.Paged, pieces: Callable[[], Iterable[pd.DataFrame]]
) -> Answer:
    return memory.recall(
        repr((type(query).__name__, query.options())),
        lambda: Answer(list(pieces())),
        lambda answer: sum(piece.size for piece in answer.pieces),
    )


def _selection(query: queries.Dated) -> Selection:
    return Selection.parse(query.options()["where"], query.since, query.until)


@router.get("/status", responses=schemas.STATUS)
def status(request: Request, audit: Reader, query: Annotated[queries.Status, Query()]) -> Response:
    """Each track as the last check found it, worst first."""
    kept = request.app.state

    def answer() -> Answer:
        memory = kept.figures if query.day else kept.states
        return _remembered(memory, query, lambda: [audit.status(**query.options())])

    found = answer()
    if query == queries.Status():
        kept.errand.job = lambda: answer().whole
    return page(request, found, query)


@router.get("/coverage", responses=schemas.COVERAGE)
def coverage(
    request: Request, audit: Reader, query: Annotated[queries.Coverage, Query()]
) -> Response:
    """Coverage and width by any keys."""
    viewpoint = query.model_dump(include={"as_of", "raw", "ignore_exclusions"})
    pieces = partial(audit.coverage_pieces, query.by or None, _selection(query), **viewpoint)
    return page(request, _remembered(request.app.state.figures, query, pieces), query)


@router.get("/rolling", responses=schemas.ROLLING)
def rolling(
    request: Request, audit: Reader, query: Annotated[queries.Rolling, Query()]
) -> Response:
    """Each track's figures over a trailing window, day by day."""
    pieces = partial(audit.rolling_pieces, query.window, _selection(query))
    return page(request, _remembered(request.app.state.figures, query, pieces), query)


@router.get("/compare", responses=schemas.COMPARE)
def compare(
    request: Request, audit: Reader, query: Annotated[queries.Compare, Query()]
) -> Response:
    """Models side by side, by the weighted interval score."""
    memory = request.app.state.figures
    return page(
        request, _remembered(memory, query, lambda: [audit.compare(**query.options())]), query
    )


# Silences and corrections run out with the clock, so what follows is never remembered.


@router.get("/alerts", responses=schemas.ALERTS)
def alerts(request: Request, audit: Reader, query: Annotated[queries.Alerts, Query()]) -> Response:
    """The open alerts."""
    return page(request, Answer([audit.alerts(**query.options())]), query)


@router.get("/corrections", responses=schemas.CORRECTIONS)
def corrections(
    request: Request, audit: Reader, query: Annotated[queries.Corrections, Query()]
) -> Response:
    """Every correction, with the figures of its replay."""
    return page(request, Answer([audit.corrections(**query.options())]), query)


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
