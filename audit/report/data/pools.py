"""Coverage of several tracks together. Levels are never pooled, and widths are left out."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ... import times
from ...arrays import Array, Floats
from ...columns import Columns
from ...legacy import figures
from ...legacy.keys import natural
from ...stats import outcomes
from ...stats.design_effect import wilson
from ...store.catalog import Catalog
from ...text.export import records
from .history import NO_DAYS
from .slices import Row, clearly_under, labelled
from .terms import Terms

_MOST_CURVES, _MOST_CELLS = 12, 500

Labels = tuple[tuple[str, str | float], ...]


class Pool:
    """Adds up tracks' daily counts by level and by some labels."""

    def __init__(self, first_day: int) -> None:
        self._first = first_day
        self._places: dict[Labels, int] = {}
        self._tracks: Counter[int] = Counter()
        self._daily = NO_DAYS

    def __len__(self) -> int:
        return len(self._places)

    def add(self, labels: Sequence[Labels], daily: Columns) -> None:
        """`labels` are those of the cells of `daily`, each of which lies in one track."""
        places = [self._places.setdefault(one, len(self._places)) for one in labels]
        self._tracks.update(places)
        joined = Columns.concat(
            [self._daily, Columns(daily, cell=np.array(places, np.int64)[daily["cell"]])]
        )
        days, sums, _ = figures.add_rows(joined.only("cell", "day"), joined.only("rows", "misses"))
        self._daily = Columns(days | sums)

    def totals(self) -> list[Row]:
        cell, period = np.arange(len(self)), self._period()
        sums = [np.bincount(period["cell"], period[n], len(cell)) for n in ("rows", "misses")]
        table, family = self._table(cell, *sums), np.full(len(cell), len(cell))
        under = clearly_under(table, table["level"].to_numpy(), *self._noise(), family=family)
        return self._in_order(
            table.assign(tracks=[self._tracks[c] for c in cell.tolist()], under=under)
        )

    def months(self) -> list[Row]:
        period = self._period()
        keys = Columns(
            cell=period["cell"], start=times.month_start(times.month_number(period["day"]))
        )
        keys, sums, _ = figures.add_rows(keys, period.only("rows", "misses"))
        table = self._table(keys["cell"], sums["rows"], sums["misses"])
        return self._in_order(table.assign(**{"from": times.day_text(keys["start"])}))

    def _in_order(self, table: pd.DataFrame) -> list[Row]:
        names = [name for name, _ in next(iter(self._places))]
        return sorted(records(table), key=lambda row: [natural(row[name]) for name in names])

    def _period(self) -> Columns:
        return self._daily.take(self._daily["day"] >= self._first)

    def _noise(self) -> tuple[Floats, Floats]:
        return figures.design_effects(self._daily, len(self))

    def _table(self, cell: Array, rows: Array, misses: Array) -> pd.DataFrame:
        effect, freedom = self._noise()
        low, high = wilson(rows - misses, rows, effect[cell], freedom[cell])
        return (
            pd.DataFrame(map(dict, self._places))
            .iloc[cell]
            .assign(
                n_active=rows.astype(np.int64),
                covered_active=(rows - misses).astype(np.int64),
                picp_active=figures.share(rows - misses, rows),
                picp_low=low,
                picp_high=high,
            )
        )


class Pools:
    """By level, by reliability curve and by group. Groups' intervals rest on the period alone."""

    def __init__(self, terms: Terms, catalog: Catalog) -> None:
        self._terms, self._catalog = terms, catalog
        self._levels, self._curves = Pool(terms.first), Pool(terms.first)
        keys = {*terms.groups, *(key for track in terms.tracks for key in track.labels)}
        self._groups = {key: Pool(terms.first) for key in sorted(keys)}
        # The finest keys that leave few enough curves to read.
        self._curve_keys = next(
            keys
            for keys in (("series", "model", "horizon"), ("model", "horizon"), ("model",), ())
            if len({tuple(getattr(t, key) for key in keys) for t in terms.tracks}) <= _MOST_CURVES
        )

    def add(self, numbers: Sequence[int], daily: Columns, rows: Columns) -> None:
        """`daily` holds the numbered tracks' counts, their history included."""
        tracks = self._terms.tracks
        for pool, keys in ((self._levels, ()), (self._curves, self._curve_keys)):
            pool.add(
                [tuple((k, getattr(tracks[n], k)) for k in (*keys, "level")) for n in numbers],
                daily,
            )
        rows = rows.only("track", "day", "group", "outcome").take(
            outcomes.is_active(rows["outcome"])
        )
        for key, pool in list(self._groups.items()):
            cell, cells = labelled(self._catalog, rows, key)
            labels = [(("value", value), ("level", tracks[n].level)) for n, value in cells]
            pool.add(labels, figures.daily_evidence(cell, rows))
            if len(pool) > _MOST_CELLS:
                del self._groups[key]

    def results(self) -> Row:
        groups = {key: pool.totals() for key, pool in self._groups.items() if len(pool)}
        return {
            "levels": self._levels.totals(),
            "months": self._levels.months(),
            "reliability": self._curves.totals(),
            "groups": groups,
        }
