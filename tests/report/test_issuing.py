import os
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from bundles import Bundle, daily_log, issue, noisy_log

from covaudit.actions.audit import Audit
from covaudit.actors import Actor, Role
from covaudit.errors import ForbiddenError, InputError
from covaudit.report import issuing
from covaudit.report.verification import verify
from covaudit.store import events

pytestmark = pytest.mark.usefixtures("undrawn")

FEBRUARY = {"since": "2024-02-01", "until": "2024-02-29"}


def actuals(values):
    return pd.DataFrame(
        {"series": "north", "target_time": pd.to_datetime(list(values), utc=True)}
        | {"actual": list(values.values())}
    )


def files():
    return sorted(path.name for path in Path().iterdir() if not path.name.startswith("store.db"))


def test_keygen_writes_a_private_key_and_never_overwrites(cli):
    assert cli("keygen", "key").code == 0
    assert os.stat("key").st_mode & 0o777 == 0o600
    written = Path("key").read_bytes()
    assert "never overwritten" in cli("keygen", "key").err
    assert Path("key").read_bytes() == written
    Path("key").unlink()
    assert cli("keygen", "key").code == 2
    assert files() == ["key.pub"]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["--key", "key.pub"], "not an unencrypted Ed25519 private key"),
        (["--key", "absent"], "cannot be read"),
        (["--key", ""], "cannot be read"),
        (["--since", "2025-01-01"], "run from 2024-01-01 to 2024-02-29"),
        (["--where", "series=nord"], "No series is called"),
        (["--where", "hour=5"], "meets the selection"),
        (["--out", "store.db"], "A report is a zip file"),
        (["--out", "absent/report.zip"], "cannot be written"),
    ],
)
def test_a_refused_report_leaves_nothing(sqlite_audit, cli, arguments, says):
    sqlite_audit.ingest(daily_log())
    cli("keygen", "key")
    ran = cli("report", "--store", "store.db", "--out", "report.zip", *arguments)
    assert (ran.code, says in ran.err) == (2, True), ran.err
    assert (files(), sqlite_audit.version()) == (["key", "key.pub"], 1)


@pytest.mark.parametrize("step", ["render", "commit"])
def test_a_failure_midway_leaves_the_earlier_file_and_no_record(audit, monkeypatch, step):
    def fail(*_):
        raise RuntimeError("broken")

    audit.ingest(daily_log())
    audit.report("report.zip")
    before = Path("report.zip").read_bytes(), audit.version()
    with monkeypatch.context() as patch:
        if step == "render":
            patch.setattr(issuing, "render", fail)
        else:
            write = audit.store.write

            @contextmanager
            def uncommitted():
                with write() as connection:
                    yield connection
                    fail()

            patch.setattr(audit.store, "write", uncommitted)
        with pytest.raises(RuntimeError, match="broken"):
            audit.report("report.zip")
    assert (Path("report.zip").read_bytes(), audit.version()) == before
    assert (files(), len(audit.reports())) == (["report.zip"], 1)


def test_a_file_that_cannot_be_rebuilt_is_not_overwritten(sqlite_audit):
    sqlite_audit.ingest(daily_log())
    Path("report.zip").write_text("someone's work")
    with pytest.raises(InputError, match="exists"):
        sqlite_audit.report("report.zip")
    assert Path("report.zip").read_text() == "someone's work"


def test_a_viewer_may_rebuild_but_not_issue(sqlite_audit):
    sqlite_audit.ingest(daily_log())
    sqlite_audit.report("report.zip")
    viewer = sqlite_audit.acting_as(Actor("visitor", Role.VIEWER))
    viewer.rebuild_report(1, "again.zip")
    with pytest.raises(ForbiddenError):
        viewer.report("other.zip")
    assert files() == ["again.zip", "report.zip"]


def test_the_record_names_the_event_log_and_the_log_names_the_report(sqlite_audit):
    sqlite_audit.ingest(daily_log())
    row = sqlite_audit.report("report.zip").iloc[0]
    with sqlite_audit.store.read() as connection:
        load, _, issued = events.read(connection)
    record = Bundle("report.zip").record
    assert (record["seq"], record["event_head"]) == (load.seq, load.hash)
    assert (issued.type, issued.data["manifest_sha256"]) == (
        "report.issued",
        row["manifest_sha256"],
    )


def test_a_report_is_rebuilt_to_the_byte_after_every_kind_of_change(audit, cli):
    log = noisy_log(70)
    audit.ingest(log[:1200], group="weather")
    audit.exclude(since="2024-01-30", until="2024-02-02", reason="outage")
    cli("keygen", "key")
    audit.report("first.zip", key="key", **FEBRUARY)
    audit.ingest(log[1100:], group="weather")
    audit.ingest(actuals({"2024-01-10T05:00": 0, "2024-02-10T05:00": 0}), timezone="Asia/Tokyo")
    audit.revoke_exclusion(1)
    audit.exclude(since="2024-02-05", until="2024-02-06", reason="later")
    for load in (None, 1, 2):
        if load:
            audit.undo(load)
        audit.rebuild_report(1, "again.zip")
        assert Path("again.zip").read_bytes() == Path("first.zip").read_bytes()


def test_a_report_that_was_packed_at_the_usual_level_is_rebuilt_at_that_level(sqlite_audit):
    sqlite_audit.ingest(noisy_log(30))
    made = issue(sqlite_audit)
    kept = Bundle("report.zip")
    del kept.files["rows.csv"]
    with sqlite_audit.store.write() as connection:
        content = Path(kept.save()).read_bytes()
        connection.exec_driver_sql("UPDATE report_contents SET files = ?", (content,))
    sqlite_audit.rebuild_report(1, "again.zip")
    issued, again, usual = (
        ZipFile(path).getinfo("rows.csv").compress_size
        for path in ("report.zip", "again.zip", made.save())
    )
    assert again == usual != issued


def test_rows_changed_behind_the_store_stop_a_rebuild(sqlite_audit):
    sqlite_audit.ingest(daily_log(misses=[40]))
    sqlite_audit.report("report.zip")
    with sqlite_audit.store.write() as connection:
        connection.exec_driver_sql("UPDATE actuals SET actual = 100")
    with pytest.raises(InputError, match="no longer follows from the store"):
        sqlite_audit.rebuild_report(1, "again.zip")
    with pytest.raises(InputError, match="There is no report 2"):
        sqlite_audit.rebuild_report(2, "again.zip")


def test_a_restatement_gives_each_changed_figure_and_its_cause(audit, clock):
    log = daily_log(60, misses=[35, 40])
    log.loc[50, "actual"] = np.nan
    audit.ingest(pd.concat([log.drop(index=45), daily_log(series="south")]))
    clock.set("2024-03-05")
    first = issue(audit, **FEBRUARY)
    assert "Provisional: there is no actual for 1 forecast yet" in first.text
    audit.ingest(actuals({"2024-02-05": 101.5, "2024-02-20": 100}))
    audit.ingest(log[45:46])
    audit.ingest(daily_log(5, series="later", start="2024-03-01"))
    audit.exclude(since="2024-02-10", until="2024-02-11", reason="meter", where={"series": "north"})
    made = issue(audit, **FEBRUARY)
    restated = made.record["restatement"]
    changes = {one["figure"]: (one["before"], one["after"]) for one in restated["changes"]}
    assert {one["track"] for one in restated["changes"]} == {"north, default, 90%"}
    assert (changes["covered"], changes["picp"], changes["excluded"]) == (
        (25, 27),
        (25 / 27, 1),
        (0, 2),
    )
    assert "n" not in changes
    assert {one["cause"]: one["rows"] for one in restated["causes"]} == {
        "actuals revised": 1,
        "actuals arrived": 1,
        "forecasts added": 1,
        "rows excluded": 2,
    }
    assert "2024-02-05 00:00 120 101.5 above, now hit" in made.text
    assert [one["what"].split()[1] for one in restated["events"]] == ["2", "3", "1"]
    assert audit.reports()["status"].tolist() == ["final", "superseded"]
    assert verify("report.zip").sound
    assert "No track's figures have changed" in issue(audit, **FEBRUARY).text
    assert issue(audit, where={"series": "north"}, **FEBRUARY).record["restatement"] is None


def test_a_restatement_follows_a_track_through_an_undo_and_a_change_of_history(sqlite_audit):
    audit = sqlite_audit
    audit.ingest(daily_log(60, misses=[35]))
    audit.report("report.zip", **FEBRUARY)
    audit.undo(1)
    audit.ingest(daily_log(60, misses=[35], upper=130.0))
    assert "forecasts replaced: 29" in issue(audit, **FEBRUARY).text
    audit.ingest(actuals(dict.fromkeys(pd.date_range("2024-01-01", periods=20), 500)))
    assert "rows outside the period changed the interval" in issue(audit, **FEBRUARY).text


@pytest.mark.slow
def test_alerts_actions_corrections_and_gaps_are_told(sqlite_audit, clock):
    audit = sqlite_audit
    log = pd.concat([noisy_log(120)[:2160], noisy_log(120, spread=2.5, seed=1)[2160:]])
    log["horizon"] = "D+1"  # without a lead, nothing is recommended
    clock.set("2024-04-15")
    audit.ingest(pd.concat([log[:2520], noisy_log(105, series="south", spread=0.9)]))
    audit.check()
    operator = audit.acting_as(Actor("operator", verified=True))
    alert = int(audit.alerts(where={"series": "north", "kind": "coverage"})["id"].iloc[0])
    operator.acknowledge(alert, note="looking into it")
    operator.approve(int(audit.corrections(where={"series": "north"})["id"].iloc[0]))
    audit.ingest(log[2520:])
    clock.set("2024-04-16")
    audit.check()
    clock.set("2024-05-03")
    april = {"since": "2024-04-01", "until": "2024-04-30"}
    text = issue(audit, where={"series": "north"}, **april).text
    assert (
        f"2024-04-15 00:00 operator (signed in) Alert {alert} acknowledged: looking into it" in text
    )
    assert "Replayed, since no served bounds were logged: coverage" in text
    assert "2 checks ran during the period, with 2 gaps" in text
    assert "2024-04-16 00:00 2024-05-01 00:00 15.0" in text
    other = issue(audit, where={"series": "south"}, **april).record
    assert (other["alerts"], other["actions"], other["corrections"]) == ([], [], [])


def scheduled(clock, extra=""):
    Path("settings").mkdir(exist_ok=True)
    settings = Path("settings/covaudit.toml")
    settings.write_text(f'[reports]\n{extra}\n[[reports.schedules]]\nfolder = "issued"')
    return Audit("store.db", config=settings, clock=clock)


def test_check_issues_each_month_once_after_its_end_and_again_when_it_is_final(clock, cli):
    def check_on(day):
        clock.set(day)
        assert audit.run_check() == []
        return [(one.since[5:7], one.status) for one in audit.reports()[::-1].itertuples()]

    log = daily_log(121)
    log.loc[40, "actual"] = np.nan
    with scheduled(clock, 'key_file = "key"') as audit:
        cli("keygen", "settings/key")
        audit.ingest(log)
        assert check_on("2024-02-02") == []
        assert check_on("2024-02-03") == check_on("2024-03-02") == [("01", "final")]
        assert check_on("2024-03-03")[1:] == [("02", "provisional")]
        later = [("02", "superseded"), ("02", "final"), ("03", "final"), ("04", "final")]
        assert check_on("2024-05-03")[1:] == later
        assert check_on("2025-01-01")[5:] == [("05", "final")]
    written = sorted(Path("settings/issued").iterdir())
    assert len(written) == 6
    assert verify(written[0], public_key="settings/key.pub").authentic


def test_a_schedule_that_cannot_sign_issues_nothing_and_says_so(clock, cli):
    with scheduled(clock, 'key_file = "key"') as audit:
        audit.ingest(daily_log())
        (error,) = audit.run_check()
        assert "A scheduled report was not issued" in str(error)
        assert audit.reports().empty
        cli("keygen", "settings/key")
        assert audit.run_check() == audit.run_check() == []
        assert audit.reports()["since"].tolist() == ["2024-02-01"]


def test_a_schedule_that_selects_no_value_issues_nothing_and_the_check_goes_on(clock):
    Path("covaudit.toml").write_text("[[reports.schedules]]\nfolder = 'a'\nwhere = { series = [] }")
    with Audit("store.db", clock=clock) as audit:
        audit.ingest(daily_log())
        (error,) = audit.run_check()
        assert "Give series a value" in str(error)
        assert audit.reports().empty
