"""Which version of an actual counts, and since when it was known."""

import numpy as np

from ..arrays import Ints, order_by, run_starts
from ..columns import Columns
from ..store.catalog import Catalog
from ..times import NO_TIME
from .rows import ACTUAL_KEY

_BEFORE_ALL = -9_000_000_000


def ordered_versions(catalog: Catalog, actuals: Columns, load_times: Ints) -> Columns:
    """Versions sorted by key, oldest first, with `known`: when each became known.

    Without `known_at`, a first version is known when its period ends and a revision when it was
    loaded. `load_times` is indexed by load.
    """
    actuals = actuals.take(order_by(actuals.key(*ACTUAL_KEY, "load", "version")))
    first = run_starts(*actuals.key(*ACTUAL_KEY))
    stated = actuals.optional("known_at")
    ended = catalog.of_series(actuals["series"]).period_end(actuals["target_time"])
    if first.all():
        actuals["known"] = np.where(stated != NO_TIME, stated, ended)
        return actuals
    loaded = load_times[actuals["load"]]
    actuals["known"] = np.where(
        stated != NO_TIME, stated, np.where(first, ended, np.maximum(ended, loaded))
    )
    rank = np.where(stated != NO_TIME, stated, np.where(first, _BEFORE_ALL, loaded))
    return actuals.take(order_by([np.cumsum(first), rank]))


def newest_versions(versions: Columns) -> Columns:
    """One row per key from ordered versions. A revision without groups keeps the earlier ones."""
    first = run_starts(*versions.key(*ACTUAL_KEY))
    if first.all():
        return versions
    if "group" in versions:
        source = np.where(first | (versions["group"] > 0), np.arange(versions.size), 0)
        versions = Columns(versions, group=versions["group"][np.maximum.accumulate(source)])
    return versions.take(np.roll(first, -1))
