"""The tables of logged rows, as queries see them. Migrations alone create and change them."""

from typing import Any

import sqlalchemy as sa


def _table(name: str, *columns: str, json: tuple[str, ...] = ()) -> sa.TableClause:
    typed: list[sa.ColumnClause[Any]] = [sa.column(column, sa.JSON) for column in json]
    return sa.table(name, *map(sa.column, columns), *typed)


# Each row's number, how it was written, and the event since which it has been stored thus.
_ENTRY = ("entry", "spelling", "since_seq")
FORECAST_COLUMNS = (
    *("track_id", "target_time", "issued_at", "case_key", "lower", "upper", "point", "scale"),
    *("served_lower", "served_upper", "correction", "prediction_set", "probabilities"),
    *("group_id", "load_id", "features"),
    *_ENTRY,
)
ACTUAL_COLUMNS = (
    *("series_id", "target_time", "case_key", "version", "actual", "label", "known_at"),
    *("group_id", "load_id", "features"),
    *_ENTRY,
)


events = _table("events", "seq", "at", "type", "actor", "actor_verified", "data", "hash")
loads = _table(
    "loads",
    *("id", "seq", "source", "checksum", "loaded_at", "actor"),
    *("loaded", "duplicate", "rejected", "undone_seq", "revised"),
)
load_stamps = _table("loads", "id", "first_stamp", "last_stamp")
rejected_rows = _table("rejected_rows", "load_id", "line", "reason", "text")
repeats = _table("repeats", "load_id", "part", "table_name", "keys")
forecasts = _table("forecasts", *FORECAST_COLUMNS)
actuals = _table("actuals", *ACTUAL_COLUMNS)
undone_forecasts = _table("undone_forecasts", *FORECAST_COLUMNS, "undone_seq")
undone_actuals = _table("undone_actuals", *ACTUAL_COLUMNS, "undone_seq")
unused_forecasts = _table(
    "unused_forecasts", "series_id", "target_time", "track_id", *FORECAST_COLUMNS[2:]
)
unused_actuals = _table("unused_actuals", *(name for name in ACTUAL_COLUMNS if name != "version"))
entry_count = _table("entry_count", "entries")
spellings = _table("spellings", "id", "spelling")
evidence = _table("evidence", "series_id", "stamps")
declarations = _table("declarations", "id", "load_id", "series_ids", "declared")
replaced_facts = _table("replaced_facts", "seq", json=("facts",))
exclusions = _table(
    "exclusions",
    *("id", "seq", "starts", "ends", "reason", "author", "created_at", "revoked_seq"),
    "as_written",
    json=("scope",),
)
rollups = _table("rollups", "hourly", "track_id", "block", "cells", "sums")
forecast_outcomes = _table(
    "forecast_outcomes", "track_id", "target_time", "issued_at", "case_key", "outcome", "actual"
)
changes = _table("changes", "seq", "track_id", "first_day")
