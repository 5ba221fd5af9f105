import numpy as np
import pandas as pd
import pytest
from logs import only
from pages import text_of, text_of_every_tab
from weather_logs import FEATURES, hits, victoria, weather_log, with_tomorrow

from covaudit.actions.audit import Audit
from covaudit.notifications.compose import route_notices
from covaudit.outlook import models
from covaudit.store import outbox

AT_ISSUE = ["day", "expected_coverage", "at_risk", "reason"]
WEAK = weather_log(days=150, hot_coverage=0.4)


@pytest.mark.parametrize(
    ("log", "temperature", "reason", "expected"),
    [
        (WEAK, 30, "A weak spot. Where temperature is above 2", 0.4),
        (WEAK, 20, "", 0.9),
        (weather_log(days=150), 30, "", 0.9),
        (weather_log(days=150), 48, "Outside the log's experience: temperature reaches 48", np.nan),
        (WEAK, 48, "A weak spot. Where temperature is above 2", np.nan),
    ],
)
def test_tomorrow_is_judged_by_its_conditions(sqlite_audit, log, temperature, reason, expected):
    sqlite_audit.ingest(with_tomorrow(log, temperature=temperature), feature="temperature")
    day = only(sqlite_audit.outlook().fillna({"reason": ""}))
    assert (day["day"], day["at_risk"]) == ("2023-05-30", bool(reason))
    assert day["reason"].startswith(reason)
    assert day["expected_coverage"] == pytest.approx(expected, abs=0.12, nan_ok=True)


@pytest.mark.parametrize("failed", [True, False])
def test_a_heatwaves_first_days_clear_its_last_only_if_the_band_held(sqlite_audit, failed):
    log = weather_log(days=150)
    heatwave = log.index[-96:]
    log.loc[heatwave, "temperature"] = 48
    log.loc[heatwave, "actual"] = log["upper"] + (1 if failed else -1)
    sqlite_audit.ingest(with_tomorrow(log, temperature=47), feature="temperature")
    day = only(sqlite_audit.outlook().fillna({"reason": ""}))
    assert (day["at_risk"], np.isnan(day["expected_coverage"])) == (failed, failed)
    assert ("beyond that this band has covered 0.0%" in day["reason"]) == failed
    # The score counts the flagged days, though they have no figure.
    flagged = sqlite_audit.outlook_score(since="2023-05-27").query("at_risk").iloc[0]
    assert (flagged["picp"], np.isnan(flagged["expected_coverage"])) == (1 - failed, True)


def test_a_fault_under_way_lowers_the_coverage_to_expect(sqlite_audit):
    log = weather_log(days=150)
    log.loc[log.index[-240::2], "actual"] = 0
    sqlite_audit.ingest(with_tomorrow(log))
    assert only(sqlite_audit.outlook())["expected_coverage"] == pytest.approx(0.45, abs=0.08)


def test_a_feature_that_came_with_the_actuals_explains_and_never_predicts(sqlite_audit):
    sqlite_audit.ingest(WEAK.drop(columns="actual"))
    actuals = WEAK[["series", "target_time", "actual", "temperature"]]
    sqlite_audit.ingest(actuals, feature="temperature")
    spot = sqlite_audit.weak_spots().iloc[0]
    assert (spot["feature"], spot["known_at_issue"]) == ("temperature", False)
    assert not sqlite_audit.outlook(replay=True)["reason"].str.contains("temperature").any()


def test_changing_the_future_changes_no_earlier_day(sqlite_audit, tmp_path, clock):
    sqlite_audit.ingest(WEAK, feature=FEATURES)
    before = sqlite_audit.outlook(replay=True, until="2023-05-01")
    assert before["at_risk"].any()
    by_day = hits(WEAK).groupby(WEAK["target_time"].dt.date).mean()
    assert before["picp"].tolist() == pytest.approx(by_day[: len(before)].tolist())

    changed = WEAK.copy()
    changed.loc[changed["target_time"] >= "2023-04-30 12:00", "actual"] = 0
    changed.loc[changed["target_time"] >= "2023-05-02", "temperature"] = 99
    revised = WEAK[["series", "target_time"]][:2000].assign(actual=0, known_at="2023-05-01")
    with Audit(tmp_path / "other.db", clock=clock) as other:
        other.ingest(changed, feature=FEATURES)
        other.ingest(revised)
        after = other.outlook(replay=True)
    pd.testing.assert_frame_equal(after[AT_ISSUE][: len(before)], before[AT_ISSUE])
    assert after["expected_coverage"].iloc[-1] < 0.6  # by then it has learnt of both


def test_day_by_day_with_saved_models_is_the_replay(audit, monkeypatch):
    fits, fit = [], models.outlook.fit
    monkeypatch.setattr(models.outlook, "fit", lambda *given: fits.append(1) or fit(*given))
    live = []
    for day in range(146, 151):
        audit.ingest(with_tomorrow(WEAK[: 24 * day]), feature=FEATURES)
        audit.check()
        live.append(audit.outlook())
    assert len(fits) <= 2
    replayed = audit.outlook(replay=True, since="2023-05-26")
    live = pd.concat(live, ignore_index=True)
    pd.testing.assert_frame_equal(live[AT_ISSUE][:-1], replayed[AT_ISSUE])

    audit.exclude(since="2023-01-01", until="2023-04-01", reason="a bad meter")
    assert only(audit.outlook())["expected_coverage"] != live["expected_coverage"].iloc[-1]


def test_a_fleet_is_announced_once_in_one_message(tmp_path, clock, monkeypatch):
    monkeypatch.setattr("covaudit.monitoring.check.deliver", lambda *_: 0)
    (config := tmp_path / "routes.toml").write_text(
        '[[routes]]\nwebhook_env = "NEVER_SENT_TO"\ntypes = ["outlook.at_risk"]\n'
    )
    heat = {"north": 31, "south": 48, "west": 15}
    logs = [with_tomorrow(WEAK, temperature=heat[name]).assign(series=name) for name in heat]
    with Audit(tmp_path / "store.db", config=config, clock=clock) as audit:
        audit.ingest(pd.concat(logs), feature="temperature")
        audit.check()
        audit.check()
        with audit.store.write() as connection:
            route_notices(connection, audit.settings, audit.now())
            (message,) = outbox.undelivered(connection)
    south, north = message.content
    assert (south.data["series"], south.data["expected_coverage"]) == ("south", None)
    assert "at risk on 30 May 2023. A weak spot. " in south.summary
    assert "at risk on 30 May 2023. Expect " in north.summary


def test_the_pages_tell_of_it(sqlite_audit, open_page):
    sqlite_audit.ingest(with_tomorrow(WEAK, temperature=31), feature="temperature")
    overview = text_of(open_page(sqlite_audit.store.path))
    assert "At risk on 30 May 2023: north." in overview
    track = text_of_every_tab(open_page(sqlite_audit.store.path, "track", series="north"))
    for words in ("At risk on 30 May", "Amber days", "Weak spots", "The outlook flagged"):
        assert words in track


def test_the_command_gives_the_reason_under_the_table(cli):
    with_tomorrow(WEAK, temperature=31).to_csv("log.csv", index=False)
    cli("ingest", "log.csv", "--feature", "temperature")
    table, reason = cli("outlook").out.split("\n\n")
    assert table.endswith("yes")
    assert "90%, on 2023-05-30:\n  A weak spot. Where temperature is above 2" in reason


def test_a_log_with_nothing_pending_or_no_past(cli):
    WEAK[:48].to_csv("past.csv", index=False)
    WEAK[:24].assign(series="new", actual=np.nan).to_csv("new.csv", index=False)
    cli("ingest", "past.csv")
    assert "No forecast awaits" in cli("outlook").err
    assert "No weak spot" in cli("weak-spots", "--pooled").err
    assert cli("outlook", "--score").code == 0
    cli("ingest", "new.csv")
    (day,) = cli("outlook", "--format", "json").json
    assert (day["series"], day["expected_coverage"], day["at_risk"]) == ("new", None, False)


def test_both_of_victorias_models_are_at_risk_before_the_heatwave(sqlite_audit, real_data):
    log = victoria(real_data)
    log.loc[log["target_time"] >= "2014-01-13", "actual"] = np.nan
    sqlite_audit.ingest(log[log["target_time"] < "2014-01-18"], feature="temperature")
    days = sqlite_audit.outlook(since="2014-01-14")
    assert days["at_risk"].groupby(days["model"]).sum().to_dict() == {"cqr": 4, "split": 4}
    assert days["expected_coverage"].isna().all()  # each is hotter than any scored before


def test_victorias_flagged_days_are_few_and_bad(sqlite_audit, real_data):
    sqlite_audit.ingest(victoria(real_data), feature=["temperature", "holiday"])
    for model in ("cqr", "split"):
        others, flagged = sqlite_audit.outlook_score(where={"model": model}).to_dict("records")
        assert flagged["share_of_days"] <= 0.08
        assert flagged["picp"] <= 0.75
        assert others["picp"] >= 0.9
