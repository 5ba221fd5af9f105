"""The tables of logged rows, as queries see them. Migrations alone create and change them."""

from typing import Any

import sqlalchemy as sa


def _table(name: str, *columns: str, json: tuple[str, ...] = ()) -> sa.TableClause:
    typed: list[sa.ColumnClause[Any]] = [sa.column(column, sa.JSON) for column in json]
    return sa.table(name, *map(sa.column, columns), *typed)


FORECAST_COLUMNS = (
    *("track_id", "target_time", "issued_at", "case_key", "lower", "upper", "point", "scale"),
    *("served_lower", "served_upper", "correction", "prediction_set", "probabilities"),
    *("group_id", "load_id", "features"),
)
ACTUAL_COLUMNS = (
    *("series_id", "target_time", "case_key", "version", "actual", "label", "known_at"),
    *("group_id", "load_id", "features"),
)

events = _table("events", "seq", "at", "type", "actor", "actor_verified", "data", "hash")
loads = _table(
    "loads",
    *("id", "seq", "source", "checksum", "loaded_at", "actor"),
    *("loaded", "duplicate", "rejected", "undone_seq"),
    json=("replaced",),
)
rejected_rows = _table("rejected_rows", "load_id", "line", "reason", "text")
repeats = _table("repeats", "load_id", "part", "table_name", "keys")
forecasts = _table("forecasts", *FORECAST_COLUMNS)
actuals = _table("actuals", *ACTUAL_COLUMNS)
undone_forecasts = _table("undone_forecasts", *FORECAST_COLUMNS, "undone_seq")
undone_actuals = _table("undone_actuals", *ACTUAL_COLUMNS, "undone_seq")
exclusions = _table(
    "exclusions",
    *("id", "seq", "starts", "ends", "reason", "author", "created_at", "revoked_seq"),
    "as_written",
    json=("scope",),
)
rollups = _table("rollups", "hourly", "track_id", "block", "cells", "sums")
forecast_outcomes = _table(
    "forecast_outcomes", "track_id", "target_time", "issued_at", "case_key", "outcome"
)
changes = _table("changes", "seq", "track_id", "first_day")
