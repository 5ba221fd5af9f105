import numpy as np
import pandas as pd
import pytest
from logs import only
from serving import client_of
from weather_logs import FEATURES, hits, victoria, weather_log

from covaudit.text.export import records


def fleet(count, **options):
    return pd.concat(weather_log(seed, series=f"s{seed}", **options) for seed in range(count))


def test_a_planted_weak_spot_is_named_and_its_figures_reconcile(cli):
    (log := weather_log(hot_coverage=0.6)).to_csv("log.csv", index=False)
    assert cli("ingest", "log.csv", "--feature", "temperature", "--feature", "wind").code == 0
    (spot,) = cli("weak-spots", "--format", "json").json
    feature, relation, threshold = spot["condition"].split()
    assert (feature, relation) == ("temperature", ">")
    assert float(threshold) == pytest.approx(log["temperature"].quantile(0.9), abs=1)
    inside = log.eval(spot["condition"])
    figures = inside.sum(), hits(log)[inside].mean(), hits(log)[~inside].mean()
    assert (spot["n"], spot["picp"], spot["picp_elsewhere"]) == pytest.approx(figures)
    assert spot["picp_low"] < spot["picp"] < spot["picp_high"] < 0.9
    assert spot["condition"] in cli("weak-spots").out


def test_http_gives_them_under_either_spelling(sqlite_audit):
    sqlite_audit.ingest(weather_log(days=120, hot_coverage=0.4), feature="temperature")
    client, spots = client_of(sqlite_audit), records(sqlite_audit.weak_spots())
    assert spots[0]["feature"] == "temperature"
    for route in ("weak_spots", "weak-spots"):
        assert client.get(f"/api/v1/{route}").json() == spots


def test_two_terms_and_hours_across_midnight(sqlite_audit):
    log = weather_log(1)
    weak = (log["wind"] > 22) & log["target_time"].dt.hour.isin([22, 23, 0, 1, 2, 3])
    log.loc[weak & (np.random.default_rng(0).random(len(log)) < 0.6), "actual"] = 0
    sqlite_audit.ingest(log, feature=FEATURES)
    spot = only(sqlite_audit.weak_spots())
    hours, wind = sorted(spot["condition"].split(" and "))
    assert (hours, wind[:7]) == ("hour in 22-3", "wind > ")
    assert float(wind[7:]) == pytest.approx(22, abs=0.5)
    assert "t 22:00-04:00" in spot["summary"]


def test_one_bad_spell_is_no_weak_spot(sqlite_audit):
    log = weather_log(2)
    log.loc[2400:2471, ["temperature", "actual"]] = 45, 0
    sqlite_audit.ingest(log, feature=FEATURES)
    assert sqlite_audit.weak_spots().empty


def test_a_pool_finds_what_its_short_tracks_cannot(sqlite_audit):
    log = fleet(40, days=200, hot_coverage=0.65)
    sqlite_audit.ingest(log[log["target_time"].dt.hour == 12], feature=FEATURES)
    assert len(sqlite_audit.weak_spots()) < 20
    assert sqlite_audit.weak_spots(pooled=True)["condition"][0].startswith("temperature > 2")


def test_an_alert_names_the_weak_spot_behind_it(sqlite_audit, clock):
    log = weather_log(3, days=200, hot_coverage=0.5)
    log.loc[log.index[-96:], "temperature"] = 33
    log.loc[log.index[-96:], "actual"] = log["upper"] + 5
    sqlite_audit.ingest(log, feature="temperature")
    clock.set("2023-07-20")
    assert "weak spot. Where temperature is above 2" in only(sqlite_audit.check())["reason"]


def test_heat_was_a_weak_spot_before_victorias_heatwave(sqlite_audit, real_data):
    log = victoria(real_data)
    sqlite_audit.ingest(log[log["target_time"] < "2014-01-13"], feature=["temperature", "holiday"])
    worst = sqlite_audit.weak_spots(where={"model": "split"})
    assert worst["condition"].str.fullmatch(r"temperature > [23]\d(\.\d)?").any()


@pytest.mark.slow
def test_right_bands_are_left_alone(sqlite_audit):
    sqlite_audit.ingest(fleet(60), feature=FEATURES)
    assert sqlite_audit.weak_spots()["series"].nunique() <= 3
    assert sqlite_audit.outlook(replay=True)["at_risk"].mean() <= 0.02


@pytest.mark.slow
def test_nine_in_ten_planted_spots_are_found(sqlite_audit):
    sqlite_audit.ingest(log := fleet(40, hot_coverage=0.6), feature=FEATURES)
    first = sqlite_audit.weak_spots().groupby("series")["condition"].first()
    named = first.str.extract(r"^temperature > ([\d.]+)$")[0].astype(float)
    assert ((named - log.groupby("series")["temperature"].quantile(0.9)).abs() < 1.25).mean() >= 0.9
