"""The days that the Track page shows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.errors import InputError
from covaudit.periods import Period
from covaudit.text.dates import period_words
from covaudit.times import DAY

from ... import links, session
from ...picker import ChosenTrack, start_of_newest

_PERIODS = (7, 30, 90, 365)
_ALL = "all"
# Forecasts that still wait for their actuals are shown this far ahead.
_PERIODS_AHEAD = 7
_MOST_ROWS = 600_000  # a year of minutes, and what the page can hold at once


@dataclass(frozen=True)
class DateRange:
    track: ChosenTrack
    first: date
    last: date
    zero_width: bool | None = None  # whether splits count such rows; None if there are none

    @property
    def words(self) -> str:
        return f"from {self.first} to {self.last}"

    @property
    def for_rows(self) -> "DateRange":
        """The newest of these days, if their rows are too many. Roll-ups answer for any range."""
        span = self.track.first_day, self.track.last_day
        first = start_of_newest(self.last, _MOST_ROWS, of=self.track.forecasts, span=span)
        return self if first <= max(self.first, span[0]) else replace(self, first=first)

    def cached(
        self, action: Callable[..., pd.DataFrame], *arguments: Any, **options: Any
    ) -> pd.DataFrame:
        """`session.cached` for this track in these days."""
        options = {"where": self.track.where, "since": self.first, "until": self.last} | options
        return session.cached(action, *arguments, **options)

    def rows(self) -> pd.DataFrame:
        return session.rows(where=self.track.where, since=self.first, until=self.last)

    def cells(self, key: str, **options: Any) -> pd.DataFrame:
        return self.cached(Audit.judged_cells, key, zero_width=bool(self.zero_width), **options)


def days_in(periods: int, period: Period) -> int:
    """Days that, counted back from a period's first day, hold the starts of so many periods."""
    return periods if period.days == 1 else round(period.seconds / DAY * (periods - 0.5))


def _as_dated(track: ChosenTrack, first_day: str) -> date:
    """A week or a month goes by its last day where the track's own days do."""
    day, period = date.fromisoformat(first_day), track.period
    if period.is_fixed:
        return day + timedelta((track.last_day - day).days % period.days)
    is_moved = period.ends_on(track.last_day) and period.ends_on(day - timedelta(1))
    return period.last_date(day) if is_moved else day


def pick_range(track: ChosenTrack, as_of: str | float, day: date | None) -> DateRange:
    """Counted back from the newest scored day, unless the visitor gives dates."""
    newest = _as_dated(track, as_of) if isinstance(as_of, str) else track.last_day
    has_dates = "since" in st.query_params
    labels = {str(n): f"Last {period_words(n, track.period.days)}" for n in _PERIODS}
    labels[_ALL] = "Everything"
    usual = "30" if track.period.sub_daily else "90"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        length = links.select_box(
            "Show", "last", [*labels], usual, format_func=labels.get, disabled=has_dates, width=170
        )
        since = links.date_box("From", "since", width=150)
        until = links.date_box("To", "until", width=150)
        st.space("stretch")
        links.past_day_box()
    ahead = newest + timedelta(_PERIODS_AHEAD * track.period.days)
    last = min(until or ahead, day or date.max, track.last_day)
    first = track.first_day
    if length != _ALL:
        back = timedelta(days_in(int(str(length)), track.period) - 1)
        first = max(first, max(first, min(last, newest)) - back)
    first = since or first
    if first > last:
        raise InputError(
            f"There are no days from {first} to {last}. This track runs from "
            f"{track.first_day} to {track.last_day}."
        )
    return DateRange(track, first, last)
