import numpy as np
import pandas as pd
import pytest

from covaudit.periods import Period
from covaudit.series.horizon import horizon_name, infer_scheme, leads
from covaudit.series.stamp_sets import NO_STAMPS

HOUR = 3600


def scheme_of(times_of_day, days=30, jitter=0, period="1h"):
    random = np.random.default_rng(0)
    issues = np.add.outer(np.arange(days) * 24 * HOUR, np.array(times_of_day) * HOUR).ravel()
    issues = (issues + random.uniform(-jitter, jitter, len(issues)) * 60).astype(int) // 60 * 60
    return infer_scheme(NO_STAMPS.add(np.unique(issues)), Period.parse(period))


@pytest.mark.parametrize(
    ("times_of_day", "options", "scheme"),
    [
        ([9], {}, "days"),
        ([9], {"jitter": 50}, "days"),
        ([9, 9.2], {}, "days"),
        ([9, 9.2], {"days": 1}, "days"),
        ([11, 18], {"jitter": 10}, "days 11:00 18:00"),
        ([0, 12], {"jitter": 5}, "days 00:00 12:00 +90min"),
        ([9, 10], {"days": 1}, "1h"),
        ([0, 6, 12, 18], {"jitter": 10}, "1h +10min"),
        (range(8, 18), {}, "1h"),
        (np.arange(96) / 4, {"period": "15m"}, "15m"),
        ([9], {"period": "1d"}, "1d"),
    ],
)
def test_the_scheme_follows_from_the_issue_times(times_of_day, options, scheme):
    assert scheme_of(times_of_day, **options) == scheme


@pytest.mark.parametrize(
    ("scheme", "issued", "target", "horizon"),
    [
        ("days", "01-01 09:00", "01-01 23:00", "D+0"),
        ("days", "01-01 09:01", "01-02 00:00", "D+1"),
        ("days 11:00 18:00", "01-01 17:40", "01-03 05:00", "D+2 18:00"),
        ("1h", "01-01 09:00", "01-01 10:00", "1"),
        ("1h", "01-01 10:50", "01-01 13:00", "3"),
    ],
)
def test_a_horizon_counts_local_days_or_periods(scheme, issued, target, horizon):
    instants = (
        np.array([int(pd.Timestamp(f"2024-{at}+10:00").timestamp())]) for at in (issued, target)
    )
    (lead,) = leads(scheme, "Australia/Brisbane", None, *instants)
    assert horizon_name(scheme, lead) == horizon


@pytest.mark.parametrize("stray", [11, 18])
@pytest.mark.parametrize(("alone", "scheme"), [(0, "days 11:00 18:00"), (20, "days 11:00* 18:00")])
def test_a_stray_issue_long_ago_renames_no_run(stray, alone, scheme):
    days = np.arange(300, 360) * 24
    issues = np.sort([stray, *(days + 11), *(days[alone:] + 18)]) * HOUR
    assert infer_scheme(NO_STAMPS.add(issues), Period.parse("1h")) == scheme


def test_hourly_issues_keep_their_leads_though_the_first_load_holds_one(sqlite_audit):
    issues = pd.date_range("2024-01-01 20:00", periods=24 * 50, freq="h")
    log = pd.concat(
        pd.DataFrame(
            {"issued_at": issues, "target_time": issues + pd.Timedelta(hours=lead)}
        ).assign(level=0.9, lower=0, upper=58 if lead == 6 else 90)
        for lead in range(1, 7)
    )
    hours = (log["target_time"] - issues[0]) // pd.Timedelta(hours=1)
    log["actual"] = hours * 37 % 100 + 0.5  # each of 0.5 to 99.5 equally often
    for rows in (log.loc[0], log.drop(0)):
        sqlite_audit.ingest(rows)
    picp = sqlite_audit.coverage().set_index("horizon")["picp"].to_dict()
    assert picp == pytest.approx(dict.fromkeys("12345", 0.9) | {"6": 0.58})
    assert sqlite_audit.check().query("state == 'alert'")["horizon"].tolist() == ["6"]


@pytest.mark.parametrize("one_by_one", [False, True])
def test_two_daily_issues_make_two_tracks_for_each_day_ahead(sqlite_audit, one_by_one):
    issues = [
        pd.DataFrame({"target_time": pd.date_range(day, periods=72, freq="h")[24:]}).assign(
            issued_at=day + pd.Timedelta(hours=hour), level=0.9, lower=0, upper=2, actual=1
        )
        for day in pd.date_range("2024-01-01", periods=5)
        for hour in (11, 18)
    ]
    for rows in issues if one_by_one else [pd.concat(issues)]:
        sqlite_audit.ingest(rows)
    tracks = ["D+1 11:00", "D+1 18:00", "D+2 11:00", "D+2 18:00"]
    assert sqlite_audit.coverage().set_index("horizon")["n"].to_dict() == dict.fromkeys(tracks, 120)
