"""Tables as plain arrays, with the paging in headers."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

import pandas as pd
from fastapi import HTTPException, Request, Response

from covaudit.errors import InputError
from covaudit.frames import join_pieces
from covaudit.text.export import Table, json_pieces, to_csv

from .queries import MOST_ROWS, TableQuery


@dataclass
class PagedTable:
    """A whole answer as its pieces in order, and what is worked out from it only once."""

    pieces: list[pd.DataFrame]

    def __len__(self) -> int:
        return sum(map(len, self.pieces))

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
    total = len(table)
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
