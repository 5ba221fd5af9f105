"""Coverage of several tracks together. Levels are never pooled, and widths are left out."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .. import times
from ..arrays import Array, Floats
from ..columns import Columns
from ..coverage import figures
from ..coverage.keys import natural
from ..explain.tables import records
from ..stats.dependence import wilson
from .history import NO_DAYS
from .slices import MOST_VALUES, Row, clearly_under
from .terms import Terms

_MOST_CURVES = 12


class Pool:
    """Adds up tracks' daily counts by their labels and level."""

    def __init__(self, terms: Terms, labels: Sequence[dict[str, str]]) -> None:
        keys = [
            (*one.items(), ("level", track.level))
            for one, track in zip(labels, terms.tracks, strict=True)
        ]
        distinct = sorted(set(keys), key=lambda key: [natural(value) for _, value in key])
        places = {key: place for place, key in enumerate(distinct)}
        self._keys = pd.DataFrame([dict(key) for key in distinct])
        self._place = np.array([places[key] for key in keys])
        self._first = terms.first
        self._daily = NO_DAYS

    def add(self, tracks: Array, daily: Columns) -> None:
        joined = Columns.concat([self._daily, Columns(daily, cell=self._place[tracks])])
        days, sums, _ = figures.add_rows(joined.only("cell", "day"), joined.only("rows", "misses"))
        self._daily = Columns(days | sums)

    def totals(self) -> list[Row]:
        cell, period = np.arange(len(self._keys)), self._period()
        sums = [np.bincount(period["cell"], period[n], len(cell)) for n in ("rows", "misses")]
        table, noise = self._table(cell, *sums), self._noise()
        family = np.full(len(cell), len(cell))
        under = clearly_under(table, table["level"].to_numpy(), *noise, family=family)
        return records(table.assign(tracks=np.bincount(self._place), under=under))

    def months(self) -> list[Row]:
        period = self._period()
        keys = Columns(
            cell=period["cell"], start=times.month_start(times.month_number(period["day"]))
        )
        keys, sums, _ = figures.add_rows(keys, period.only("rows", "misses"))
        table = self._table(keys["cell"], sums["rows"], sums["misses"])
        return records(table.assign(**{"from": times.day_text(keys["start"])}))

    def _period(self) -> Columns:
        return self._daily.take(self._daily["day"] >= self._first)

    def _noise(self) -> tuple[Floats, Floats]:
        return figures.design_effects(self._daily, len(self._keys))

    def _table(self, cell: Array, rows: Array, misses: Array) -> pd.DataFrame:
        effect, freedom = self._noise()
        low, high = wilson(rows - misses, rows, effect[cell], freedom[cell])
        return self._keys.iloc[cell].assign(
            n_active=rows.astype(np.int64),
            covered_active=(rows - misses).astype(np.int64),
            picp_active=figures.share(rows - misses, rows),
            picp_low=low,
            picp_high=high,
        )


def reliability_labels(terms: Terms) -> list[dict[str, str]]:
    """Each track's curve, by the finest keys that leave few enough curves to read."""
    for keys in (("series", "model", "horizon"), ("model", "horizon"), ("model",)):
        labels = [{key: getattr(track, key) for key in keys} for track in terms.tracks]
        if len({tuple(one.values()) for one in labels}) <= _MOST_CURVES:
            return labels
    return [{}] * len(terms.tracks)


def series_groups(terms: Terms) -> dict[str, list[dict[str, str]]]:
    """For each group that gathers whole series, every track's value."""
    series = len({track.series for track in terms.tracks})
    found = {}
    for key in sorted({key for track in terms.tracks for key in track.labels}):
        values = [track.labels.get(key, "") for track in terms.tracks]
        if 1 < len(set(values)) <= min(series - 1, MOST_VALUES):
            found[key] = [{"value": value} for value in values]
    return found
