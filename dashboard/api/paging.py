"""Tables as plain arrays, with the paging in headers."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

import pandas as pd
from fastapi import HTTPException, Request, Response

from covaudit.errors import InputError
from covaudit.explain.tables import json_pieces, to_csv

from .queries import MOST_ROWS, Paged


@dataclass
class Answer:
    """A whole table, and what is worked out from it once."""

    table: pd.DataFrame

    @cached_property
    def whole(self) -> bytes:
        return _json(self.table)

    @cached_property
    def snapshot(self) -> str:
        rows = pd.util.hash_pandas_object(self.table, index=False).to_numpy()
        return sha256(rows.tobytes()).hexdigest()[:16]


def _json(table: pd.DataFrame) -> bytes:
    return b"".join(map(str.encode, json_pieces(table)))


def page(request: Request, answer: Answer, query: Paged) -> Response:
    total = len(answer.table)
    if query.snapshot and query.snapshot != answer.snapshot:
        raise HTTPException(409, "The answer has changed since its first page. Start again.")
    if query.limit is None and total - query.offset > MOST_ROWS:
        raise InputError(
            f"The answer has {total:,} rows, and a response holds {MOST_ROWS:,}. "
            "Narrow it, or give limit and follow the Link header."
        )
    end = total if query.limit is None else query.offset + query.limit
    headers = {"X-Total-Count": str(total)}
    if end < total:
        following = request.url.include_query_params(offset=end, snapshot=answer.snapshot)
        headers["Link"] = f'<{following}>; rel="next"'
    rows = answer.table.iloc[query.offset : end]
    if query.format == "csv":
        return tagged(request, to_csv(rows).encode(), "text/csv", headers)
    body = answer.whole if len(rows) == total else _json(rows)
    return tagged(request, body, "application/json", headers)


def tagged(request: Request, body: bytes, kind: str, headers: dict[str, str]) -> Response:
    """A poller that sends back the ETag gets 304 until the answer changes."""
    tag = f'"{sha256(body).hexdigest()[:32]}"'
    headers = headers | {"ETag": f"W/{tag}", "Cache-Control": "private, no-cache"}
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(body, media_type=kind, headers=headers)
