import pytest
from logs import hourly_log, only

from covaudit.actions.audit import Audit
from covaudit.demo import is_simulated
from covaudit.demo.filling import fill

HEALTHY = ["Coast", "Highlands", "Solar farm"]


def assert_the_story(audit):
    status = audit.status()
    day_ahead = status[status["horizon"] == "day-ahead"].set_index("series")
    inland, metro, suburbs = (day_ahead.loc[name] for name in ("Inland", "Metro", "Suburbs"))
    assert status["series"][0] == "Inland"
    assert (inland["state"], inland["picp_recent"] < 0.5) == ("alert", True)
    assert "weather=hot" in inland["reason"]
    assert (inland["rank"], inland["reason"].endswith("The forecast runs too low.")) == (1, True)
    assert (metro["state"], round(metro["picp_recent"], 2)) == ("slip", 0.86)
    assert "above the band" in metro["reason"]
    assert (suburbs["state"], suburbs["slice"]) == ("alert", "hour=17, hour=18, hour=19")
    assert "class=overload" in day_ahead.loc["Tie-line congestion", "slice"]
    assert day_ahead.loc["Harbour", "state"] == "wide"
    assert list(status["series"][status["stale"]]) == ["Islands"]
    assert set(status["state"][status["series"].isin(HEALTHY)]) == {"ok"}
    assert set(status["horizon"]) == {"day-ahead", "hour-ahead"}
    outlook = audit.outlook(where={"series": HEALTHY})
    risk = only(outlook[outlook["at_risk"]])
    assert (risk["series"], risk["day"]) == ("Highlands", audit.tracks()["last_day"].max())
    assert risk["reason"].startswith("A weak spot. Where temperature is above 3")
    # Beyond its experience it has no figure, until a fit takes the heatwave in.
    today = only(audit.outlook(where={"series": "Inland", "horizon": "day-ahead"}))
    assert today["expected_coverage"] < 0.6 or "Outside the log's experience" in today["reason"]


def test_the_demo_holds_every_case(demo_store):
    with Audit(demo_store) as audit:
        assert_the_story(audit)
        overall = audit.coverage(["series"], where={"level": 0.9}).set_index("series")
        assert overall.loc["Suburbs", "picp"] > 0.89
        assert overall.loc["Solar farm", "zero_width"] > 3000
        congestion = {"series": "Tie-line congestion"}
        assert overall.loc[congestion["series"], "picp"] > 0.89
        rare = only(audit.coverage(["class"], where=congestion | {"class": "overload"}))
        assert (rare["n"] < 500, rare["picp"] < 0.6) == (True, True)
        before_the_heat = audit.coverage(["month"], where={"series": "Inland"})[:-2]
        assert before_the_heat["covered"].sum() / before_the_heat["n"].sum() > 0.89
        assert all(map(is_simulated, audit.loads()["source"]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "moment",
    [  # each weekday in local time, a leap day, and the first and last minutes of a day
        "2028-02-29T12:00+10:00",
        "2027-03-28T00:01+10:00",
        "2027-07-05T23:59-07:00",
        "2027-09-29T09:30-07:00",
        "2027-11-04T17:00+10:00",
        "2027-12-31T23:30+10:00",
        "2031-05-03T03:00-07:00",
    ],
)
def test_the_story_is_the_same_on_any_day(sqlite_audit, clock, moment):
    clock.set(moment)
    fill(sqlite_audit)
    assert_the_story(sqlite_audit)
    assert sqlite_audit.tracks()["last_day"].min() == moment[:10]


@pytest.mark.slow
def test_it_can_be_run_again_on_the_same_day_and_on_a_later_one(audit, clock):
    clock.set("2027-03-20T08:00")
    fill(audit)
    fill(audit)
    assert len(audit.loads()) == 3
    clock.set("2027-04-11T18:00")
    fill(audit)
    assert_the_story(audit)
    assert set(audit.tracks()["last_day"]) == {"2027-04-11", "2027-04-12"}
    assert audit.alerts()["track_id"].dropna().isin(audit.tracks()["track_id"]).all()


def test_a_store_with_other_data_is_left_alone(cli, sqlite_audit):
    sqlite_audit.ingest(hourly_log())
    before = sqlite_audit.version()
    ran = cli("demo", "--no-serve", "--store", sqlite_audit.store.path)
    assert (ran.code, "holds other data" in ran.err) == (2, True)
    assert sqlite_audit.version() == before


@pytest.mark.slow
def test_by_default_it_uses_neither_the_everyday_store_nor_its_settings(cli, tmp_path):
    (tmp_path / "covaudit.toml").write_text("not even TOML")
    assert cli("demo", "--no-serve").code == 0
    assert [path.name for path in tmp_path.glob("*.db")] == ["covaudit-demo.db"]
