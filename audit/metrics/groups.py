"""Groups: labels such as weather=hot, which come with a series, a forecast or an actual."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..array_types import Bools
from ..deferred import pd
from ..labels import Where
from ..schedules.calendar import DAY_TYPE, DAY_TYPES, day_type_codes
from ..store.catalog import Catalog
from ..store.id_columns import map_ids


def row_group_keys(catalog: Catalog) -> set[str]:
    """The groups that may vary from row to row."""
    return {key for group in catalog.groups for key in catalog.group_labels(group)}


def series_group_keys(catalog: Catalog) -> set[str]:
    return {key for series in catalog.series.values() if series.live for key in series.labels}


def group_keys(catalog: Catalog) -> list[str]:
    return sorted(row_group_keys(catalog) | series_group_keys(catalog))


def calendar_keys(catalog: Catalog) -> list[str]:
    """`day_type`, once a series has a calendar. A group that was loaded under that name wins."""
    return [DAY_TYPE] * any(series.live and series.holidays for series in catalog.series.values())


def group_values(catalog: Catalog, rows: pd.DataFrame, key: str) -> pd.Categorical:
    """Each row's or cell's value of a group: the series', else the forecast's, else the actual's.

    The categories are sorted. A row without a value has the code -1.
    """
    sources: dict[str, Callable[[int], str | None]] = {
        "actual_group": lambda group: catalog.group_labels(group).get(key),
        "group": lambda group: catalog.group_labels(group).get(key),
        "track": lambda track: catalog.owner(catalog.tracks[track]).labels.get(key),
    }
    values = {
        column: {id_: value_of(id_) for id_ in rows[column].unique().tolist()}
        for column, value_of in sources.items()
        if column in rows
    }
    by_calendar = DAY_TYPES if key == DAY_TYPE and {"track", "day"} <= {*rows} else ()
    given_labels = (label for by_id in values.values() for label in by_id.values())
    labels = sorted({*by_calendar, *(label for label in given_labels if label is not None)})
    code_of = {None: -1} | {label: code for code, label in enumerate(labels)}
    codes: pd.Series = pd.Series(-1, rows.index)
    if by_calendar:
        of_day_type = [*map(code_of.get, by_calendar), -1]
        day_types = day_type_codes(catalog, rows["track"], rows["day"])
        codes = pd.Series(of_day_type).take(day_types).set_axis(rows.index)
    for column, by_id in values.items():
        if any(label is not None for label in by_id.values()):
            given = map_ids(rows[column], {id_: code_of[by_id[id_]] for id_ in by_id}.__getitem__)
            codes = pd.Series(given, rows.index).where(given >= 0, codes)
    return pd.Categorical.from_codes(codes, pd.Index(labels, dtype="str"))


def in_groups(catalog: Catalog, rows: pd.DataFrame, where: Where, keys: Sequence[str]) -> Bools:
    """Which rows or cells meet the conditions on these groups. "" stands for no value."""
    meets = pd.Series(True, rows.index)
    for key in keys:
        values, wanted = group_values(catalog, rows, key), where.values[key]
        meets &= values.isin(wanted) | (values.isna() & ("" in wanted))
    return meets.to_numpy(copy=True)
