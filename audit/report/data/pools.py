"""Coverage of several tracks together. Levels are never pooled, and sizes are left out."""

from collections import Counter

import pandas as pd

from ... import frames, times
from ...labels import natural
from ...metrics import aggregate
from ...metrics.definitions import COUNTS
from ...store.catalog import Catalog
from ...text.export import records
from .figures import clearly_under, key_values
from .results import PooledCoverage
from .schema import from_json_rows, json_names
from .terms import Terms

_MOST_CURVES, _MOST_GROUP_POOLS = 12, 500


class Pooling:
    """Adds up tracks, or their slices, into a pool for each level and combination of labels."""

    def __init__(self, *keys: str) -> None:
        self.keys = [*keys, "level"]
        self.pools: dict[tuple[object, ...], int] = {}
        self._sizes: Counter[int] = Counter()
        self._totals: list[pd.DataFrame] = []
        self._daily = frames.empty()

    def add(self, members: pd.DataFrame, totals: pd.DataFrame, daily: pd.DataFrame) -> None:
        """`members` has the labels. Its index names the columns that tie the others to them."""
        labels = members[self.keys].itertuples(index=False, name=None)
        pool = [self.pools.setdefault(values, len(self.pools)) for values in labels]
        self._sizes.update(pool)
        pools = members.index.to_frame(index=False).assign(pool=pool)
        totals = frames.with_columns(totals.merge(pools), "start")
        self._totals.append(frames.sum_by(totals, ["pool", "start"], aggregate.TOTALS))
        daily = aggregate.pool_days(daily.merge(pools), ["pool"])
        self._daily = aggregate.pool_days(frames.concat([self._daily, daily]), ["pool"])

    def whole_period(self) -> list[PooledCoverage]:
        table = self._summary(["pool"])
        under = clearly_under(table, pd.Series(len(table), table.index))
        return self._typed(table.assign(tracks=table["pool"].map(self._sizes), under=under))

    def months(self) -> list[PooledCoverage]:
        table = self._summary(["pool", "start"])
        return self._typed(table.assign(**{"from": times.day_text(table["start"])}))

    def _summary(self, by: list[str]) -> pd.DataFrame:
        effects = aggregate.design_effects(self._daily, ["pool"])
        table = aggregate.summarise(frames.concat(self._totals), by, effects)
        return table.join(pd.DataFrame(list(self.pools), columns=self.keys), on="pool")

    def _typed(self, table: pd.DataFrame) -> list[PooledCoverage]:
        rows = records(frames.only(table, *json_names(PooledCoverage)))
        rows.sort(key=lambda row: [natural(row[key]) for key in self.keys])
        return from_json_rows(PooledCoverage, rows)


class Pools:
    """By level, by reliability curve and by group. Groups' intervals rest on the period alone."""

    def __init__(self, terms: Terms, catalog: Catalog) -> None:
        self._catalog, self._tracks = catalog, terms.track_table
        # The finest keys that leave few enough curves to read.
        choices = [["series", "model", "horizon"], ["model", "horizon"], ["model"]]
        few = (k for k in choices if len(self._tracks.drop_duplicates(k)) <= _MOST_CURVES)
        self.levels, self.curves = Pooling(), Pooling(*next(few, ()))
        keys = {*terms.groups, *(key for track in terms.tracks for key in track.labels)}
        self._groups = {key: Pooling("value") for key in sorted(keys)}

    def add(self, rows: pd.DataFrame, monthly: pd.DataFrame, daily: pd.DataFrame) -> None:
        """Whole tracks' rows, their totals by month, and their daily misses with the history."""
        tracks = self._tracks.loc[monthly["track"].unique()]
        self.levels.add(tracks, monthly, daily)
        self.curves.add(tracks, monthly, daily)
        if not self._groups or not (active := COUNTS["n_active"][rows["outcome"]]).any():
            return
        rows, by = frames.keep(rows, active), ["track", "code"]
        for key, pooling in list(self._groups.items()):
            values = key_values(self._catalog, rows, key)
            coded = rows.assign(code=values.codes)
            totals = aggregate.add_up(coded, by)
            members = totals[by].join(self._tracks["level"], on="track")
            members["value"] = values.categories[members["code"]]
            pooling.add(members.set_index(by), totals, aggregate.daily_misses(coded, by))
            if len(pooling.pools) > _MOST_GROUP_POOLS:
                del self._groups[key]

    def groups(self) -> dict[str, list[PooledCoverage]]:
        return {key: group.whole_period() for key, group in self._groups.items() if group.pools}
