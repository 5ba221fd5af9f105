"""What was delivered comes first, and a worse period never gets a kinder verdict."""

import numpy as np
import pandas as pd
import pytest
from bundles import daily_log, issue
from hypothesis import given, settings
from hypothesis import strategies as st
from logs import hourly_log

from covaudit.report.data import verdicts
from covaudit.stats import chance, outcomes
from covaudit.store.catalog import Catalog, Series, Track

pytestmark = pytest.mark.usefixtures("undrawn")

QUARTER = {"since": "2024-12-31", "until": "2025-03-30"}
FLOOR = 0.866667


def judged(missed, past, zero_width=0):
    """For tracks by days by rows. The first `zero_width` rows of each day have no width."""
    tracks = [Track(n, 1, f"m{n}", "", 0.9) for n in range(len(missed))]
    catalog = Catalog([Series(1, "north", period="1h")], tracks)

    def rows_of(misses):
        track, day, row = np.indices(misses.shape).reshape(3, -1)
        outcome = misses.ravel() * outcomes.ABOVE + (row < zero_width) * outcomes.ZERO_WIDTH
        return pd.DataFrame({"track": track, "day": day, "outcome": outcome})

    rows, active = rows_of(missed), ~missed[:, :, zero_width:]
    earlier = verdicts.aggregate.daily_misses(rows_of(past), ["track"])
    whole = verdicts.period_intervals(catalog, rows.assign(outcome=rows["outcome"] & outcomes.SIDE))
    table = verdicts.chance_intervals(catalog, rows, earlier).add_prefix("chance_")
    table = table.join(whole.add_prefix("all_rows_")).assign(
        floor=FLOOR,
        scored_share=1,
        covered=(~missed).sum((1, 2)),
        picp=(~missed).mean((1, 2)),
        covered_active=active.sum((1, 2)),
        picp_active=active.mean((1, 2)),
        n_active=active[0].size,
        zero_width=zero_width * missed.shape[1],
    )
    return table.join(verdicts.judge(table, 0.8))


@settings(max_examples=40, deadline=None)
@given(
    seed=st.integers(0, 2**32),
    days=st.sampled_from([5, 19, 20, 90, 250]),
    past_days=st.sampled_from([0, 30, 200]),
    shape=st.sampled_from([(1, 0), (24, 0), (24, 8), (24, 23)]),
    rate=st.sampled_from([0, 0.05, 0.1, 0.15]),
)
def test_turning_hits_into_misses_never_improves_a_verdict(seed, days, past_days, shape, rate):
    random, (per_day, zero_width) = np.random.default_rng(seed), shape
    steps = [random.random((days, per_day)) < rate]
    for _ in range(29):  # lone rows, whole days, or the rows of the best days
        lone, run = random.random((days, per_day)) < 0.02, np.zeros((days, 1), bool)
        run[(first := random.integers(days)) : first + random.integers(1, 2 + days // 10)] = True
        best = (steps[-1].mean(1) <= steps[-1].mean())[:, None] & (random.random(lone.shape) < 0.1)
        steps.append(steps[-1] | (lone, run, best)[random.integers(3)])
    past = np.tile(random.random((past_days, per_day)) < 0.1, (len(steps), 1, 1))
    table = judged(np.array(steps), past, zero_width)
    assert table["verdict"].map(verdicts.VERDICTS.index).is_monotonic_decreasing
    assert table["delivered"].is_monotonic_decreasing
    assert (table[["chance_low", "chance_high"]].diff().max() < 1e-9).all()


@pytest.mark.slow
@pytest.mark.parametrize("past_days", [0, 365])
@pytest.mark.parametrize("day_share", [0, 0.5])
@pytest.mark.parametrize("memory", [0, 0.5])
def test_a_track_on_its_floor_seldom_gets_either_verdict(past_days, day_share, memory):
    from scipy.signal import lfilter
    from scipy.special import ndtri

    random = np.random.default_rng(0)

    def misses(days, coverage):
        shocks = lfilter(
            [(1 - memory**2) ** 0.5], [1, -memory], random.normal(size=(1000, days + 9))
        )
        noise = random.normal(size=(1000, days, 24)) * (1 - day_share) ** 0.5
        return abs(shocks[:, 9:, None] * day_share**0.5 + noise) > ndtri((1 + coverage) / 2)

    shares = judged(misses(90, FLOOR), misses(past_days, 0.9))["verdict"].value_counts(
        normalize=True
    )
    print(past_days, day_share, memory, shares.to_dict())
    assert shares.drop("inconclusive").max() < 0.045


def test_a_fault_in_the_past_is_left_out_with_the_days_around_it():
    misses = np.where((np.arange(100) >= 40) & (np.arange(100) < 60), 24, 2)
    ones = np.ones(100, int)
    healthy = chance.is_healthy(ones, 24 * ones, misses, 0.1 * ones, ones)
    # Six days without a hit put a fortnight over 42%.
    assert np.flatnonzero(~healthy).tolist() == list(range(32, 68))


@pytest.mark.parametrize("past_fault", [False, True])
def test_twenty_days_at_zero_are_judged_no_better_than_an_even_shortfall(sqlite_audit, past_fault):
    random, hours = np.random.default_rng(1), np.arange(455 * 24)
    day, usual = hours // 24, random.random(len(hours)) < 0.1
    usual |= past_fault & (day >= 200) & (day < 230)
    even = np.where(day < 365, usual, random.random(len(hours)) < 0.186)
    for name, missed in (("even", even), ("outage", usual | ((day >= 400) & (day < 420)))):
        sqlite_audit.ingest(hourly_log(455, series=name, misses=hours[missed]))
    made = issue(sqlite_audit, **QUARTER)
    assert [track["verdict"] for track in made.results["tracks"]] == ["not met"] * 2
    assert "Both tracks fell short of their floor. The worst, outage" in made.text
    assert sqlite_audit.reports()[["delivered", "fell_short"]].to_numpy().tolist() == [[0, 2]]


@pytest.mark.parametrize(
    ("misses", "says"),
    [
        (
            0,
            "Delivered: covered 100.00% against a floor of 98.67%. Green zone: 0 exceptions in 250",
        ),
        (7, "Fell short: covered 97.20% against a floor of 98.67%. Yellow zone: 7 exceptions"),
    ],
)
def test_a_daily_bound_has_its_basel_zone_in_the_headline(sqlite_audit, misses, says):
    sqlite_audit.ingest(daily_log(250, misses=range(5, 5 + 30 * misses, 30), level=0.99))
    assert says in issue(sqlite_audit).text


def test_the_first_page_says_whether_a_daily_bounds_exceptions_cluster(sqlite_audit):
    sqlite_audit.ingest(daily_log(250, misses=[35, 36, 66, 67, 68, 150, 201], level=0.99))
    first_page = issue(sqlite_audit).text.partition("Period 1 January")[0]
    assert "a p-value of 0.019. 3 exceptions directly followed another" in first_page


def test_a_bound_for_ten_days_ahead_has_no_zone_beside_its_verdict(sqlite_audit):
    sqlite_audit.ingest(daily_log(250, level=0.99, horizon="10"))
    assert "Basel zone" not in issue(sqlite_audit).text


def test_a_track_exactly_on_its_floor_has_delivered(sqlite_audit):
    sqlite_audit.ingest(daily_log(15, misses=[3, 9]))
    assert issue(sqlite_audit).track["delivered"] is True


@pytest.mark.slow
def test_victorias_heatwave_quarter_leads_with_its_shortfall(sqlite_audit, real_data):
    sqlite_audit.ingest(real_data / "victoria_load" / "day_ahead.csv", unit="MW")
    text = issue(sqlite_audit, since="2014-01-01", until="2014-03-31").text
    assert (
        "The worst, victoria, split, day-ahead, 90%, covered 78.4% against a floor of 86.7%" in text
    )
