"""The Track page: what is wrong with one track, where, since when, and what to do."""

from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from covaudit import times
from covaudit.actions.audit import Audit
from covaudit.charts import coverage as coverage_charts
from covaudit.charts import rows as row_charts
from covaudit.charts.palette import GREY
from covaudit.errors import InputError
from covaudit.metrics.definitions import METRICS, Form
from covaudit.text.dates import day_words, period_words
from covaudit.text.metrics import TOTALS, total_text
from covaudit.text.numbers import counted, level_words, percent

from ... import links, picker, session, widgets, words
from ...parts import part, tabs
from ...picker import ChosenTrack
from ...widgets import KeyFigure
from ...words import badge
from .. import quantiles
from . import context, exceptions, outlook, row_tables, slices, suggestion
from .date_range import DateRange, days_in, pick_range

_HISTORY_PERIODS = 180
_SHARPNESS = {Form.TWO_SIDED: "width", Form.ONE_SIDED: "pinball loss", Form.SET: "set size"}
_UNSCORED = ("pending", "missing", "late", "excluded")
# These have a place in the tiles and notes below. Any other metric gets a tile of its own.
_COUNTS = ("n", "n_active", "covered", "above", "below", "zero_width", "crossed", "unbounded")
_SHARES = ("picp", "picp_active", "picp_low", "picp_high")
_SIZES = ("mpiw", "interval_score", "shortfall_energy", "surplus_energy", "mae", "rmse", "bias")
_PLACED = {*_COUNTS, *_SHARES, *_UNSCORED, *_SIZES, *TOTALS}


def render() -> None:
    track = picker.pick_track()
    day = links.day_parameter("day")
    status, alerts = _status_and_alerts(track, day)
    past = f"As it stood on {day_words(times.day_number(day))}: " if day else ""
    if status["state"] == "retired":
        state = words.tag("span", "retired", kind="badge", tone=GREY)
        past = f"Nothing is due after {day_words(int(status['retired_on']))}. At its end: "
    else:
        state = badge(status["state"], stale=status["stale"])
    words.headline(track.name, " ", state, detail=past + status["reason"])
    context.alerts(track, status, day)
    advice = st.container()
    _chosen_days(track, status, alerts, day)
    # The advice takes replays of the whole log, which the figures need not wait for.
    with advice:
        with words.errors_shown():
            outlook.warn(track, day)
        with words.errors_shown():
            suggestion.advise(track, status, day)
    session.keep_fresh()


@part
def _chosen_days(track: ChosenTrack, status: Any, alerts: pd.DataFrame, day: date | None) -> None:
    if links.day_parameter("day") != day:  # its box is among these, and changes the whole page
        st.rerun()
    days = pick_range(track, status["as_of"], day)
    if (totals := days.cached(Audit.coverage)).empty:
        raise InputError(f"This track has no forecast {days.words}. Choose other days.")
    total = totals.iloc[0]
    _key_figures(track, status, total)
    if total["excluded"]:
        context.exclusions(days, total)
    if (row_days := days.for_rows) != days:
        words.notice(
            "These days hold too many rows to show at once. The band, coverage by width, the map "
            f"of misses, the quantiles, the episodes and the rows are those {row_days.words}. "
            "Set To for earlier ones."
        )
    if track.sets:
        slices.render_sets(days)
    else:
        _band(track, row_days.rows(), alerts, outlook.days(row_days, day))
    contents: dict[str, Callable[[], None]] = {
        "Where it fails": partial(slices.render, days, total),
        "Over time": partial(_over_time, days, status, alerts, total),
        "Weak spots": partial(outlook.render, track, day),
        "Quantiles": partial(_quantiles, row_days),
        "Correction": partial(suggestion.render, days, day),
        "Exceptions": partial(exceptions.render, row_days),
        "Rows": partial(row_tables.render, row_days),
    }
    if track.sets:
        del contents["Quantiles"]
    tabs(contents)


def _over_time(days: DateRange, status: Any, alerts: pd.DataFrame, total: Any) -> None:
    _rolling(days, status, alerts)
    slices.render_miss_map(days, total)


def _quantiles(days: DateRange) -> None:
    all_levels = {key: value for key, value in days.track.where.items() if key != "level"}
    table = days.cached(Audit.quantiles, ["model"], where=all_levels)
    if table.empty:
        words.say(f"No quantile has been scored {days.words}.")
    quantiles.render(table, f"{days.track.name} quantiles")


def _status_and_alerts(track: ChosenTrack, day: date | None) -> tuple[Any, pd.DataFrame]:
    current = session.fleet(day)
    status = current.tracks[current.tracks["track_id"] == track.id]
    if status.empty and (day or date.max) >= track.first_day:
        status = current.retired[current.retired["track_id"] == track.id]
    if status.empty:
        links.past_day_box()
        raise InputError(f"This track begins on {track.first_day}. Choose a later day.")
    alerts = current.alerts[current.alerts["track_id"].isin([track.id])]
    return status.iloc[0], alerts[alerts["fired_on"] <= str(day or date.max)]


def _band(
    track: ChosenTrack, rows: pd.DataFrame, alerts: pd.DataFrame, risks: pd.DataFrame
) -> None:
    detail = "The band is shaded and the actual is the line. "
    if track.period.sub_daily:
        detail += f"Times are {track.clock}."
    else:
        detail += "Each period is drawn at its first day."
    if len(rows) > row_charts.MOST_ROWS:
        detail += " Thinned for drawing; every miss is under a mark."
    if risks["at_risk"].any():
        detail += " Amber days were at risk when their forecasts were issued."
    words.section("The band and what happened", detail=detail)
    widgets.chart(
        row_charts.band_chart, rows, track.unit, alerts, risks, alt="The band and the actuals"
    )


def _rolling(days: DateRange, status: Any, alerts: pd.DataFrame) -> None:
    track, periods = days.track, session.audit().settings.policy.window
    first = min(days.first, days.last - timedelta(_HISTORY_PERIODS * track.period.days))
    rolling = days.cached(Audit.rolling, days_in(periods, track.period), since=first)
    rolling = rolling[rolling["day"] <= str(status["as_of"])]
    if not rolling["n_active"].any():
        words.say("No forecast has been scored in these days.")
        return
    window = f"Over the trailing {period_words(periods, track.period.days)}"
    left, right = st.columns(2, gap="large")
    with left:
        detail = f"{window}, with its 95% interval. Dashed: target. Dotted: floor."
        widgets.section_with_download("Rolling coverage", detail, rolling, f"{track.name} rolling")
        widgets.chart(
            coverage_charts.rolling_chart,
            rolling,
            track.level,
            floor=status["floor"],
            alerts=alerts,
            alt="Rolling coverage",
        )
    name = _SHARPNESS[track.form]
    with right:
        words.section(f"Rolling mean {name}", detail=f"{window}.")
        title = "Classes" if track.sets else track.unit or name.capitalize()
        widgets.chart(
            coverage_charts.rolling_figure_chart,
            rolling,
            track.sharpness_metric,
            title,
            alt=f"Rolling mean {name}",
        )


def _key_figures(track: ChosenTrack, status: Any, total: Any) -> None:
    """`status` is the track's row of `status`, and `total` its row of `coverage`."""
    interval = f"{percent(total['picp_low'])} to {percent(total['picp_high'])}"
    if track.sets:
        sides = f"of {counted(total['n'], 'set')}"
    else:
        sides = f"{total['above']:,} above, {total['below']:,} below"
    reasons = ", ".join(f"{total[name]:,} {name}" for name in _UNSCORED if total[name])
    unscored = sum(total[name] for name in _UNSCORED)
    widgets.key_figures(
        KeyFigure(
            "Recent coverage",
            percent(status["picp_recent"]),
            f"of {status['n_recent']:,} · target {level_words(track.level)}",
            "The newest week, or as many periods as hold 30 rows. The state goes by this.",
        ),
        KeyFigure(
            "Coverage in this range",
            percent(total["picp_active"]),
            f"of {total['n_active']:,} · {interval}" if total["n_active"] else "nothing scored",
            "PICP with its 95% interval, which allows for misses that come in runs.",
        ),
        KeyFigure("Misses", f"{total['n'] - total['covered']:,}", sides),
        _sharpness(track, total),
        *_sizes(track, total),
        *(
            KeyFigure(track.label(name), track.text(name, total[name]), help=metric.description)
            for name, metric in METRICS.items()
            if name not in _PLACED and track.form in metric.forms
        ),
        KeyFigure("Not scored", f"{unscored:,}", reasons or "nothing left out"),
    )
    if notes := _caveats(total):
        words.aside(" ".join(notes))


def _sharpness(track: ChosenTrack, total: Any) -> KeyFigure:
    name = track.sharpness_metric
    label, value = track.label(name), track.text(name, total[name])
    if track.sets:
        return KeyFigure(label, value, "classes")
    if track.one_sided:
        return KeyFigure(label, value, "a one-sided bound has no width")
    score = track.text("interval_score", total["interval_score"])
    hint = "MPIW. The interval score adds a penalty for each miss; lower is better."
    return KeyFigure(label, value, f"interval score {score}", hint)


def _sizes(track: ChosenTrack, total: Any) -> list[KeyFigure]:
    """Each tile that has a value."""
    above, below, cost = (total_text(name, total, track.unit) for name in TOTALS)
    mae, rmse, bias = (track.text(name, total[name]) for name in ("mae", "rmse", "bias"))
    tiles = {
        "shortfall": (above, f"above the band · {below} below"),
        "cost": (cost, "of the misses and the band"),
        "mae": (mae, f"RMSE {rmse} · bias {bias}"),
    }
    return [
        KeyFigure(track.label(name), *texts, METRICS[name].description)
        for name, texts in tiles.items()
        if pd.notna(total[name])
    ]


def _caveats(total: Any) -> list[str]:
    notes = []
    if total["zero_width"]:
        notes.append(
            "Coverage, unlike the count of misses, leaves out "
            f"{counted(total['zero_width'], 'zero-width row')}; "
            f"with them it is {percent(total['picp'])} of {total['n']:,}."
        )
    if total["crossed"]:
        notes.append(f"Crossed bounds, which count as misses: {total['crossed']:,}.")
    if total["unbounded"]:
        notes.append(f"Infinite bands, which are left out of the width: {total['unbounded']:,}.")
    return notes
