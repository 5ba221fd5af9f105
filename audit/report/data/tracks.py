"""Each track's result, and the details of those that get a page."""

import pandas as pd

from ... import frames, times
from ...levels import DIGITS
from ...metrics import aggregate
from ...metrics.definitions import COUNTS, SUMS
from ...periods import Period
from ...stats import outcomes
from ...stats.design_effect import wilson
from ...stats.detectable import detectable
from ...store.catalog import Catalog, Track
from . import backtests, verdicts
from .episodes import worst_episodes
from .figures import FigureMaker
from .results import AlternativeFigures, Totals, TrackDetails, TrackResult

# A period this short has too few months for a trend, so its weeks are given too.
_WEEKLY_UP_TO = 120


def track_results(
    figures: FigureMaker, rows: pd.DataFrame, monthly: pd.DataFrame, effects: pd.DataFrame
) -> dict[int, TrackResult]:
    """From whole tracks' rows, their totals by month and their design effects. None has a page."""
    terms, catalog, table = figures.terms, figures.catalog, _judged(figures, rows, effects)
    numbers, targets = table.index.tolist(), backtests.by_target(catalog, rows)
    table["backtests"] = backtests.backtest(targets, table["level"])
    table["months"] = pd.Series(figures.by_date(monthly, effects))
    table["backtests_at_hour"] = table["without_exclusions"] = table["raw_bounds"] = None
    if sub_daily := [n for n in numbers if _period(catalog, catalog.tracks[n]).sub_daily]:
        at_hour = backtests.at_hour(catalog, targets, terms.backtest_hour)
        table["backtests_at_hour"] = backtests.backtest(at_hour, table["level"]).loc[sub_daily]
    if has_exclusions := table.index[table["excluded"] > 0].tolist():
        unexcluded = rows.assign(outcome=without_flag(rows, outcomes.EXCLUDED))
        table["without_exclusions"] = _alternative(figures, unexcluded, has_exclusions)
    if served := [n for n in numbers if terms.tracks[n].served]:
        raw = {name: rows.get(f"raw_{name}", rows[name]) for name in ("outcome", *SUMS)}
        table["raw_bounds"] = _alternative(figures, rows.assign(**raw), served)
    return dict(zip(numbers, figures.typed(TrackResult, table.assign(page=None)), strict=True))


def _period(catalog: Catalog, track: Track) -> Period:
    return catalog.owner(track).calendar.period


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
    table["all_rows_low"], table["all_rows_high"] = _interval_of_all_rows(rows, table)
    table["verdict"], table["ground"] = verdicts.judge(table, figures.terms.least_scored)
    smallest, likely = detectable(table["floor"], table["observations"], table["freedom"])
    table["smallest_shortfall"] = table["level"] - smallest
    table["likely_shortfall"] = table["level"] - likely
    return table


def _interval_of_all_rows(rows: pd.DataFrame, tracks: pd.DataFrame) -> list[pd.Series]:
    """For tracks with zero-width rows, counting those too. It rests on the period alone."""
    tracks = tracks.loc[tracks["zero_width"] > 0, ["covered", "n"]]
    rows = rows.loc[rows["track"].isin(tracks.index), ["track", "day", "outcome"]]
    rows = rows.assign(outcome=without_flag(rows, outcomes.SHAPE))
    effects = aggregate.design_effects(aggregate.daily_misses(rows, ["track"]), ["track"])
    bounds = wilson(tracks["covered"], tracks["n"], effects["effect"], effects["freedom"])
    return [pd.Series(bound, tracks.index) for bound in bounds]


def _alternative(figures: FigureMaker, rows: pd.DataFrame, tracks: list[int]) -> pd.Series:
    totals = aggregate.add_up(rows, ["track"])
    table = figures.summarise(totals, ["track"]).set_index("track").loc[tracks]
    return pd.Series(figures.typed(AlternativeFigures, table), tracks, object)


def without_flag(rows: pd.DataFrame, flag: int) -> pd.Series:
    """The rows' outcomes, with some bits cleared."""
    return rows["outcome"] - (rows["outcome"] & flag)


def track_details(
    figures: FigureMaker, rows: pd.DataFrame, effects: pd.DataFrame
) -> dict[int, TrackDetails]:
    """For each track of the rows, which are all that it has."""
    terms, catalog = figures.terms, figures.catalog
    short = terms.last - terms.first < _WEEKLY_UP_TO
    days = catalog.per_track(rows["track"], lambda track: _period(catalog, track).days, float)
    sub_daily = catalog.per_track(rows["track"], lambda t: _period(catalog, t).sub_daily, bool)
    weekly = frames.keep(rows, short & (days <= 7))
    monday = (weekly["day"] - times.weekday(weekly["day"])).clip(lower=terms.first)
    totals = aggregate.add_up(weekly.assign(start=monday), ["track", "start"])
    weeks = figures.by_date(totals, effects)
    hours = figures.by_value(frames.keep(rows, sub_daily), "hour")
    # A group that is part of a series' name has one value there, and so gives no slices.
    groups = {key: figures.by_value(rows, key) for key in terms.groups}
    episodes = worst_episodes(catalog, rows)
    return {
        n: TrackDetails(
            weeks=weeks.get(n),
            hours=hours.get(n),
            groups={key: by_track[n] for key, by_track in groups.items() if n in by_track},
            episodes=episodes[n],
        )
        for n in rows["track"].unique().tolist()
    }
