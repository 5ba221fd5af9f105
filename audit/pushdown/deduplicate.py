"""Duplicates and revisions in SQL, with the keys and compared columns of `loading.deduplicate`.

Of two rows that contradict each other, a load keeps the first. A table has no first row, so here
neither is believed.
"""

from collections.abc import Iterable

from ..ingest.loading.deduplicate import FORECAST_VALUES
from ..metrics.versions import BEFORE_ALL
from ..store.rows import ACTUAL_KEY, FORECAST_KEY
from ..times import NO_TIME
from .rejections import BandFate
from .sql import case_when, over, with_columns
from .table import InPlaceTable


def sql_columns(table: InPlaceTable, names: Iterable[str]) -> list[str]:
    """The columns of a query that stand for these columns of a load's frames, each once."""
    stand_ins = {
        "series": table.series_keys,
        "track": [*table.track_keys, "level_code", "band"],
        "group": table.keys[len(table.track_keys) :],
        "case": ["case_key"],
        "prediction_set": [],  # refused in place
    }
    return list(dict.fromkeys(column for name in names for column in stand_ins.get(name, [name])))


def with_actuals(rows: str, table: InPlaceTable) -> str:
    """Adds the newest `actual` of each row's series and time, whichever row gave it.

    Where the newest rows disagree, it is NULL and `disputed` is true.
    """
    same_actual, newest = over(sql_columns(table, ACTUAL_KEY)), "usable_actual"
    if table.mapping.has("known_at"):
        unversioned = [("usable_actual IS NULL", "NULL"), (f"known_at = {NO_TIME}", BEFORE_ALL)]
        version = case_when(unversioned, "known_at")
        rows = with_columns(rows, is_newest=f"{version} = max({version}) {same_actual}")
        newest = case_when([("is_newest", "usable_actual")])
    least, most = f"min({newest}) {same_actual}", f"max({newest}) {same_actual}"
    rows = with_columns(rows, least_actual=least, most_actual=most)
    actual = case_when([("least_actual = most_actual", "least_actual")])
    return with_columns(rows, actual=actual, disputed="least_actual < most_actual")


def with_fates(rows: str, table: InPlaceTable) -> str:
    """Adds each forecast's `fate`: one of a set of equal rows counts, and none of unequal ones."""
    # Led by the actual's key, which the engine has already sorted by.
    same_forecast = [*sql_columns(table, (*ACTUAL_KEY, *FORECAST_KEY)), "row_fate"]
    values = sql_columns(table, (*FORECAST_VALUES, "group"))
    by_value = over(same_forecast, values)
    # Duplicates may differ in these, and every query must keep the same one of them.
    details = [name for name in ("point", "scale", "correction") if table.mapping.has(name)]
    details += ["features"] * bool(table.mapping.features)
    fates = [
        (f"row_fate <> {BandFate.COUNTED}", "row_fate"),
        (f"rank() {by_value} > 1 OR cume_dist() {by_value} < 1", BandFate.CLASHING),
        (f"row_number() {over(same_forecast, values + details)} > 1", BandFate.DUPLICATE),
        ("disputed", BandFate.DISPUTED),
    ]
    return with_columns(rows, fate=case_when(fates, BandFate.COUNTED))
