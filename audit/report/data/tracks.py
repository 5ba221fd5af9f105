"""Each track's result, and the details of those that get a page."""

from collections.abc import Callable

import pandas as pd

from ... import frames, times
from ...levels import DIGITS
from ...metrics import aggregate
from ...metrics.definitions import COUNTS, SUMS
from ...stats import outcomes
from ...stats.design_effect import wilson
from ...stats.detectable import detectable
from ...store.catalog import Series
from . import backtests, verdicts
from .episodes import worst_episodes
from .figures import FigureMaker
from .results import AlternativeFigures, Totals, TrackDetails, TrackResult
from .terms import Terms

# A period this short has too few months for a trend, so its weeks are given too.
_WEEKLY_UP_TO = 120


def track_results(
    terms: Terms,
    figures: FigureMaker,
    rows: pd.DataFrame,
    monthly: pd.DataFrame,
    effects: pd.DataFrame,
) -> dict[int, TrackResult]:
    """From whole tracks' rows, their totals by month and their design effects. None has a page."""
    catalog, table = figures.catalog, _judged(terms, figures, rows, effects)
    numbers = table.index.tolist()
    targets = backtests.by_target(catalog, rows)
    table["backtests"] = backtests.backtest(targets, table["level"])
    at_hour = backtests.at_hour(catalog, targets, terms.backtest_hour)
    sub_daily = [n for n in numbers if catalog.owner(catalog.tracks[n]).calendar.period.sub_daily]
    table["backtests_at_hour"] = backtests.backtest(at_hour, table["level"]).loc[sub_daily]
    table["months"] = pd.Series(figures.by_date(monthly, effects))
    table["without_exclusions"] = table["raw_bounds"] = table["page"] = None
    if has_exclusions := table.index[table["excluded"] > 0].tolist():
        unexcluded = rows.assign(outcome=without_flag(rows, outcomes.EXCLUDED))
        table["without_exclusions"] = _alternative(figures, unexcluded, has_exclusions)
    if served := [n for n in numbers if terms.tracks[n].served]:
        raw = {name: rows.get(f"raw_{name}", rows[name]) for name in ("outcome", *SUMS)}
        table["raw_bounds"] = _alternative(figures, rows.assign(**raw), served)
    return dict(zip(numbers, figures.typed(TrackResult, table), strict=True))


def _judged(
    terms: Terms, figures: FigureMaker, rows: pd.DataFrame, effects: pd.DataFrame
) -> pd.DataFrame:
    """The plain fields of `TrackResult`, indexed by track."""
    table = figures.of_rows(rows, ["track"], effects).set_index("track")
    table = terms.track_table(table.index.tolist()).join(table)
    table["horizon"] = table["horizon"].mask(table["horizon"] == "")
    active = figures.of_rows(rows.assign(count=COUNTS["n_active"][rows["outcome"]]), ["track"])
    table["below_active"], table["above_active"] = active["below"].array, active["above"].array
    table["due"] = table[list(Totals.model_fields)[1:]].sum(axis=1)
    table["scored_share"] = table["n"] / (table["due"] - table["excluded"])
    table["floor"] = [round(max(f, 0), DIGITS) for f in table["level"] - table["tolerance"]]
    table["design_effect"] = table["effect"]
    table["observations"] = table["n_active"] / table["effect"]
    table["all_rows_low"], table["all_rows_high"] = _interval_of_all_rows(rows, table)
    table["verdict"], table["ground"] = verdicts.judge(table, terms.least_scored)
    smallest, likely = detectable(table["floor"], table["observations"], table["freedom"])
    table["smallest_shortfall"] = table["level"] - smallest
    table["likely_shortfall"] = table["level"] - likely
    return table


def _interval_of_all_rows(rows: pd.DataFrame, tracks: pd.DataFrame) -> list[pd.Series]:
    """For tracks with zero-width rows, counting those too. It rests on the period alone."""
    tracks = tracks.loc[tracks["zero_width"] > 0, ["covered", "n"]]
    rows = rows.loc[rows["track"].isin(tracks.index), ["track", "day", "outcome"]]
    daily = aggregate.daily_misses(
        rows.assign(outcome=without_flag(rows, outcomes.SHAPE)), ["track"]
    )
    effects = aggregate.design_effects(daily, ["track"])
    bounds = wilson(tracks["covered"], tracks["n"], effects["effect"], effects["freedom"])
    return [pd.Series(bound, tracks.index) for bound in bounds]


def _alternative(figures: FigureMaker, rows: pd.DataFrame, tracks: list[int]) -> pd.Series:
    table = figures.of_rows(rows, ["track"]).set_index("track").loc[tracks]
    return pd.Series(figures.typed(AlternativeFigures, table), tracks, object)


def without_flag(rows: pd.DataFrame, flag: int) -> pd.Series:
    """The rows' outcomes, with some bits cleared."""
    return rows["outcome"] - (rows["outcome"] & flag)


def track_details(
    terms: Terms, figures: FigureMaker, rows: pd.DataFrame, effects: pd.DataFrame
) -> dict[int, TrackDetails]:
    """For each track of the rows, which are all that it has."""
    catalog = figures.catalog

    def of_tracks(wanted: Callable[[Series], bool]) -> pd.DataFrame:
        chosen = catalog.per_track(rows["track"], lambda t: wanted(catalog.owner(t)), bool)
        return frames.keep(rows, chosen)

    short = terms.last - terms.first < _WEEKLY_UP_TO
    weekly = of_tracks(lambda series: short and series.calendar.period.days <= 7)
    monday = (weekly["day"] - times.weekday(weekly["day"])).clip(lower=terms.first)
    totals = aggregate.add_up(weekly.assign(start=monday), ["track", "start"])
    weeks = figures.by_date(totals, effects)
    hours = figures.by_value(of_tracks(lambda series: series.calendar.period.sub_daily), "hour")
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
