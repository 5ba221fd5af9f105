"""The table of metrics, for tracks and their slices, by the rules of `coverage`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pandas as pd

from ... import frames, times
from ...labels import natural
from ...metrics import aggregate
from ...metrics.definitions import COUNTS
from ...metrics.groups import group_values
from ...stats.design_effect import wilson
from ...store.catalog import Catalog
from ...text.export import records
from .history import PAST, ReadHistory
from .packed import PackedList
from .results import SliceFigures
from .schema import as_json, from_json_rows, json_names
from .terms import Terms
from .verdicts import CONFIDENCE

Figures = TypeVar("Figures")

_MOST_VALUES = 50


@dataclass
class FigureMaker:
    """Turns scored rows into figures. `used_history` gathers what their intervals rest on."""

    terms: Terms
    catalog: Catalog
    read_history: ReadHistory
    later_metrics: Sequence[str]
    used_history: PackedList = field(default_factory=PackedList)

    def summarise(
        self, totals: pd.DataFrame, by: list[str], effects: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """`aggregate.summarise` of totals that each lie within one `track`."""
        form = self.catalog.per_track(totals["track"], aggregate.form_of)
        return aggregate.summarise(totals.assign(unit_code=form), by, effects)

    def typed(self, cls: type[Figures], table: pd.DataFrame) -> list[Figures]:
        """Each row as an object, from the columns that its class declares and the later metrics."""
        columns = frames.only(table, *json_names(cls), *self.later_metrics)
        return from_json_rows(cls, records(columns))

    def daily_with_history(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Each track's daily misses, in the period and before it."""
        history, entries = self.read_history("", rows["track"].unique().tolist())
        self.used_history.extend(map(as_json, entries))
        return _with_history(aggregate.daily_misses(rows, ["track"]), history, ["track"])

    def past(self, tracks: list[int]) -> pd.DataFrame:
        """The tracks' daily misses before the period, in order."""
        history, entries = self.read_history(PAST, tracks)
        self.used_history.extend(map(as_json, entries))
        return frames.sort_by(frames.keep(history, history["rows"] > 0), ["track", "day"])

    def by_date(self, totals: pd.DataFrame, effects: pd.DataFrame) -> dict[int, list[SliceFigures]]:
        """For each track, from totals by `track` and the `start` day of a month or week.

        These are too short to tell how misses cluster, so they borrow their track's `effects`.
        """
        table = self.summarise(totals, ["track", "start"], effects)
        table["from"] = times.day_text(table["start"])
        return self._slices_by_track(table)

    def by_value(self, rows: pd.DataFrame, key: str) -> dict[int, list[SliceFigures]]:
        """For each track, by hour or by a group's commonest values, unless it has only one."""
        rows = frames.keep(rows, COUNTS["n"][rows["outcome"]])
        values, by = key_values(self.catalog, rows, key), ["track", "code"]
        rows = rows.assign(code=values.codes)
        totals = aggregate.add_up(rows, by)
        sizes = totals.groupby("track")["n"]
        common = sizes.rank(method="first", ascending=False) <= _MOST_VALUES
        if (totals := totals[common & (sizes.transform("size") > 1)]).empty:
            return {}
        history, entries = self.read_history(key, totals["track"].unique().tolist())
        shown = set(zip(totals["track"], values.categories[totals["code"]], strict=True))
        self.used_history.extend(as_json(e) for e in entries if (e.track, e.value) in shown)
        codes = history["value"].cat.set_categories(values.categories).cat.codes
        history = history.assign(code=codes).merge(totals[by])
        daily = _with_history(aggregate.daily_misses(rows, by), history, by)
        table = self.summarise(totals, by, aggregate.design_effects(daily, by))
        table["value"] = values.categories[table["code"]]
        table["level"] = self.catalog.per_track(table["track"], lambda track: track.level, float)
        table["under"] = clearly_under(table, table.groupby("track")["n"].transform("size"))
        return self._slices_by_track(table)

    def _slices_by_track(self, table: pd.DataFrame) -> dict[int, list[SliceFigures]]:
        by_track = defaultdict(list)
        for track, figures in zip(table["track"], self.typed(SliceFigures, table), strict=True):
            by_track[track].append(figures)
        return dict(by_track)


def _with_history(daily: pd.DataFrame, history: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    history = frames.keep(history[daily.columns], history["rows"] > 0)
    return frames.sort_by(frames.concat([history, daily]), by)


def key_values(catalog: Catalog, rows: pd.DataFrame, key: str) -> "pd.Categorical[Any]":
    """Each row's hour, or its value of a group, as text in natural order; "" for none."""
    if key == "hour":
        return pd.Categorical.from_codes(rows["hour"], pd.Index(map(str, range(24))))
    values = group_values(catalog, rows if key else rows[[]], key)
    return values.set_categories(sorted({"", *values.categories}, key=natural)).fillna("")


def clearly_under(table: pd.DataFrame, family_size: pd.Series) -> pd.Series:
    """Which rows of a summary are under their `level`, by Bonferroni's test within their family."""
    under = pd.Series(False, table.index)
    counts = [table[name] for name in ("covered_active", "n_active", "effect", "freedom")]
    for size in family_size.unique():
        _, high = wilson(*counts, confidence=1 - (1 - CONFIDENCE) / size)
        under |= (family_size == size) & (high < table["level"])
    return under
