"""Which version of an actual counts, and since when it was known."""

from collections.abc import Mapping

import pandas as pd

from .. import frames
from ..array_types import Ints
from ..periods import Calendar, Calendars
from ..store.catalog import Catalog
from ..store.rows import ACTUAL_KEY
from ..times import NO_TIME

# The rank of a first version without `known_at`: any other version replaces it.
BEFORE_ALL = -9_000_000_000


def ordered_versions(
    catalog: Catalog, actuals: pd.DataFrame, load_times: Mapping[int, int]
) -> pd.DataFrame:
    """Versions sorted by key, oldest first, with `known`: when each became known.

    Without `known_at`, a first version is known when its period ends and a revision when it was
    loaded. `load_times` is by load.
    """
    if actuals.empty:
        return frames.with_columns(actuals, "known")
    actuals = frames.sort_by(actuals, [*ACTUAL_KEY, "load", "version"])
    is_first = ~frames.repeats_previous(actuals, ACTUAL_KEY)
    known = _period_ends(catalog, actuals)
    if is_first.all() and "known_at" not in actuals:
        return frames.assign(actuals, {"known": known})
    stated, load = (column for _, column in frames.select(actuals, "known_at", "load").items())
    loaded = pd.Series(BEFORE_ALL, actuals.index)
    loaded[~is_first] = load[~is_first].map(load_times).fillna(0).astype("int64")
    actuals = actuals.assign(known=stated.mask(stated == NO_TIME, loaded.clip(lower=known)))
    if is_first.all():
        return actuals
    ranked = actuals.assign(target=is_first.cumsum(), rank=stated.mask(stated == NO_TIME, loaded))
    return frames.sort_by(ranked, ["target", "rank"])[actuals.columns]


def _period_ends(catalog: Catalog, actuals: pd.DataFrame) -> Ints:
    """A reading that is added up has a shorter period than its series."""
    ids, starts = actuals["series"], actuals["target_time"]
    if not catalog.any_series_has("resample"):
        return catalog.calendars(ids).period_end(starts)
    codes: dict[Calendar, int] = {}
    of_rows = catalog.per_series(ids, lambda s: codes.setdefault(s.actual_calendar, len(codes)))
    return Calendars(dict(enumerate(codes)), of_rows).period_end(starts)


def newest_versions(versions: pd.DataFrame) -> pd.DataFrame:
    """One row per key from ordered versions. A revision without groups keeps the earlier ones."""
    is_revision = frames.repeats_previous(versions, ACTUAL_KEY)
    if is_revision.any() and "group" in versions:
        stated = versions["group"].where((versions["group"] > 0) | ~is_revision)
        versions = versions.assign(group=stated.ffill().astype("int64"))
    return frames.keep(versions, ~is_superseded(versions))


def is_superseded(versions: pd.DataFrame) -> pd.Series:
    """Which of the ordered versions have a later one."""
    return pd.Series(frames.repeats_previous(versions, ACTUAL_KEY)).shift(-1, fill_value=False)
