"""Tables as plain arrays, with the paging in headers."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

import pandas as pd
from fastapi import HTTPException, Request, Response

from covaudit.errors import InputError
from covaudit.legacy.pieces import joined
from covaudit.text.export import Table, json_pieces, to_csv

from .queries import MOST_ROWS, Paged


@dataclass
class Answer:
    """A whole table, and what is worked out from it once. Joining its pieces would double it."""

    pieces: list[pd.DataFrame]

    def __len__(self) -> int:
        return sum(map(len, self.pieces))

    def rows(self, start: int, stop: int) -> pd.DataFrame:
        parts = []
        for piece in self.pieces:
            parts.append(piece.iloc[max(start, 0) : max(stop, 0)])
            start, stop = start - len(piece), stop - len(piece)
        return joined(parts)

    @cached_property
    def whole(self) -> bytes:
        return _json(self.pieces)

    @cached_property
    def snapshot(self) -> str:
        digest = sha256()
        for piece in self.pieces:
            digest.update(pd.util.hash_pandas_object(piece, index=False).to_numpy().tobytes())
        return digest.hexdigest()[:16]


def _json(table: Table) -> bytes:
    return b"".join(map(str.encode, json_pieces(table)))


def page(request: Request, answer: Answer, query: Paged) -> Response:
    total = len(answer)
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
    if query.format == "csv":
        return tagged(request, to_csv(answer.rows(query.offset, end)).encode(), "text/csv", headers)
    whole = query.offset == 0 and end >= total
    body = answer.whole if whole else _json(answer.rows(query.offset, end))
    return tagged(request, body, "application/json", headers)


def tagged(request: Request, body: bytes, kind: str, headers: dict[str, str]) -> Response:
    """A poller that sends back the ETag gets 304 until the answer changes."""
    tag = f'"{sha256(body).hexdigest()[:32]}"'
    headers = headers | {"ETag": f"W/{tag}", "Cache-Control": "private, no-cache"}
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(body, media_type=kind, headers=headers)
