"""Each track's result, and the details of those that get a page."""

import pandas as pd

from ... import frames, times
from ...levels import DIGITS
from ...metrics import aggregate, backtests, exceptions
from ...metrics.definitions import COUNTS
from ...stats import outcomes
from ...stats.detectable import detectable
from ...text.export import records
from . import verdicts
from .episodes import observations, runs_by_track, worst_episodes
from .figures import FigureMaker
from .results import AlternativeFigures, Backtests, Totals, TrackDetails, TrackResult
from .rows import score_columns
from .schema import from_json_rows

# A period this short has too few months for a trend, so its weeks are given too.
_WEEKLY_UP_TO = 120


def track_results(
    figures: FigureMaker, rows: pd.DataFrame, monthly: pd.DataFrame, effects: pd.DataFrame
) -> dict[int, TrackResult]:
    """From whole tracks' rows, their totals by month and their design effects. None has a page."""
    terms, catalog, table = figures.terms, figures.catalog, _judged(figures, rows, effects)
    numbers, targets = table.index.tolist(), backtests.by_target(catalog, rows)
    table["backtests"] = _backtests(targets, table["level"])
    table["months"] = pd.Series(figures.by_date(monthly, effects))
    table["backtests_at_hour"] = table["without_exclusions"] = table["raw_bounds"] = None
    if sub_daily := [n for n in numbers if catalog.period_of(catalog.tracks[n]).sub_daily]:
        at_hour = backtests.at_hour(catalog, targets, terms.backtest_hour)
        table["backtests_at_hour"] = _backtests(at_hour, table["level"]).loc[sub_daily]
    if has_exclusions := table.index[table["excluded"] > 0].tolist():
        unexcluded = rows.assign(outcome=outcomes.without(rows["outcome"], outcomes.EXCLUDED))
        table["without_exclusions"] = _alternative(figures, unexcluded, has_exclusions)
    if served := [n for n in numbers if terms.tracks[n].served]:
        raw = {name: rows.get(f"raw_{name}", rows[name]) for name in score_columns()}
        table["raw_bounds"] = _alternative(figures, rows.assign(**raw), served)
    table["exception_count"], table["exceptions"] = exceptions.exception_counts(catalog, rows), None
    if itemised := [n for n in numbers if exceptions.is_itemised(catalog, catalog.tracks[n])]:
        runs = exceptions.exceptions(catalog, frames.keep(rows, rows["track"].isin(itemised)))
        listed = runs_by_track(catalog, runs)
        table["exceptions"] = pd.Series({n: listed[n] for n in itemised}, dtype=object)
    return dict(zip(numbers, figures.typed(TrackResult, table.assign(page=None)), strict=True))


def _backtests(targets: pd.DataFrame, levels: pd.Series) -> pd.Series:
    tests = from_json_rows(Backtests, records(backtests.tests_of(targets, levels)))
    return pd.Series(tests, levels.index, object)


def _judged(figures: FigureMaker, rows: pd.DataFrame, effects: pd.DataFrame) -> pd.DataFrame:
    """The plain fields of `TrackResult`, indexed by track."""
    table = figures.summarise(aggregate.add_up(rows, ["track"]), ["track"], effects)
    table = figures.terms.track_table.join(table.set_index("track"), how="right")
    table["horizon"] = table["horizon"].mask(table["horizon"] == "")
    for side in ("below", "above"):
        missed = pd.Series((COUNTS["n_active"] & COUNTS[side])[rows["outcome"]])
        misses = missed.groupby(rows["track"]).sum().astype("Int64")
        table[f"{side}_active"] = misses.where(table[side].notna())
    table["due"] = table[list(Totals.model_fields)[1:]].sum(axis=1)
    table["scored_share"] = table["n"] / (table["due"] - table["excluded"])
    table["floor"] = [round(max(f, 0), DIGITS) for f in table["level"] - table["tolerance"]]
    table["design_effect"] = table["effect"]
    table["observations"] = table["n_active"] / table["effect"]
    chance = verdicts.chance_intervals(figures.catalog, rows, figures.past(table.index.tolist()))
    table = table.join(chance[["low", "high", "observations", "freedom"]].add_prefix("chance_"))
    table["past_periods"] = chance["past_periods"].astype("Int64")
    # With the zero-width rows. It rests on the period alone.
    whole = frames.keep(rows, rows["track"].isin(table.index[table["zero_width"] > 0]))
    whole = whole.assign(outcome=outcomes.without(whole["outcome"], outcomes.SHAPE))
    intervals = verdicts.period_intervals(figures.catalog, whole)
    table = table.join(intervals[["low", "high"]].add_prefix("all_rows_"))
    table = table.join(verdicts.judge(table, figures.terms.least_scored))
    smallest, likely = detectable(
        table["floor"], table["chance_observations"], table["chance_freedom"]
    )
    table["smallest_shortfall"] = table["level"] - smallest
    table["likely_shortfall"] = table["level"] - likely
    return table


def _alternative(figures: FigureMaker, rows: pd.DataFrame, tracks: list[int]) -> pd.Series:
    totals = aggregate.add_up(rows, ["track"])
    table = figures.summarise(totals, ["track"]).set_index("track").loc[tracks]
    return pd.Series(figures.typed(AlternativeFigures, table), tracks, object)


def track_details(
    figures: FigureMaker, rows: pd.DataFrame, effects: pd.DataFrame
) -> dict[int, TrackDetails]:
    """For each track of the rows, which are all that it has."""
    terms, catalog = figures.terms, figures.catalog
    short = terms.last - terms.first < _WEEKLY_UP_TO
    days = catalog.per_track(rows["track"], lambda track: catalog.period_of(track).days, float)
    sub_daily = catalog.per_track(rows["track"], lambda t: catalog.period_of(t).sub_daily, bool)
    weekly = frames.keep(rows, short & (days <= 7))
    first = catalog.per_track(
        weekly["track"], lambda t: times.day_number(terms.tracks[t.id].first_week or terms.since)
    )
    monday = (weekly["day"] - times.weekday(weekly["day"])).clip(lower=first)
    totals = aggregate.add_up(weekly.assign(start=monday), ["track", "start"])
    weeks = figures.by_date(totals, effects)
    hours = figures.by_value(frames.keep(rows, sub_daily), "hour")
    # A group that is part of a series' name has one value there, and so gives no slices.
    groups = {key: figures.by_value(rows, key) for key in terms.groups}
    episodes, drawn = worst_episodes(catalog, rows), observations(catalog, rows)
    return {
        n: TrackDetails(
            weeks=weeks.get(n),
            hours=hours.get(n),
            groups={key: by_track[n] for key, by_track in groups.items() if n in by_track},
            episodes=episodes[n],
            observations=drawn.get(n),
        )
        for n in rows["track"].unique().tolist()
    }
