import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bundles import Bundle, daily_log, issue, noisy_log
from logs import hourly_log

from covaudit.actions.audit import Audit
from covaudit.metrics.definitions import METRICS
from covaudit.report.data import compute, rows, snapshot
from covaudit.report.verification import verify
from covaudit.text.export import records

pytestmark = pytest.mark.usefixtures("undrawn")

MARCH = {"since": "2024-03-01", "until": "2024-03-31"}
SLICED = ("n", "picp", "picp_low", "picp_high", "mpiw")


def fleet():
    names = ["b10", "b2", "a"]
    logs = (noisy_log(95, series=n, seed=i, zone="Europe/Brussels") for i, n in enumerate(names))
    return pd.concat(logs, ignore_index=True)


def load(audit, log):
    audit.ingest(log, group="weather", timezone="Europe/Brussels")


def assert_alike(stated, asked, names):
    assert len(stated) == len(asked)
    for own, other in zip(stated, records(asked), strict=True):
        own, other = (np.array([row[name] for name in names], float) for row in (own, other))
        np.testing.assert_allclose(own, other, rtol=1e-9)


def test_figures_and_intervals_are_those_that_coverage_prints(sqlite_audit):
    audit = sqlite_audit
    load(audit, fleet())
    audit.exclude(since="2024-02-27", until="2024-03-03", reason="outage", where={"weather": "hot"})
    results = issue(audit, **MARCH).results
    assert_alike(results["tracks"], audit.coverage(**MARCH), METRICS)
    assert_alike(results["levels"], audit.coverage("level", **MARCH), ["picp_low", "picp_high"])
    page, one = results["tracks"][0]["page"], {"where": {"series": "a"}, **MARCH}
    assert_alike(page["hours"], audit.coverage("hour", **one), SLICED)
    assert_alike(page["groups"]["weather"], audit.coverage("weather", **one), SLICED)
    assert_alike(results["tracks"][0]["months"], audit.coverage("month", **one), SLICED)
    kept = [track["without_exclusions"] for track in results["tracks"]]
    assert_alike(kept, audit.coverage(ignore_exclusions=True, **MARCH), ["n", "picp"])
    assert verify("report.zip").sound


def test_conditions_on_rows_are_kept_and_what_they_left_out_is_counted(sqlite_audit):
    load(sqlite_audit, log := fleet())
    where = {"series": "a", "weather": "hot", "hour": [17, 18]}
    made = issue(sqlite_audit, where=where, **MARCH)
    assert_alike([made.track], sqlite_audit.coverage(where=where, **MARCH), SLICED)
    stamps = log["target_time"].dt
    kept = log[(log["series"] == "a") & (stamps.month == 3) & stamps.hour.isin([17, 18])]
    assert made.record["filtered_out"] == 743 - (kept["weather"] == "hot").sum()
    assert "2 tracks that the selection does not match." in made.text
    assert verify("report.zip").sound


def test_results_do_not_depend_on_row_order_loads_engine_or_batches(audit, clock, monkeypatch):
    log = fleet()
    log.loc[1500, ["lower", "actual"]] = -0.0
    with Audit("plain.db", clock=clock) as plain:
        load(plain, log)
        expected = issue(plain, "plain.zip", **MARCH)
    audit.ingest(daily_log(series="other", tag="x"), group="tag")
    audit.undo(1)
    load(audit, log[log["series"] == "a"].iloc[::-1])
    load(audit, log.sample(frac=1, random_state=1))
    monkeypatch.setattr(snapshot, "_BATCH_ROWS", 200)
    found = issue(audit, **MARCH)
    for name in ("rows.csv", "results.json"):
        assert found.files[name] == expected.files[name]
    monkeypatch.setattr(rows, "_BLOCK_BYTES", 5_000)
    monkeypatch.setattr(rows, "_BLOCKS_PER_PIECE", 2)
    monkeypatch.setattr(compute, "_BATCH_ROWS", 100)
    monkeypatch.setattr(compute, "_BATCH_TRACKS", 1)
    assert verify("report.zip").sound


@pytest.mark.slow
def test_another_machine_zone_and_hash_seed_issue_and_verify_the_same(sqlite_audit):
    def run(zone, seed, *arguments):
        env = os.environ | {"TZ": zone, "PYTHONHASHSEED": seed, "LC_ALL": "C"}
        command = [sys.executable, "-m", "covaudit", *arguments, "--store", "store.db"]
        subprocess.run(command, env=env, check=True, capture_output=True)

    load(sqlite_audit, fleet())
    run("Pacific/Kiritimati", "1", "report", "--out", "east.zip")
    run("America/Anchorage", "2", "report", "--out", "west.zip")
    run("America/Anchorage", "3", "verify", "east.zip", "--figures-only")
    assert Bundle("east.zip").files["results.json"] == Bundle("west.zip").files["results.json"]


def test_everything_due_is_reconciled_also_after_the_forecaster_stops(sqlite_audit):
    log = daily_log(20, misses=[0, 10])
    log["horizon"], log["issued_at"] = "next", log["target_time"] - pd.Timedelta(days=1)
    log.loc[5, "issued_at"] += pd.Timedelta(days=5)
    log.loc[[6, 7], "actual"] = np.nan
    sqlite_audit.ingest(log.drop(index=3))
    sqlite_audit.exclude(since="2024-01-10", until="2024-01-12", reason="storm")
    made = issue(sqlite_audit, since="2024-01-01", until="2024-01-31")
    totals = {"due": 31, "n": 13, "pending": 2, "missing": 12, "late": 1, "excluded": 3}
    assert made.results["totals"] == totals
    assert len(made.rows) == 31
    assert [made.results["exclusions"][0][n] for n in ("rows", "hits", "misses")] == [3, 2, 1]
    assert "AFTER the outcome was known" in made.text
    assert "1 exclusion made after the outcome" in made.text
    assert verify("report.zip").sound


def test_targets_are_not_missing_before_their_time(sqlite_audit, clock):
    clock.set("2024-01-05")
    sqlite_audit.ingest(daily_log(20))
    sqlite_audit.exclude(since="2024-01-10", until="2024-01-10", reason="planned work")
    clock.set("2024-01-23T12:00")
    made = issue(sqlite_audit, since="2024-01-01", until="2024-01-31")
    assert made.track["missing"] == 3
    assert "Provisional: the period has not ended" in made.text
    assert "before the outcome was known" in made.text
    assert "made after" not in made.text


def test_a_report_is_provisional_while_the_export_lags(sqlite_audit, clock):
    log = daily_log(91).drop(index=70)
    sqlite_audit.ingest(log[:-3])
    clock.set("2024-04-03")
    assert "Provisional: a log stops short" in issue(sqlite_audit, **MARCH).text
    sqlite_audit.ingest(log)
    made = issue(sqlite_audit, **MARCH)
    assert (made.track["missing"], made.record["final"]) == (1, True)


def test_a_silent_track_owes_the_next_period_and_is_then_retired(sqlite_audit):
    sqlite_audit.ingest(pd.concat([daily_log(100), daily_log(31, series="south")]))
    february = issue(sqlite_audit, since="2024-02-01", until="2024-02-29")
    silent = february.results["tracks"][1]
    assert (silent["missing"], silent["verdict"], silent["picp"]) == (29, "inconclusive", None)
    assert silent["backtests"]["kupiec_p"] is None
    assert verify("report.zip").sound
    april = issue(sqlite_audit, since="2024-04-01", until="2024-04-09")
    assert april.record["idle_examples"] == ["south, default, 90%"]


def test_backtests_skip_gaps_but_not_a_business_weekend(sqlite_audit):
    log = daily_log(28, misses=[4, 7, 15, 17])  # Friday and Monday; either side of a gap
    sqlite_audit.ingest(log[log["target_time"].dt.day_of_week < 5].drop(index=16))
    tests = issue(sqlite_audit).track["backtests"]
    assert [tests[n] for n in ("n", "misses", "n00", "n01", "n10", "n11")] == [19, 4, 12, 2, 2, 1]


def test_one_hour_is_tested_across_days_and_episodes_are_ranked(sqlite_audit):
    log = hourly_log(10, misses=[12, 36, *range(100, 105)])
    log.loc[200, "actual"] = -10
    sqlite_audit.ingest(log)
    track = issue(sqlite_audit).track
    noon = track["backtests_at_hour"]
    assert [noon[n] for n in ("n", "misses", "n00", "n01", "n10", "n11")] == [10, 2, 7, 0, 1, 1]
    longest, largest = track["page"]["episodes"][:2]
    assert longest == {
        "first": "2024-01-05T04:00:00+00:00",
        "last": "2024-01-05T08:00:00+00:00",
        "targets": 5,
        "misses": 5,
        "above": 5,
        "largest": 10,
        "size": 50,
    }
    assert (largest["targets"], largest["above"], largest["size"]) == (1, 0, 100)


def test_a_drifting_set_log_alerts_and_appears_rightly(sqlite_audit):
    days, cases = np.divmod(np.arange(3000), 30)
    offered = np.where(cases % 3, "low", "low|mid").astype(object)
    offered[cases == 29] = "[]"
    label = np.where((cases == 0) | ((days >= 50) & (cases < 14)), "high", "low")
    log = pd.DataFrame(
        {"series": "line", "level": 0.9, "case": [f"={c}" for c in cases], "actual": label}
        | {"target_time": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")}
        | {"prediction_set": offered}
    )
    sqlite_audit.ingest(log)
    sqlite_audit.check()
    made = issue(sqlite_audit, **MARCH)
    track = made.track
    assert (track["n"], track["covered"], track["mpiw"]) == (930, 465, pytest.approx(39 / 30))
    assert [track[n] for n in ("below", "above", "interval_score")] == [None] * 3
    groups = {k: {c["value"]: c["picp"] for c in v} for k, v in track["page"]["groups"].items()}
    assert groups["class"] == {"high": 0, "low": 15 / 16}
    assert groups["set_size"] == {"0": 0, "1": 10 / 19, "2": 0.5}
    assert "coverage" in [alert["kind"] for alert in made.record["alerts"]]
    assert "Mean set size 1.30" in made.text
    assert "Below the band" not in made.text
    assert "Interval score" not in made.text
    assert verify("report.zip").sound


def test_empty_sets_are_no_finding_where_coverage_holds(sqlite_audit):
    days, cases = np.divmod(np.arange(5000), 50)
    log = pd.DataFrame(
        {"case": cases, "target_time": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")}
    )
    sqlite_audit.ingest(log.assign(level=0.9, prediction_set=np.where(cases < 4, "[]", "0|1")))
    sqlite_audit.ingest(log.assign(actual=cases % 2))
    sqlite_audit.check()
    made = issue(sqlite_audit, **MARCH)
    assert (made.track["picp"], made.track["verdict"]) == (0.92, "met")
    assert [cell["n"] for cell in made.track["page"]["groups"]["class"]] == [775, 775]
    assert made.record["alerts"] == []
    assert "not everywhere" not in made.text
    assert verify("report.zip").sound


def test_a_one_sided_weekly_track_has_one_tail_and_a_pinball_loss(sqlite_audit):
    weeks = pd.date_range("2024-01-01", periods=20, freq="7D")
    log = pd.DataFrame({"target_time": weeks, "upper": 110.0, "actual": [130] * 2 + [100] * 18})
    sqlite_audit.ingest(log, set={"level": 0.99, "lower_quantile": 0, "upper_quantile": 0.99})
    made = issue(sqlite_audit)
    track = made.track
    assert (track["n"], track["above"], track["mpiw"], track["unbounded"]) == (20, 2, None, 0)
    assert track["interval_score"] == pytest.approx((2 * 0.99 * 20 + 18 * 0.01 * 10) / 20)
    assert (track["backtests"]["n11"], track["backtests_at_hour"]) == (1, None)
    assert "Above the band 2 (10.00%; target 1%) Pinball loss" in made.text
    assert "14 days" in made.text
    assert "Below the band" not in made.text
    assert verify("report.zip").sound


def test_served_bounds_are_judged_and_raw_ones_shown_beside_them(sqlite_audit):
    log = daily_log(40, misses=range(10, 40))
    log.loc[20:, ["served_lower", "served_upper"]] = 80.0, 125.0
    sqlite_audit.ingest(log)
    made = issue(sqlite_audit)
    assert (made.track["covered"], made.track["raw_bounds"]["covered"]) == (30, 10)
    assert "own bounds covered 25.0% of 40, with a mean width of 20." in made.text
    assert verify("report.zip").sound


def test_a_fleet_gets_a_summary_and_pages_for_its_worst_exceptions(tmp_path, clock):
    Path("covaudit.toml").write_text("[reports]\ntrack_pages = 2")
    spreads = [0.8, 3, 0.8, 2, 5, 0.8]
    with Audit("store.db", clock=clock) as audit:
        audit.ingest(
            pd.concat(noisy_log(30, series=f"s{i}", spread=s) for i, s in enumerate(spreads))
        )
        made = issue(audit)
    assert made.results["verdicts"] == {"met": 3, "not met": 3, "inconclusive": 0}
    assert [t["series"] for t in made.results["tracks"] if t["page"]] == ["s1", "s4"]
    assert "These 3 tracks did not show that they met their target. The first 2" in made.text


def test_a_fleet_without_exceptions_gets_no_page(clock):
    Path("covaudit.toml").write_text("[reports]\ntrack_pages = 1")
    with Audit("store.db", clock=clock) as audit:
        audit.ingest(pd.concat(noisy_log(30, series=name, spread=0.8) for name in "ab"))
        made = issue(audit)
    assert [track["page"] for track in made.results["tracks"]] == [None, None]
    assert "Every track met its target" in made.text


@pytest.mark.slow
def test_victoria_gives_its_known_answers(sqlite_audit, real_data):
    sqlite_audit.ingest(real_data / "victoria_load" / "day_ahead.csv", group="weather")
    cqr, split = issue(sqlite_audit).results["tracks"]
    assert (cqr["n"], cqr["covered"], split["covered"]) == (17496, 15918, 15519)
    assert cqr["mpiw"] == pytest.approx(800.7919, abs=1e-4)
    (hot,) = (cell for cell in split["page"]["groups"]["weather"] if cell["value"] == "hot")
    assert (hot["n"], hot["picp"], hot["under"]) == (298, pytest.approx(0.412752, abs=1e-6), True)
    assert "2014-01-15" in [run["first"][:10] for run in split["page"]["episodes"]]


def test_groups_are_pooled_across_tracks_and_rows_without_one_are_no_group(sqlite_audit):
    for series in ("north", "south"):
        log = daily_log(30, series=series, misses=[0, 1], site=["a", "b", None] * 10)
        sqlite_audit.ingest(log, group="site")
    made = issue(sqlite_audit)
    pooled = {
        c["value"]: (c["tracks"], c["covered_active"]) for c in made.results["groups"]["site"]
    }
    assert pooled == {"a": (2, 18), "b": (2, 18), "": (2, 20)}
    assert "site = (none) 10 100.0%" in made.text
