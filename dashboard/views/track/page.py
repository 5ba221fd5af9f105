"""The Track page: what is wrong with one track, where, since when, and what to do."""

from datetime import date, timedelta
from typing import Any

import pandas as pd
import streamlit as st

from covaudit import times
from covaudit.actions.audit import Audit
from covaudit.charts import coverage as coverage_charts
from covaudit.charts import rows as row_charts
from covaudit.errors import InputError
from covaudit.text.loads import counted
from covaudit.text.numbers import amount, level_words, percent
from covaudit.text.states import day_words, period_words

from ... import fleet, links, picker, session, widgets, words
from ...markup import badge
from ...picker import Picked
from ...widgets import KeyFigure
from . import rows as track_rows
from . import slices, suggestion
from .date_range import Range, days_in, pick_range

_HISTORY_PERIODS = 180


def render() -> None:
    track = picker.pick_track()
    day = links.asked_day("day")
    found = fleet.current(day)
    own = found.tracks[found.tracks["track_id"] == track.id]
    if own.empty:
        links.day("As it stood on", "day", width=150)
        raise InputError(f"This track begins on {track.first_day}. Choose a later day.")
    status = own.iloc[0]
    alerts = _alerts(found.alerts, track, day)
    state = badge(status["state"], stale=status["stale"])
    past = f"As it stood on {day_words(times.day_number(day))}: " if day else ""
    words.headline(track.name, " ", state, detail=past + status["reason"])
    with words.calmly():
        suggestion.advise(track, status, day)
    shown = pick_range(track, status["as_of"], day)
    total = shown.cached(Audit.coverage)
    if total.empty:
        raise InputError(f"This track has no forecast {shown.words}. Choose other days.")
    _figures(track, status, total.iloc[0])
    if (read := shown.readable) != shown:
        words.notice(
            "These days hold too many rows to show at once. The band, coverage by width, the map "
            f"of misses, the episodes and the rows are those {read.words}. Set To for earlier ones."
        )
    rows = session.audit().rows(where=track.where, since=read.first, until=read.last)
    if track.sets:
        slices.sets(shown)
    else:
        _band(track, rows, alerts)
    _history(shown, status, alerts)
    slices.render(shown)
    with words.calmly():
        suggestion.render(shown, status, day)
    track_rows.render(read, rows)
    fleet.keep_fresh()


def _alerts(alerts: pd.DataFrame, track: Picked, day: date | None) -> pd.DataFrame:
    own = alerts[alerts["track_id"].isin([track.id]) & (alerts["kind"] == "coverage")]
    own = own[~own["resolution"].fillna("").str.startswith("withdrawn")]
    return own[own["fired_on"] <= str(day or date.max)]


def _figures(track: Picked, status: Any, total: Any) -> None:
    misses = total["n"] - total["covered"]
    interval = f"{percent(total['picp_low'])} to {percent(total['picp_high'])}"
    shown = [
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
    ]
    sides = "" if track.sets else f"{total['above']:,} above, {total['below']:,} below"
    shown.append(KeyFigure("Misses", f"{misses:,}", sides or f"of {counted(total['n'], 'set')}"))
    if track.sets:
        shown.append(KeyFigure("Mean set size", amount(total["mpiw"]), "classes"))
    elif track.one_sided:
        loss = amount(total["interval_score"], track.unit)
        shown.append(KeyFigure("Pinball loss", loss, "a one-sided bound has no width"))
    else:
        shown.append(
            KeyFigure(
                "Mean width",
                amount(total["mpiw"], track.unit),
                f"interval score {amount(total['interval_score'], track.unit)}",
                "MPIW. The interval score adds a penalty for each miss; lower is better.",
            )
        )
    unscored = {name: total[name] for name in ("pending", "missing", "late", "excluded")}
    reasons = ", ".join(f"{count:,} {name}" for name, count in unscored.items() if count)
    shown.append(
        KeyFigure("Not scored", f"{sum(unscored.values()):,}", reasons or "nothing left out")
    )
    widgets.key_figures(*shown)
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
    if notes:
        words.say(" ".join(notes), quiet=True)


def _band(track: Picked, rows: pd.DataFrame, alerts: pd.DataFrame) -> None:
    thinned = " Thinned for drawing; every miss is under a mark." * (
        len(rows) > row_charts.MOST_ROWS
    )
    when = f"Times are {track.clock}."
    if not track.period.sub_daily:
        when = "Each period is drawn at its first day."
    when = f"The band is shaded and the actual is the line. {when}"
    words.section("The band and what happened", detail=f"{when}{thinned}")
    widgets.chart(row_charts.band_chart(rows, track.unit, alerts), alt="The band and the actuals")


def _history(shown: Range, status: Any, alerts: pd.DataFrame) -> None:
    track = shown.track
    periods = session.audit().settings.policy.window
    days = days_in(periods, track.period)
    first = min(shown.first, shown.last - timedelta(_HISTORY_PERIODS * track.period.days))
    rolling = session.cached(Audit.rolling, days, where=track.where, since=first, until=shown.last)
    rolling = rolling[rolling["day"] <= str(status["as_of"])]
    if not rolling["n_active"].any():
        return
    window = f"Over the trailing {period_words(periods, track.period.days)}"
    left, right = st.columns(2, gap="large")
    with left:
        detail = f"{window}, with its 95% interval. Dashed: target. Dotted: floor."
        widgets.section_with_download("Rolling coverage", detail, rolling, f"{track.name} rolling")
        drawn = coverage_charts.rolling_chart(
            rolling, track.level, floor=status["floor"], alerts=alerts
        )
        widgets.chart(drawn, alt="Rolling coverage")
    column = "interval_score" if track.one_sided else "mpiw"
    name = "set size" if track.sets else "pinball loss" if track.one_sided else "width"
    with right:
        words.section(f"Rolling mean {name}", detail=f"{window}.")
        title = "Classes" if track.sets else track.unit or name.capitalize()
        drawn = coverage_charts.rolling_figure_chart(rolling, column, title)
        widgets.chart(drawn, alt=f"Rolling mean {name}")
