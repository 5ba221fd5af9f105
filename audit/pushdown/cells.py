"""Giving the engine's cells their tracks, days and hours, and the flags for late and excluded."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd

from .. import frames, times
from ..array_types import Ints
from ..errors import InputError
from ..metrics import scoring
from ..metrics.definitions import SUMS
from ..periods import Calendar
from ..series import declarations
from ..series.evidence import ISSUES, TARGETS, Evidence, observe
from ..series.facts import settle_facts
from ..stats import outcomes
from ..store.catalog import Catalog
from ..store.exclusions import Exclusion
from ..store.in_place import TARGET_COLUMNS, each_target
from . import minutes
from .queries import RowQueries
from .rejections import MOST_EXAMPLES, REASONS, BandFate, FateCounts
from .resolve_keys import ParsedKeys
from .table import Key

_SERIES_AT_ONCE = 2000


class MixedHorizonsError(Exception):
    """A cell holds forecasts of several horizons, so the engine must group them more finely."""


class CellResolver:
    """Changes the catalog, gathers `fates` and each track's `spellings`, and writes nothing."""

    def __init__(self, queries: RowQueries, catalog: Catalog, exclusions: Sequence[Exclusion]):
        self._queries, self._table = queries, queries.table
        self._catalog, self._exclusions = catalog, exclusions
        self.fates = FateCounts()
        self.spellings: dict[int, list[list[Any]]] = defaultdict(list)

    def update_facts(self, evidence: Evidence, values: list[Key], cells: pd.DataFrame) -> None:
        """Give each series the source's zone, and the facts that its targets and issues show."""
        keys, zone = ParsedKeys(self._queries, values, self._catalog), self._table.zone
        cells = cells[(cells["fate"] <= BandFate.DISPUTED) & keys.is_usable(cells["key"])]
        if cells.empty:
            return
        cells = cells.assign(series=keys.series_ids(cells["key"]))
        if keys.derives_horizons:
            models = keys.models_without_horizon(cells["key"])
            for name in ("first_issue", "last_issue"):
                given = models.notna() & (cells[name] != times.NO_TIME)
                minute = times.to_wall(cells[name][given], zone) // times.MINUTE * times.MINUTE
                evidence.add(observe(ISSUES, cells["series"][given], minute, models[given]))
        hours = minutes.merge_hours(cells[["series", "start", "minutes", "count"]], "series")
        for _, part in hours.groupby(hours["series"] // _SERIES_AT_ONCE):
            self._update_facts(evidence, keys, each_target(part, "series"))

    def _update_facts(self, evidence: Evidence, keys: ParsedKeys, targets: pd.DataFrame) -> None:
        table, catalog, options = self._table, self._catalog, self._table.options
        if options.gate or options.resample:
            raise InputError("has a gate or resamples, which in place takes a query that does so.")
        declared = declarations.of_options(options) | {"layout period": table.reading.period}
        for series in (all_series := catalog.series_in(targets["series"])):
            unit = keys.reading.series_units.get(series.name, keys.reading.unit)
            text = declarations.as_json(declared | {"layout unit": unit})
            catalog.update(
                series, zone=table.zone, declared=declarations.combined(series.declared, text)
            )
        wall = times.to_wall(targets["target_time"], table.zone)
        evidence.add(observe(TARGETS, targets["series"], wall))
        settle_facts(catalog, evidence, [series.id for series in all_series])
        is_end = catalog.calendars(targets["series"]).apply(_is_last_day, wall)
        if any(catalog.series[series.id].usual_date for series in all_series) or (
            not options.forecast_stamps and is_end.any()
        ):
            raise InputError(
                "dates its periods by their last day, or by one that floats. In place, select each "
                "one's first day in a query. If they are single days, state the period 1d."
            )

    def resolve(self, values: list[Key], cells: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The hourly cells to roll up, and their targets as `in_place.save_targets` takes them."""
        keys = ParsedKeys(self._queries, values, self._catalog)
        cells = cells.assign(
            target_time=minutes.first_target(cells),
            last_target=minutes.last_target(cells),
            issued_at=cells["first_issue"],
        )
        usable, is_absent = keys.is_usable(cells["key"]), cells["fate"] == BandFate.ABSENT
        is_refused = ~usable & ~is_absent & (cells["fate"] <= BandFate.DUPLICATE)
        self._count_fates(
            keys, cells.assign(fate=cells["fate"].mask(is_refused, BandFate.BAD_NAME))
        )

        is_counted = usable & (cells["fate"] <= BandFate.DISPUTED)
        has_actual = cells["outcome"] & outcomes.SIDE != outcomes.PENDING
        actuals = cells.loc[has_actual & (is_counted | usable & is_absent), ["key", "last_target"]]
        cells = self._with_tracks(keys, frames.keep(cells, is_counted))
        cells["outcome"] |= scoring.is_late(self._catalog, cells).astype("uint8") * outcomes.LATE
        cells = scoring.with_day_and_exclusions(self._catalog, cells, self._exclusions)

        hours = minutes.merge_hours(cells, "track", "day")
        targets = frames.concat([hours.assign(series=0), self._last_actuals(keys, actuals)])
        cells = cells[["track", "day", "hour", "group", "outcome", "count", *SUMS]]
        return cells, targets[list(TARGET_COLUMNS)]

    def _with_tracks(self, keys: ParsedKeys, cells: pd.DataFrame) -> pd.DataFrame:
        firsts = cells[["key", "target_time", "issued_at"]]
        if keys.derives_horizons:
            lasts = firsts.assign(target_time=cells["last_target"], issued_at=cells["last_issue"])
            both = keys.with_tracks(pd.concat([firsts, lasts], ignore_index=True))
            ids = both[: len(cells)]
            if (ids["track"] != both["track"][len(cells) :].to_numpy()).any():
                raise MixedHorizonsError
        else:
            ids = keys.with_tracks(firsts.drop_duplicates("key")).set_index("key", drop=False)
            ids = ids.loc[cells["key"]].set_axis(cells.index)
        for track, key in ids[["track", "key"]].drop_duplicates().itertuples(index=False):
            if (spelling := keys.spelling(key)) not in self.spellings[track]:
                self.spellings[track].append(spelling)
        return cells.assign(track=ids["track"], group=ids["group"])

    def _last_actuals(self, keys: ParsedKeys, cells: pd.DataFrame) -> pd.DataFrame:
        """For each series and day, the last target that has an actual."""
        day = times.to_wall(cells["last_target"], self._table.zone) // times.DAY
        actuals = cells.assign(series=keys.series_ids(cells["key"]), day=day)
        last = actuals.groupby(["series", "day"], as_index=False).agg(start=("last_target", "max"))
        return last.assign(track=0, minutes=0, count=0)

    def _count_fates(self, keys: ParsedKeys, cells: pd.DataFrame) -> None:
        counts: dict[Any, int] = cells.groupby("fate")["count"].sum().to_dict()
        self.fates.counts.update(counts)
        rejected = cells.loc[cells["fate"].isin(REASONS), ["fate", "key", "target_time", "count"]]
        room = MOST_EXAMPLES - len(self.fates.examples)
        for fate, key, target, count in rejected.head(room).itertuples(index=False):
            where = f"{keys.track_text(key)} at {times.instant_text(target, self._table.zone)}"
            more = f", and {count - 1:,} more in that hour" if count > 1 else ""
            self.fates.examples.append((REASONS[fate], f"{where}{more}".strip()))


def _is_last_day(calendar: Calendar, wall: Ints) -> Ints:
    return calendar.period.is_last_day(wall) * int(not calendar.period.is_fixed)
