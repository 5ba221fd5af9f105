"""Days, hours and periods in words."""

from functools import cache

from ..times import date_of, instant_text

# Not strftime's, which follow the locale.
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@cache
def iso_day(day: int | None) -> str | None:
    return None if day is None else date_of(day).isoformat()


def iso_time(instant: int | None) -> str | None:
    return None if instant is None else instant_text(instant)


@cache
def day_words(day: int) -> str:
    moment = date_of(day)
    return f"{moment.day} {MONTHS[moment.month - 1]} {moment.year}"


def clock_time(iso: str) -> str:
    """Such as "2024-01-31 17:00"."""
    return iso[: len("2024-01-31T17:00")].replace("T", " ")


def period_words(count: int, period_days: int) -> str:
    word = {1: "day", 7: "week", 31: "month"}.get(period_days, "period")
    return word if count == 1 else f"{count} {word}s"


def hour_range(first: int, end: int) -> str:
    return f"{first:02}:00-{end or 24:02}:00"
