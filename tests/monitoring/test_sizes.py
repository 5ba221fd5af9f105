"""How far outside the band: the deadband, and the rank."""

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from logs import hourly_log, only
from timelines import BROKEN, HEALTHY, configure, coverage_alerts, fleet_of, live, log_of

from covaudit.store.in_place import sources
from covaudit.store.migrating import migrate


def solar_log(days, dawn_miss, **columns):
    """Bands of 2,000 MW by day, which hold, and of 10 MW at dawn and dusk, which never do."""
    log = hourly_log(days, **columns)
    hour = log["target_time"].dt.hour
    is_day, is_twilight = hour.between(7, 18), hour.isin([6, 19])
    return log.assign(
        lower=1000.0 * is_day,
        upper=3000.0 * is_day + 10 * is_twilight,
        actual=(2000.0 + 1500 * (log.index % 11 == 0)) * is_day + (10 + dawn_miss) * is_twilight,
    )


def test_dawn_and_dusk_are_shown_and_page_neither_for_a_track_nor_for_its_pool(sqlite_audit):
    log = pd.concat(solar_log(60, 8, series=name) for name in "abc")
    found = live(sqlite_audit, log, 0, 60)
    assert coverage_alerts(sqlite_audit).empty
    assert set(found["slice"]) == {"hour=6, hour=19"}
    assert "often misses at 06:00-07:00, 19:00-20:00, but by too little" in found["reason"][0]


@pytest.mark.parametrize(("miss", "policy"), [(40, ""), (8, "deadband = 0"), (8, "deadband = 5")])
def test_misses_past_the_deadband_page(sqlite_audit, miss, policy):
    configure(sqlite_audit, f"[policy]\n{policy}")
    assert only(live(sqlite_audit, solar_log(60, miss), 0, 60)).state == "alert"


def test_a_real_fault_among_small_misses_pages_and_then_resolves(sqlite_audit):
    log = solar_log(160, 8)
    log.loc[24 * 40 : 24 * 47, "actual"] *= 1 + (log["actual"] > 1000)
    live(sqlite_audit, log, 0, 160)
    alert = only(coverage_alerts(sqlite_audit))
    assert (alert.fired_on < "2024-02-14", alert.resolution) == (True, "recovered")


def test_a_deadband_holds_for_a_group_from_the_first_check_on(sqlite_audit):
    log = fleet_of(4, (30, HEALTHY), (7, BROKEN))  # every miss is by 10
    log["group"] = np.where(log["series"] == "site 3", "coast", "inland")
    configure(sqlite_audit, "[[policy.overrides]]\nmatch = { group = 'inland' }\ndeadband = 11")
    found = live(sqlite_audit, log, 0, 37)
    assert list(found["state"]) == ["alert", "slip", "slip", "slip"]
    assert found["reason"][1].endswith("It often misses, but by too little to page anybody.")
    assert not coverage_alerts(sqlite_audit)["name"].str.contains("inland").any()


def test_a_deadband_never_excuses_a_prediction_set(sqlite_audit):
    sets = hourly_log(20)[["series", "target_time", "level"]].assign(prediction_set="1|2", actual=3)
    configure(sqlite_audit, "[policy]\ndeadband = 5")
    found = only(live(sqlite_audit, sets, 0, 20))
    assert (found.state, pd.isna(found["size"])) == ("alert", True)


def test_alerts_rank_by_distance_in_their_own_widths(sqlite_audit):
    often = log_of((30, HEALTHY), (7, 20), series="often")
    often[["lower", "upper", "actual"]] = often[["lower", "upper", "actual"]].replace(120, 111) * 99
    far = log_of((30, HEALTHY), (7, BROKEN), series="far")
    found = live(sqlite_audit, pd.concat([often, far]), 0, 37)
    assert list(found["series"]) == ["far", "often"]
    assert list(found["size"]) == pytest.approx([12 / 24 * 10 / 20, 20 / 24 * 1 / 20])


def test_elia_pages_for_its_week_ahead_band_and_never_for_dawn_and_dusk(sqlite_audit, real_data):
    sqlite_audit.ingest(real_data / "elia" / "ods032_solar_belgium_2024.csv")
    found, alerts = sqlite_audit.check(), coverage_alerts(sqlite_audit)
    assert list(found["horizon"][found["state"] == "alert"]) == ["week-ahead"]
    assert len(alerts) == 1  # no month of it is near 80%, so it never resolves
    assert (alerts["typical_distance"] > 50).all()
    assert found["slice"][1:].str.contains("hour=7").all()


def test_after_an_upgrade_a_source_audited_in_place_is_computed_anew():
    with sa.create_engine("sqlite://").begin() as connection:
        migrate(connection, "0009")
        connection.exec_driver_sql(
            "INSERT INTO in_place_sources VALUES ('lake', '', '[]', ?, '[]', '[]', '5')",
            ('{"19723": "ab12"}',),
        )
        migrate(connection)
        (source,) = sources.read(connection)
    assert (source.digests, source.edge) == ({"19723": ""}, None)
