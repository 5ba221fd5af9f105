"""The outlook for each track and day: of the forecasts that await their actuals, or in replay."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import pandas as pd
import sqlalchemy as sa

from .. import frames, times
from ..array_types import Bools, Ints
from ..metrics.rows import in_order, with_track_keys
from ..metrics.selection import Selection
from ..metrics.written_dates import written_days
from ..stats.outlook import RECENT_DAYS, judge_day
from ..store.catalog import Catalog, Track
from ..store.retirements import retired_on
from ..store.spans import Spans
from ..text.outlook import reason_words
from .logs import FOREVER, OutcomeLog, read_logs, runs_of
from .models import SETTLING_DAYS, Models

MOST_WATCHED_IN_PLACE = 2_000_000


class _Day(NamedTuple):
    track_id: int
    day: int
    forecasts: int
    expected_coverage: float
    at_risk: bool
    reason: str | None
    n: int
    covered: int


def watched(catalog: Catalog) -> Spans:
    """What is looked at unasked. A fit fetches rows, so a large source in place is left out."""
    tracks, sizes = catalog.audited_tracks(), Counter[str | None]()
    for track in tracks:
        sizes[catalog.owner(track).source] += track.rows
    large = {source for source, rows in sizes.items() if source and rows > MOST_WATCHED_IN_PLACE}
    return Spans.of(catalog, [t for t in tracks if catalog.owner(t).source not in large])


def outlook(
    connection: sa.Connection,
    catalog: Catalog,
    spans: Spans,
    models: Models,
    now: int,
    *,
    only_at_risk: bool = False,
) -> pd.DataFrame:
    """Of the pending forecasts after their series' newest actual. An older one is just a gap."""

    def start(track: Track) -> int:
        newest = catalog.owner(track).last_actual
        return min(track.first_target if newest is None else newest, now)

    def pending_days(log: OutcomeLog) -> list[Ints]:
        last = retired_on(log.track)
        is_due = (log.day >= first_days[log.track.id]) & (last is None or log.day <= last)
        awaits = (log.known == FOREVER) & (log.revised == FOREVER)
        days = _by_day(log, awaits & is_due & (log.target_time >= start(log.track)))
        return [rows for rows in days if not only_at_risk or _may_be_at_risk(log, rows, models)]

    starts = catalog.track_calendars(spans.owner).local_day(catalog.per_track(spans.owner, start))
    spans = Spans(spans.owner, spans.first.clip(min=starts), spans.last)
    spans = spans.take(spans.first <= spans.last).of_tracks(
        catalog, lambda t: t.last_target > start(t) or not catalog.owner(t).last_actual
    )
    first_days = dict(zip(spans.owner.tolist(), spans.first.tolist(), strict=True))
    judged = _judged_in(connection, catalog, spans, spans, pending_days, models)
    days = [day for day in judged if day.at_risk or not only_at_risk]
    table = _table(catalog, _typed(days)).drop(columns=["n", "covered"])
    return table.sort_values("at_risk", ascending=False, kind="stable", ignore_index=True)


def replay(connection: sa.Connection, catalog: Catalog, selection: Selection) -> pd.DataFrame:
    """Each day that has actuals, as it looked at issue, and what it came to."""
    spans, models = selection.spans(catalog), Models(connection, catalog)

    def newest_versions(batch: Spans, log: OutcomeLog) -> list[Ints]:
        chosen = batch.holds(log.track.id, log.day)
        return _by_day(log, chosen & (log.revised == FOREVER))

    tables = [_typed([])]
    for batch in spans.in_batches(catalog):
        models.forget(but={*batch.owner.tolist()})
        days_of = partial(newest_versions, batch)
        judged = _judged_in(connection, catalog, batch, spans, days_of, models)
        tables.append(_typed([day for day in judged if day.n]))
    table = _table(catalog, frames.concat(tables))
    table.insert(len(table.columns) - 1, "picp", table["covered"] / table["n"])
    return table


def score(replayed: pd.DataFrame) -> pd.DataFrame:
    """Per level, how the days that were flagged turned out, and how the others did."""
    n, expected = replayed["n"], replayed["expected_coverage"]
    judged = replayed.assign(days=1, expected=expected * n, foretold=n * expected.notna())
    sums = judged[expected.notna() | judged["at_risk"]].groupby(
        ["level", "at_risk"], as_index=False
    )
    table = sums[["days", "n", "covered", "expected", "foretold"]].sum()
    return table.assign(
        share_of_days=table["days"] / table.groupby("level")["days"].transform("sum"),
        expected_coverage=table["expected"] / table["foretold"],
        picp=table["covered"] / table["n"],
    ).drop(columns=["expected", "foretold"])


def _by_day(log: OutcomeLog, chosen: Bools) -> list[Ints]:
    rows = chosen.nonzero()[0]
    return runs_of(rows, log.day[rows])


def _judged_in(
    connection: sa.Connection,
    catalog: Catalog,
    spans: Spans,
    selected: Spans,
    days_of: Callable[[OutcomeLog], list[Ints]],
    models: Models,
) -> Iterator[_Day]:
    """A track is read for its issue times, and again if those need days beyond its `spans`.

    Nothing is read from after the `selected` days.
    """
    allowed = Spans(selected.owner, selected.of_all_days().first, selected.last)
    allowed_days = _days_by_track(allowed.only(spans.owner).logged(catalog))
    read_days, to_read = _days_by_track(spans), []
    for log in read_logs(connection, catalog, spans):
        if not (days := days_of(log)):
            continue
        (first, last), track = _days_needed(log, days, models), log.track.id
        first, last = max(first, allowed_days[track][0]), min(last, allowed_days[track][1])
        if read_days[track][0] <= first and last <= read_days[track][1]:
            yield from _judged(log, days, models)
        else:
            to_read.append((track, first, last))
    for log in read_logs(connection, catalog, Spans.listed(to_read)):
        yield from _judged(log, days_of(log), models)


def _days_by_track(spans: Spans) -> dict[int, tuple[int, int]]:
    return {track: (first, last) for track, first, last in spans.to_frame().to_numpy().tolist()}


def _days_needed(log: OutcomeLog, days: Sequence[Ints], models: Models) -> tuple[int, int]:
    first = min(log.day[0], *(_first_day_needed(log, rows, models) for rows in days))
    last = max(log.day[-1], log.issued.max() // times.DAY + 1)  # later, for a nowcast
    return first, last


def _may_be_at_risk(log: OutcomeLog, rows: Ints, models: Models) -> bool:
    """Most days of a fleet are cleared by a saved model, and their history need not be read."""
    model = models.known(log.track, models.day_of_fit(log.track, int(log.issued[rows].min())))
    if model is None:
        return True
    none = log.missed[:0]
    day = judge_day(model, log.features(rows), len(rows), log.alpha, {}, none, none)
    return bool(day.spot or day.records)


def _first_day_needed(log: OutcomeLog, rows: Ints, models: Models) -> int:
    """To fit a model, or else to see whether a record has fallen since, and the recent days."""
    issued = int(log.issued[rows].min())
    fitted_on, recent = models.day_of_fit(log.track, issued), issued // times.DAY - RECENT_DAYS
    if (model := models.known(log.track, fitted_on)) is None:
        return models.first_day(log.track, fitted_on)
    is_record = model.passed_ends(log.features(rows))
    return min(recent, fitted_on - SETTLING_DAYS) if is_record else recent


def _judged(log: OutcomeLog, days: Iterable[Ints], models: Models) -> Iterator[_Day]:
    for rows in days:
        issued = int(log.issued[rows].min())
        fitted_on = models.day_of_fit(log.track, issued)
        model, features, later = models.of(log, fitted_on), log.features(rows), rows[:0]
        if model.passed_ends(features):
            later = log.known_since(fitted_on - SETTLING_DAYS + 1, issued)
        recent = log.missed[log.known_since(issued // times.DAY - RECENT_DAYS, issued)]
        since_fit = log.features(later), log.missed[later]
        day = judge_day(model, features, len(rows), log.alpha, *since_fit, recent)
        scored = int((log.known[rows] < FOREVER).sum())
        yield _Day(
            log.track.id,
            int(log.day[rows[0]]),
            len(rows),
            day.expected_coverage,
            bool(day.spot or day.records),
            reason_words(day),
            scored,
            scored - int(log.missed[rows].sum()),
        )


def _typed(days: Sequence[_Day]) -> pd.DataFrame:
    types = _Day.__annotations__ | {"reason": "str"}
    return pd.DataFrame(days, columns=list(_Day._fields)).astype(types)


def _table(catalog: Catalog, table: pd.DataFrame) -> pd.DataFrame:
    table["day"] = times.day_text(written_days(catalog, table["track_id"], table["day"]))
    return by_track(catalog, table)


def by_track(catalog: Catalog, table: pd.DataFrame) -> pd.DataFrame:
    """In the order of the tracks, whose keys come first and whose `track_id` comes last."""
    tracks = in_order(catalog, catalog.tracks_in(table["track_id"]))
    rank = pd.Index([track.id for track in tracks]).get_indexer(pd.Index(table["track_id"]))
    table = table.take(rank.argsort(kind="stable")).rename(columns={"track_id": "track"})
    table = with_track_keys(catalog, table).astype({"level": float})
    return table.assign(track_id=table["track"]).drop(columns="track")
