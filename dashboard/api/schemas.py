"""The bodies, for the OpenAPI description. Each lists the fields that will stay."""

from typing import Any

Responses = dict[int | str, dict[str, Any]]


def _object(**names_by_type: str) -> dict[str, Any]:
    fields = {
        name: {"type": [kind, "null"]}
        for kind, names in names_by_type.items()
        for name in names.split()
    }
    return {"type": "object", "properties": fields, "required": list(fields)}


def _array(item: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": item}


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}


def _table(**names_by_type: str) -> Responses:
    headers = {
        "X-Total-Count": "The rows of the whole answer.",
        "Link": 'The next page, as rel="next". Absent on the last.',
        "ETag": "Send it as If-None-Match to get 304 while nothing has changed.",
    }
    return {
        200: {
            "content": _json(_array(_object(**names_by_type))) | {"text/csv": {}},
            "headers": {
                name: {"description": text, "schema": {"type": "string"}}
                for name, text in headers.items()
            },
        }
    }


def _rows(example: dict[str, Any]) -> dict[str, Any]:
    files = ("text/csv", "application/x-ndjson", "application/vnd.apache.parquet")
    rows = _json(_array({"type": "object", "examples": [example]}))
    content: dict[str, Any] = rows | {kind: {} for kind in files}
    return {"requestBody": {"required": True, "content": content}}


_TRACK = "series model horizon"
_DOCUMENT = _object(integer="id revision", string=f"{_TRACK} status", number="level", object="rule")
_ACTUAL = {"series": "north", "target_time": "2024-01-31T17:00:00+01:00"}

ERRORS: Responses = {
    "default": {"description": "The cause and the cure.", "content": _json(_object(string="error"))}
}
STATUS = _table(
    string=f"{_TRACK} state reason as_of checked_at", number="level picp_recent", boolean="stale"
)
COVERAGE = _table(
    integer="n covered below above zero_width crossed unbounded pending late excluded",
    number="level picp picp_low picp_high picp_active mpiw interval_score",
)
ROLLING = _table(string=f"{_TRACK} day", integer="n", number="level picp picp_active mpiw")
COMPARE = _table(integer="n", number="wis")
ALERTS = _table(
    integer="id", string=f"kind {_TRACK} slice fired_on resolved_on status", number="level"
)
CORRECTIONS = _table(integer="id revision", string=f"{_TRACK} status method", number="level")
CURRENT: Responses = {200: {"content": _json(_array(_DOCUMENT))}}
CORRECTION: Responses = {200: {"content": _json(_DOCUMENT)}}
_LOADED = _object(integer="loaded duplicate rejected load", array="rejections")
LOAD: Responses = {200: {"content": _json(_array(_LOADED))}}
FORECAST_ROWS = _rows(_ACTUAL | {"level": 0.9, "lower": 7900, "upper": 8900})
ACTUAL_ROWS = _rows(_ACTUAL | {"actual": 8400})
