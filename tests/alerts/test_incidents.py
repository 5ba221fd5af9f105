from pathlib import Path

import pandas as pd
import pytest
from logs import only
from timelines import BROKEN, HEALTHY, configure, coverage_alerts, fleet_of, live, log_of

from covaudit.stats.incidents import Onset, leaders
from covaudit.store.alerts import alerts

FALLING, STEADY = ((30, HEALTHY), (10, BROKEN)), ((40, HEALTHY),)
NO_PROPOSALS = "[corrections]\npropose_on = []"


def regions(**stretches):
    logs = [fleet_of(4, *days, group=region) for region, days in stretches.items()]
    return pd.concat(log.assign(series=log["group"] + " " + log["series"]) for log in logs)


def incidents(audit, log):
    """How many alerts each incident has, by its leader's name."""
    configure(audit, NO_PROPOSALS)
    live(audit, log, 0, 40)
    found = coverage_alerts(audit)
    return found["incident"].map(found.set_index("id")["name"]).value_counts().to_dict()


def test_a_region_that_falls_is_one_incident_led_by_its_pool(audit):
    found = incidents(audit, regions(east=FALLING, west=STEADY))
    assert found == {"All series, group=east, 90%": 6}  # with four tracks, and the model's pool
    assert audit.status()["incident"].dropna().tolist() == [only(audit.alerts()[:1]).incident] * 4


def test_regions_that_fall_together_are_led_by_the_pool_of_all(sqlite_audit):
    found = incidents(sqlite_audit, regions(east=FALLING, west=FALLING))
    assert found == {"All series, default, 90%": 11}


@pytest.mark.parametrize(("misses", "causes"), [(4, 2), (BROKEN, 1)])
def test_a_later_fault_joins_only_a_pool_that_fails_badly(sqlite_audit, misses, causes):
    log = pd.concat([fleet_of(30, (40, misses)), log_of((35, HEALTHY), (5, 24))])
    configure(sqlite_audit, NO_PROPOSALS)
    live(sqlite_audit, log, 0, 40)
    found = coverage_alerts(sqlite_audit).set_index("name")["incident"]
    assert found[["All series, default, 90%", "north, default, 90%"]].nunique() == causes


def test_the_levels_of_a_series_are_one_incident(sqlite_audit):
    log = pd.concat([log_of(*FALLING, level=level) for level in (0.9, 0.95)])
    assert list(incidents(sqlite_audit, log).values()) == [2]


@pytest.mark.parametrize(("count", "led_by"), [(4, [0, 1, 2, 3]), (5, [0] * 5)])
def test_five_series_of_a_model_that_fail_together_need_no_pool(count, led_by):
    onsets = [Onset(frozenset([series]), "gbm", 10, 20) for series in range(count)]
    other_model, later = (
        Onset(frozenset([8]), "arima", 10, 20),
        Onset(frozenset([9]), "gbm", 21, 30),
    )
    assert leaders([*onsets, other_model, later]).tolist() == [*led_by, count, count + 1]


@pytest.mark.parametrize(("falling", "carriers"), [(1, [1]), (30, [])])
def test_a_pool_names_the_few_tracks_that_carry_its_fault(sqlite_audit, falling, carriers):
    log = pd.concat(
        [fleet_of(falling, (10, 24)), fleet_of(2, (10, HEALTHY)).replace(" ", "-", regex=True)]
    )
    configure(sqlite_audit, NO_PROPOSALS)
    live(sqlite_audit, log, 0, 10)
    with sqlite_audit.store.read() as connection:
        (pool,) = alerts.read(connection, alerts.c.pool.is_not(None))
    assert pool.diagnosis["carried_by"] == carriers


def test_the_terminal_shows_counts_then_the_worst_twenty_to_its_width(cli, monkeypatch):
    steady = fleet_of(26, *STEADY, group="west")
    pd.concat([regions(east=FALLING), steady]).to_csv("log.csv", index=False)
    Path("covaudit.toml").write_text(NO_PROPOSALS)
    cli("ingest", "log.csv")
    counts, _, first, *rest, last = cli("check").out.splitlines()
    assert counts == "30 tracks: 4 alert, 26 ok; 30 stale; 1 incident."
    assert "All series, group=east, 90%" in first
    assert "With it: 4 tracks (east site 0, east site 1, east site 2, east site 3)" in first
    assert (len(rest), last[:7]) == (19, "7 more.")
    assert cli("status", "--all").out.count("site 0, default") == 2
    assert len(cli("status", "--format=json").json) == 30
    monkeypatch.setenv("COLUMNS", "60")
    assert max(map(len, cli("status").out.splitlines())) <= 60
