"""States in plain words."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..stats.rolling import FEWEST_ROWS
from ..stats.slices import ZERO_WIDTH, Slice, groups_among
from .dates import day_words, hour_range, period_words
from .names import some_of
from .numbers import level_words

if TYPE_CHECKING:
    from ..stats.states import RecentCoverage


def state_reason(
    coverage: "RecentCoverage", level: float, floor: float, period_days: int, has_tails: bool
) -> str:
    """Why a monitor without an open alert is in its state."""
    state, rows, misses = coverage.state, coverage.rows, coverage.misses
    if not rows:
        return "No forecast with a band has been scored yet."
    if state == "thin":
        return f"Too little data: {rows - misses} of {rows} covered; it takes {FEWEST_ROWS} to say."
    if state == "wide" and coverage.lasting_low <= level:
        clear = period_words(coverage.clear_periods, period_days)
        return f"Lastingly over the {level_words(level)} target: no miss in the last {clear}."
    if state in ("narrow", "wide"):
        return (
            f"Lastingly {'over' if state == 'wide' else 'under'} the {level_words(level)} target: "
            f"{coverage.lasting_picp:.1%} of {coverage.lasting_rows:,} covered over the last "
            f"{period_words(coverage.lasting_periods, period_days)} "
            f"(95% interval {coverage.lasting_low:.1%} to {coverage.lasting_high:.1%})."
        )
    periods = period_words(coverage.periods, period_days)
    text = f"{coverage.picp:.1%} of {rows:,} covered over the last {periods}"
    if state == "slip":
        text += f", under the floor of {floor:.1%}."
        text += f" {side_words(misses, coverage.above)}." * has_tails
        if coverage.as_bad > 0:
            return f"{text} It has been this low {coverage.as_bad:.1%} of the time."
        return text + " No earlier stretch was this low." * (coverage.as_bad == 0)
    if coverage.picp < floor - 1e-9:
        return f"{text}: under the floor of {floor:.1%}, but only by one miss."
    if coverage.wide_but_for_ties:
        return f"{text}. Actuals that lie on a bound, as counts do, explain the high coverage."
    if coverage.usual_low >= 0:
        ends = dict.fromkeys(f"{end:.1%}" for end in (coverage.usual_low, coverage.usual_high))
        text += f"; {' to '.join(ends)} is usual here"
    return f"{text}."


def slice_words(names: Sequence[str]) -> str:
    """Such as "at 17:00-20:00 and where weather=hot"."""
    hours = {hour for name in names if (hour := Slice.parse(name).hour) is not None}
    runs = []
    for first in sorted(hour for hour in hours if (hour - 1) % 24 not in hours):
        length = next(n for n in range(1, 25) if (first + n) % 24 not in hours)
        runs.append(hour_range(first, (first + length) % 24))
    parts = [f"at {', '.join(runs) or 'every hour'}"] if hours else []
    parts += ["on zero-width rows"] * (ZERO_WIDTH in names)
    if groups := groups_among(names):
        parts.append(f"where {some_of(groups)}")
    return " and ".join(parts)


def outage_words(what: str, since: int, series: Sequence[str]) -> str:
    """`series` names the series of each overdue track."""
    text, names = overdue_words(what, since), some_of(sorted(set(series)))
    return f"{text} This affects {len(series):,} tracks of {names}." if len(series) > 1 else text


def overdue_words(what: str, since: int) -> str:
    return f"{what.capitalize()} are overdue, from {day_words(since)} on."


def side_words(misses: int, above: int) -> str:
    side, count = ("above", above) if 2 * above >= misses else ("below", misses - above)
    return f"{count:,} of {misses:,} misses were {side} the band"
