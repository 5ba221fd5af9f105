import numpy as np
import pandas as pd
import pytest

from covaudit.conformal.leads import lead_of
from covaudit.periods import Calendar, Period


def issued(horizon, period, target):
    stamp = pd.Timestamp(target, tz="Europe/Brussels")
    day = (stamp.tz_localize(None) - pd.Timestamp(0)).days
    calendar = Calendar("Europe/Brussels", Period.parse(period))
    lead = lead_of(horizon, calendar.period)
    (at,) = lead.issue_times(calendar, np.array([int(stamp.timestamp())]), np.array([day]))
    return lead, f"{pd.Timestamp(at, unit='s', tz='Europe/Brussels'):%m-%d %H:%M}"


@pytest.mark.parametrize(
    ("horizons", "period", "target", "expected"),
    [
        (
            "14|14.0|h14|t+14|step 14|14d|14 days|2 weeks|2 wk ahead|P14D|D+14|1-14",
            "1d",
            "2024-04-05",
            "03-22 00:00",
        ),
        (
            "14 days 00:00:00|two weeks ahead|14-step-ahead|day 14|8-14 days",
            "1d",
            "2024-04-05",
            "03-22 00:00",
        ),
        (
            "day-ahead|DayAhead|day_ahead|DA|D+1|D-1|day-ahead-11h|next day",
            "15m",
            "2024-04-01 13:15",
            "03-31 00:00",
        ),
        ("week-ahead|weekahead|7d|W+1", "15m", "2024-04-05 13:15", "03-29 00:00"),
        ("hour-ahead|1h|60min|60m|PT1H", "15m", "2024-04-05 13:15", "04-05 12:15"),
        ("intraday|D+0", "1h", "2024-04-05 13:00", "04-05 00:00"),
        ("3|3mo|3m|3 months|quarter-ahead|M+3", "1mo", "2024-05-01", "02-01 00:00"),
        ("0|-1", "1w", "2024-04-07", "04-07 00:00"),
        ("2", "1w", "2024-04-07", "03-24 00:00"),
    ],
)
def test_a_horizon_tells_the_earliest_issue_that_it_allows(horizons, period, target, expected):
    for horizon in horizons.split("|"):
        lead, at = issued(horizon, period, target)
        assert (horizon, at, lead.basis, lead.longest) == (horizon, expected, "horizon", None)


@pytest.mark.parametrize(
    "horizon", ["", "short", "most-recent", "v2", "20240101", "9" * 30, "run 3b"]
)
def test_other_names_tell_nothing(horizon):
    lead, at = issued(horizon, "1d", "2024-04-05")
    assert (at, lead.basis, lead.longest) == ("04-05 00:00", "assumed", 14 * 86400)


@pytest.mark.parametrize(
    ("horizon", "period", "longest_hours"), [("2", "1h", 72), ("24", "15m", 24), ("48", "1h", None)]
)
def test_a_bare_number_on_a_series_within_days_may_count_days_or_hours(
    horizon, period, longest_hours
):
    lead = lead_of(horizon, Period.parse(period))
    assert lead.seconds == int(horizon) * Period.parse(period).seconds
    assert lead.longest == (longest_hours and longest_hours * 3600)
