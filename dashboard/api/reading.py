"""The routes that return what the commands print. Tables are plain arrays, paged by headers."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Annotated, Any

import pandas as pd
from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel

from covaudit.actions.audit import Audit
from covaudit.errors import InputError
from covaudit.frames import join_pieces
from covaudit.text.export import Table, json_pieces, to_csv

from . import schemas
from .callers import Reader
from .schemas import MOST_ROWS, TableQuery, table_query

router = APIRouter()


@dataclass
class PagedTable:
    """A whole answer as its pieces in order, and what is worked out from it only once."""

    pieces: list[pd.DataFrame]

    def cells(self) -> int:
        return sum(piece.size for piece in self.pieces)

    def rows(self, start: int, stop: int) -> pd.DataFrame:
        parts = []
        for piece in self.pieces:
            parts.append(piece.iloc[max(start, 0) : max(stop, 0)])
            start, stop = start - len(piece), stop - len(piece)
        return join_pieces(parts)

    @cached_property
    def whole_json(self) -> bytes:
        return _json(self.pieces)

    @cached_property
    def snapshot(self) -> str:
        """A digest of the rows, however they are split into pieces."""
        digest = sha256()
        for piece in self.pieces:
            digest.update(pd.util.hash_pandas_object(piece, index=False).to_numpy().tobytes())
        return digest.hexdigest()[:16]


def _json(table: Table) -> bytes:
    return b"".join(map(str.encode, json_pieces(table)))


def page_response(request: Request, table: PagedTable, query: TableQuery) -> Response:
    total = sum(map(len, table.pieces))
    if query.snapshot and query.snapshot != table.snapshot:
        raise HTTPException(409, "The answer has changed since its first page. Start again.")
    if query.limit is None and total - query.offset > MOST_ROWS:
        raise InputError(
            f"The answer has {total:,} rows, and a response holds {MOST_ROWS:,}. "
            "Narrow it, or give limit and follow the Link header."
        )
    end = total if query.limit is None else query.offset + query.limit
    headers = {"X-Total-Count": str(total)}
    if end < total:
        next_page = request.url.include_query_params(offset=end, snapshot=table.snapshot)
        headers["Link"] = f'<{next_page}>; rel="next"'
    if query.format == "csv":
        body = to_csv(table.rows(query.offset, end)).encode()
        return tagged_response(request, body, "text/csv", headers)
    is_whole = query.offset == 0 and end >= total
    body = table.whole_json if is_whole else _json(table.rows(query.offset, end))
    return tagged_response(request, body, "application/json", headers)


def tagged_response(
    request: Request, body: bytes, media_type: str, headers: dict[str, str]
) -> Response:
    """A poller that sends back the ETag gets 304 until the answer changes."""
    etag = f'"{sha256(body).hexdigest()[:32]}"'
    headers = headers | {"ETag": f"W/{etag}", "Cache-Control": "private, no-cache"}
    if etag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(body, media_type=media_type, headers=headers)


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

    answer.__annotations__["query"] = Annotated[table_query(getattr(Audit, name)), Query()]
    responses = schemas.table_response(row)
    router.get(f"/{name}", name=name, description=description, responses=responses)(answer)
    if "_" in name:  # also as a command spells it
        router.get(f"/{name.replace('_', '-')}", include_in_schema=False)(answer)


_add_table("status", schemas.StatusRow, "Each track as the last check found it, worst first.")
_add_table("series", schemas.SeriesRow, "Each series' facts, and which of them were declared.")
_add_table("tracks", schemas.TrackRow, "Every track, retired ones too.")
_add_table("coverage", schemas.CoverageRow, "Coverage and width by any keys.")
_add_table(
    "rolling", schemas.RollingRow, "Each track's figures over a trailing window, day by day."
)
_add_table("compare", schemas.CompareRow, "Models side by side, by the weighted interval score.")
_add_table("quantiles", schemas.QuantileRow, "Each logged quantile against the actuals under it.")
_add_table("reserve", schemas.ReserveRow, "The margins that a reliability needed, and those held.")
_add_table("review", schemas.ReviewRow, "Each track in a period, beside the period before.")
_add_table("backtest", schemas.BacktestRow, "Each track's Basel zone and classical tests.")
_add_table("exceptions", schemas.ExceptionRow, "Each miss or run of misses, and its explanation.")
_add_table("weak_spots", schemas.WeakSpotRow, "The conditions under which each band fails.")
_add_table("outlook", schemas.OutlookRow, "The coverage to expect per day, and the days at risk.")
_add_table("outlook_score", schemas.OutlookScoreRow, "How the flagged days turned out.")
# Silences and corrections run out with the clock, so these are never cached.
_add_table("alerts", schemas.AlertRow, "The open alerts.", cached=False)
_add_table("alert_timeline", schemas.AlertStep, "Each step of each alert: who, when, and the note.")
_add_table(
    "corrections",
    schemas.CorrectionRow,
    "Every correction, with the figures of its replay.",
    cached=False,
)
