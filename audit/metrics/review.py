"""A calendar period beside the one before it: what was delivered, and the largest episodes."""

from collections.abc import Callable, Sequence

import pandas as pd
import sqlalchemy as sa

from .. import frames, times
from ..errors import InputError
from ..labels import TRACK_KEYS, Labels, Where
from ..levels import DIGITS
from ..named_periods import LENGTHS, days_of, label, written_period
from ..stats.outcomes import is_miss
from ..stats.rounding import rows_agree
from ..store import explanations
from ..store.catalog import SET, Catalog, Track
from ..store.spans import Spans
from ..units import energy_unit
from . import exceptions
from .costs import costs_of, currency_of, needs_features, with_miss_totals
from .coverage import coverage
from .rows import with_track_keys
from .scoring import Viewpoint
from .selection import Selection
from .written_dates import written_days

_FIGURES = (
    *("n", "n_active", "picp", "picp_active", "mpiw", "shortfall", "surplus"),
    *("shortfall_energy", "surplus_energy", "cost", "mae", "rmse", "bias"),
)
_MOST_EPISODES = 10


def periods(catalog: Catalog, tracks: Sequence[Track], length: str) -> pd.PeriodIndex:
    """Those from the first forecast to the newest that has an actual."""
    if length not in LENGTHS:
        raise InputError(f"{length!r:.40} is not a length. Choose from {', '.join(LENGTHS)}.")
    first, last = _scored_days(catalog, tracks)
    return pd.period_range(first, last, freq=LENGTHS[length][0])


def _scored_days(catalog: Catalog, tracks: Sequence[Track]) -> list[str]:
    spans = Spans.of(catalog, [t for t in tracks if catalog.owner(t).last_actual is not None])
    if not len(spans):
        raise InputError("No forecast has its actual yet, so there is nothing to review.")
    newest = catalog.per_track(spans.owner, lambda track: catalog.owner(track).last_actual)
    last = catalog.track_calendars(spans.owner).local_day(newest).clip(spans.first, spans.last)
    first, last = (written_days(catalog, spans.owner, days) for days in (spans.first, last))
    return [str(times.date_of(day)) for day in (first.min(), last.max())]


def parse_period(catalog: Catalog, tracks: Sequence[Track], text: str) -> pd.Period:
    """A length alone means the newest period that is over, or else the only one."""
    if text in LENGTHS:
        known = periods(catalog, tracks, text)
        is_over = str(known[-1].end_time.date()) == _scored_days(catalog, tracks)[1]
        return known[-1 if is_over or len(known) == 1 else -2]
    return written_period(text)


def during(where: Where, period: pd.Period) -> Selection:
    return Selection.parse(where, *days_of(label(period)))


def review(
    connection: sa.Connection,
    catalog: Catalog,
    where: Where,
    period: pd.Period,
    tolerance: Callable[[Labels, float], float],
) -> pd.DataFrame:
    """Each track's figures in the period and before it, those furthest under their floor first."""
    tracks = Selection(where).tracks(catalog)
    floors = [
        round(max(t.level - tolerance(catalog.labels(t), t.level), 0), DIGITS) for t in tracks
    ]
    table = _described(connection, catalog, tracks)
    table = table.assign(period=label(period), period_before=label(period - 1), floor=floors)
    for suffix, days in (("", period), ("_before", period - 1)):
        figures = _figures(connection, catalog, table, during(where, days))
        # As in a report, zero-width rows cannot help a track.
        least = figures[["picp", "picp_active"]].min(axis=1).round(DIGITS)
        is_judged = (least < table["floor"]) | (figures["n_active"] > 0)
        figures["delivered"] = (least >= table["floor"]).astype("boolean").where(is_judged)
        table = table.join(figures.add_suffix(suffix))
    table = table[(table["n"] > 0) | (table["n_before"] > 0)]
    order = ((table["picp_active"] - table["floor"]) / (1 - table["level"])).sort_values(
        kind="stable"
    )
    return table.loc[order.index].reset_index(drop=True)


def served_against_raw(
    connection: sa.Connection, catalog: Catalog, selection: Selection
) -> pd.DataFrame:
    """For each track whose served bounds differed: the raw ones `_before`, and those `_after`."""
    tracks = [track for track in selection.tracks(catalog) if track.has_served]
    table = _described(connection, catalog, tracks)
    if not tracks:
        return table
    where = Where({**selection.where.values, "series": tuple(table["series"].unique())})
    selection = Selection(where, selection.first, selection.last)
    raw, served = (_figures(connection, catalog, table, selection, raw=r) for r in (True, False))
    table = table.join([served[["n"]], raw.add_suffix("_before"), served.add_suffix("_after")])
    compared = ["picp", "mpiw", "shortfall", "surplus"]
    is_same = rows_agree(raw[compared], served[compared], share=1e-5, size=1e-8, blanks=True)
    return frames.keep(table, ~is_same)


def largest_episodes(
    connection: sa.Connection, catalog: Catalog, selection: Selection, tracks: Sequence[Track]
) -> pd.DataFrame:
    """Runs of misses, by cost if all have one currency, else by size, across units by misses."""
    costs, bands = costs_of(connection), [track for track in tracks if track.kind != SET]
    features, spans = needs_features(catalog, costs, bands), selection.spans(catalog, bands)
    parts = []
    for rows in exceptions.scan_misses(connection, catalog, selection, spans, features=features):
        if len(runs := exceptions.episodes(catalog, rows)):
            misses = with_miss_totals(catalog, frames.keep(rows, is_miss(rows["outcome"])), costs)
            parts.append(runs.assign(**_totals_by_run(runs, misses)))
    if not parts:
        return pd.DataFrame()
    runs = frames.sort_by(frames.concat(parts), ["track", "first"])
    runs = exceptions.with_explanations(catalog, runs, explanations.read(connection, catalog))
    units = {t.id: energy_unit(catalog.owner(t).unit) or catalog.owner(t).unit for t in bands}
    runs["unit"] = runs["track"].map(units)
    runs["currency"] = runs["track"].map({t.id: currency_of(catalog, costs, t) for t in bands})
    if runs["cost"].notna().all() and runs["currency"].nunique(dropna=False) == 1:
        runs = runs.nlargest(_MOST_EPISODES, "cost")
    else:
        runs = runs.nlargest(_MOST_EPISODES, "size" if len({*units.values()}) == 1 else "misses")
    ends = {e: exceptions.target_texts(catalog, runs["track"], runs[e]) for e in ("first", "last")}
    listed = ["track", *ends, "misses", "above", "size", "unit", "cost", "currency"]
    listed += ["status", "explanation"]
    return with_track_keys(catalog, runs.assign(**ends)[listed]).drop(columns="track")


def _totals_by_run(runs: pd.DataFrame, misses: pd.DataFrame) -> dict[str, pd.Series]:
    first, last = (frames.time_line(runs["track"], runs[end]) for end in ("first", "last"))
    at = frames.time_line(misses["track"], misses["target_time"])
    run = first.searchsorted(at, "right") - 1
    inside = (run >= 0) & (at <= last[run])
    sums = misses.loc[inside, ["outside", "cost"]].groupby(run[inside]).sum(skipna=False)
    return {"size": sums["outside"], "cost": sums["cost"]}


def _described(
    connection: sa.Connection, catalog: Catalog, tracks: Sequence[Track]
) -> pd.DataFrame:
    costs = costs_of(connection)
    return pd.DataFrame(map(catalog.track_keys, tracks), columns=list(TRACK_KEYS)).assign(
        track_id=[track.id for track in tracks],
        unit=pd.array([None if t.kind == SET else catalog.owner(t).unit for t in tracks], "str"),
        currency=pd.array([currency_of(catalog, costs, track) for track in tracks], "str"),
    )


def _figures(
    connection: sa.Connection,
    catalog: Catalog,
    tracks: pd.DataFrame,
    selection: Selection,
    *,
    raw: bool = False,
) -> pd.DataFrame:
    """A row for each of the `tracks`, in their order."""
    keys, types = list(TRACK_KEYS), dict.fromkeys(TRACK_KEYS[:3], "str")
    pieces = coverage(connection, catalog, keys, selection, Viewpoint(raw=raw), intervals=False)
    table = frames.join_pieces(pieces)
    table = tracks[keys].astype(types).merge(table.astype(types), "left", on=keys)
    counts = {name: table[name].fillna(0).astype("int64") for name in ("n", "n_active")}
    return table[list(_FIGURES)].assign(**counts)
