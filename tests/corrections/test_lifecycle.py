import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from drifting import load_log, on_days, set_log
from logs import only

from covaudit.actions.audit import Audit
from covaudit.actors import Actor, Role
from covaudit.corrections import auto_propose
from covaudit.errors import ForbiddenError, InputError
from covaudit.store import events

LOG = load_log(90, fall_from=60)


def steps(audit):
    with audit.store.read() as connection:
        found = events.read(connection, kinds=["correction."])
        return [(event.type.removeprefix("correction."), event.data["tag"]) for event in found]


def with_settings(text, clock):
    Path("covaudit.toml").write_text(f"[corrections]\n{text}")
    return Audit("store.db", clock=clock)


@pytest.fixture
def replays(monkeypatch):
    """The series that checks have replayed."""
    seen, read_logs = [], auto_propose.read_logs

    def counted(*arguments):
        for log in read_logs(*arguments):
            seen.append(log.series.name)
            yield log

    monkeypatch.setattr(auto_propose, "read_logs", counted)
    return seen


def test_from_alert_to_revocation(audit, replays):
    audit.ingest(on_days(LOG, 0, 60))
    audit.check()
    assert audit.corrections().empty

    audit.ingest(on_days(LOG, 60, 70))
    audit.check()
    proposal = only(audit.corrections())
    assert (proposal.status, proposal.origin, proposal.recommended) == ("proposed", "alert", True)
    assert proposal.alert_id == only(audit.alerts().query("kind == 'coverage'")).id
    assert audit.current_corrections() == []

    audit.approve(1)
    first = audit.correction(1)
    audit.check()
    assert replays == ["north"]  # nothing changed, so nothing was replayed again
    audit.ingest(on_days(LOG, 70, 72))
    audit.check()
    (current,) = audit.current_corrections()
    assert current["revision"] == 2
    assert current["rule"] != first["rule"]
    assert audit.correction(1, revision=1)["rule"] == first["rule"]

    audit.revoke(1, note="the model was refitted")
    audit.check()
    assert audit.current_corrections() == []
    assert steps(audit) == [
        ("proposed", "1r1"),
        ("approved", "1r1"),
        ("updated", "1r2"),
        ("revoked", "1r2"),
    ]


def test_a_newer_correction_supersedes_and_the_same_one_is_not_repeated(audit):
    audit.ingest(on_days(LOG, 0, 20))
    for method in ("cqr", "aci", "aci"):
        audit.propose(method)
    audit.approve(2)
    audit.propose("split")
    assert audit.corrections().status.tolist() == ["superseded", "approved", "proposed"]
    audit.approve(3)
    assert audit.corrections().status.tolist() == ["superseded", "superseded", "approved"]
    with pytest.raises(InputError, match="is superseded"):
        audit.approve(2)
    with pytest.raises(InputError, match="no correction 9"):
        audit.revoke(9)


def test_proposals_and_approvals_expire(sqlite_audit, clock):
    sqlite_audit.ingest(on_days(LOG, 0, 20))
    sqlite_audit.propose("aci")
    sqlite_audit.approve(1, lasts="20d")
    sqlite_audit.propose("cqr")
    clock.set("2030-01-16")
    with pytest.raises(InputError, match="is expired"):
        sqlite_audit.approve(2)
    assert len(sqlite_audit.current_corrections()) == 1
    clock.set("2030-01-22")
    assert sqlite_audit.current_corrections() == []
    sqlite_audit.check()
    assert steps(sqlite_audit)[-2:] == [("expired", "1r1"), ("expired", "2r1")]


def test_undoing_its_rows_ends_a_correction(sqlite_audit):
    sqlite_audit.ingest(on_days(LOG, 0, 20))
    sqlite_audit.propose("aci")
    sqlite_audit.approve(1)
    sqlite_audit.undo(1)
    sqlite_audit.check()
    assert only(sqlite_audit.corrections()).status == "expired"


def test_roles(sqlite_audit):
    sqlite_audit.ingest(on_days(LOG, 0, 20))
    viewer, operator = (
        sqlite_audit.acting_as(Actor(r.name, r)) for r in (Role.VIEWER, Role.OPERATOR)
    )
    assert len(viewer.recalibrate()) == 1
    with pytest.raises(ForbiddenError):
        viewer.propose()
    assert only(operator.propose()).proposed_by == "OPERATOR"
    for action in (operator.approve, operator.revoke):
        with pytest.raises(ForbiddenError):
            action(1)
    assert only(viewer.corrections()).status == "proposed"


def test_policy_may_approve_and_choose_the_method(clock):
    override = (
        '[[corrections.overrides]]\nmatch = {series = "north"}\nauto_approve = true\nmethod = "aci"'
    )
    with with_settings(override, clock) as audit:
        audit.ingest(pd.concat([LOG, LOG.assign(series="south")]))
        audit.check()
        found = audit.corrections().set_index("series")
    assert found.loc["north", ["status", "method", "approved_by"]].tolist() == [
        "approved",
        "aci",
        "policy",
    ]
    assert found.loc["south", ["status", "method"]].tolist() == ["proposed", "adaptive"]


@pytest.mark.parametrize(("settings", "origins"), [("", []), ('propose_on = ["slip"]', ["slip"])])
def test_a_slip_proposes_only_where_policy_says_so(clock, settings, origins):
    log = load_log(90)
    log[["lower", "upper"]] += [-120, 120]  # far too wide, until a week of slight misses
    log.loc[log.index[-168::7], "actual"] = log.upper + 1
    with with_settings(settings, clock) as audit:
        audit.ingest(log)
        assert only(audit.check()).state == "slip"
        assert audit.corrections().origin.tolist() == origins


@pytest.mark.slow
def test_a_check_keeps_to_its_budget_and_the_next_goes_on(clock, replays):
    with with_settings("rows_per_check = 4000", clock) as audit:
        audit.ingest(pd.concat([LOG.assign(series=name) for name in "abc"]))
        audit.check()
        assert len(audit.corrections()) == 2
        audit.check()
        audit.check()
        assert sorted(audit.corrections().series) == sorted(replays) == ["a", "b", "c"]


def test_an_alert_that_earns_nothing_waits_for_another_day(sqlite_audit, replays):
    log = load_log(66)
    log.loc[24 * 60 :, ["lower", "upper"]] = 0.0
    for first, stop, tried in ((0, 65, 1), (0, 65, 1), (65, 66, 2)):
        sqlite_audit.ingest(on_days(log, first, stop))
        assert only(sqlite_audit.check()).state == "alert"
        assert len(replays) == tried
    assert sqlite_audit.corrections().empty


def test_a_replay_that_earned_nothing_is_tried_again_with_each_new_day(audit, replays, monkeypatch):
    monkeypatch.setattr(auto_propose, "best_candidate", lambda *_: None)
    log = load_log(65)
    evening, day = log.index % 24 == 18, log.index // 24
    log.loc[evening, "actual"] = log.upper + np.where((day >= 35) & (day < 50) | (day == 60), 9, -9)
    audit.ingest(on_days(log, 0, 49))
    replayed = []
    for new in range(49, 54):
        audit.ingest(on_days(log, new, new + 1))
        replays.clear()
        assert only(audit.check()).slice == "hour=18"
        replayed += [new] * len(replays)
    assert replayed == [49, 50, 51, 52, 53]  # though the failing hour has hit since day 50
    audit.ingest(on_days(log, 54, 55)[:6])  # a quarter of a day is not enough
    replays.clear()
    audit.check()
    assert replays == []


@pytest.mark.parametrize("options", [{}, {"method": "aci", "by": "weather"}, {"by": "hour"}])
def test_applying_a_correction_gives_the_replays_bounds(sqlite_audit, options):
    log = LOG.drop(columns="horizon")  # which `apply` must derive as a load does
    sqlite_audit.ingest(on_days(log, 0, 70), group="weather", timezone="Europe/Brussels")
    sqlite_audit.propose(where={"horizon": "D+1"}, **options)
    sqlite_audit.approve(1)
    new = on_days(log, 71, 72).drop(columns="actual")[:20][::-1]
    served = sqlite_audit.apply_corrections(pd.concat([new, new.assign(series="other")]))
    assert served.correction.fillna("").tolist() == ["1r1"] * 20 + [""] * 20
    assert (served.served_upper == served.upper).tolist() == [False] * 20 + [True] * 20

    sqlite_audit.ingest(served.drop(columns="line"), group="weather")
    (trial,) = sqlite_audit.trials(where={"series": "north", "horizon": "D+1"}, **options)
    assert trial.frame().corrected_upper[-20:].tolist() == served.served_upper[:20][::-1].tolist()
    # Raw bounds are what is corrected, so applying it to its own output changes nothing.
    again = sqlite_audit.apply_corrections(served.drop(columns="line"))
    assert again.served_lower.tolist() == served.served_lower.tolist()


def test_apply_refuses_what_it_cannot_correct(sqlite_audit):
    sqlite_audit.ingest(on_days(LOG, 0, 20), group="weather")
    sqlite_audit.propose("cqr", by="weather")
    new = on_days(LOG, 21, 22).reset_index(drop=True)
    with pytest.raises(InputError, match="goes by weather"):
        sqlite_audit.apply_corrections(new.drop(columns="weather"), correction=1)
    new.loc[3, "lower"] = np.nan
    with pytest.raises(InputError, match="Line 4"):
        sqlite_audit.apply_corrections(new, correction=1)


@pytest.mark.parametrize("logged", [True, False])
def test_the_receipt_sets_raw_against_served_or_says_it_is_a_replay(audit, logged):
    audit.ingest(on_days(LOG, 0, 80))
    audit.propose("aci")
    audit.approve(1)
    assert only(audit.receipts()).n == 0
    later = on_days(LOG, 80, 90)
    served = later.assign(
        served_lower=later.lower - 90, served_upper=later.upper + 90, correction="1r1"
    )
    audit.ingest(served if logged else later)
    found = only(audit.receipts(1))
    assert (found.basis, found.n) == ("served" if logged else "replayed", 240)
    assert found.picp_before == later.actual.between(later.lower, later.upper).mean()
    if logged:
        assert (
            found.picp_after
            == later.actual.between(served.served_lower, served.served_upper).mean()
        )
        assert found.mpiw_after == pytest.approx(found.mpiw_before + 180)
    else:
        assert found.picp_after == only(audit.recalibrate("aci", since="2024-03-21")).picp_after


def test_sets_go_through_the_same_lifecycle(audit):
    log = set_log(61)
    audit.ingest(on_days(log, 0, 60))
    audit.propose("aps", by="class", aci=True)
    audit.approve(1)
    new = on_days(log, 60, 61)
    served = audit.apply_corrections(new)
    audit.ingest(served.drop(columns="line"))
    (trial,) = audit.trials("aps", by="class", aci=True)
    replayed = trial.frame().tail(20).set_index("case").corrected_set
    assert replayed[served.case].tolist() == served.prediction_set.tolist()
    found = only(audit.receipts())
    hits = [
        label in json.loads(text)
        for label, text in zip(new.actual, served.prediction_set, strict=True)
    ]
    assert (found.basis, found.picp_before, found.picp_after) == ("served", None, np.mean(hits))


def test_a_data_fault_is_not_corrected_or_learned_from(sqlite_audit):
    sqlite_audit.ingest(pd.concat([on_days(LOG, 0, 60).assign(series=name) for name in "ab"]))
    sqlite_audit.propose(where={"series": "a"})
    sqlite_audit.approve(1)
    in_kilowatts = on_days(LOG, 60, 70).assign(actual=lambda rows: rows.actual * 1000)
    sqlite_audit.ingest(pd.concat([in_kilowatts.assign(series=name) for name in "ab"]))
    assert sqlite_audit.check().state.tolist() == ["alert", "alert"]
    assert only(sqlite_audit.corrections()).revision == 1
    assert sqlite_audit.recalibrate().reason.str.contains("data fault").all()


@pytest.mark.slow
def test_an_alert_on_a_class_or_group_proposes_its_own_margin(sqlite_audit):
    log = load_log(150)
    storm = (np.random.default_rng(1).random(len(log)) < 0.04) & (log.index > 24 * 40)
    log["weather"] = np.where(storm, "storm", "calm")
    log.loc[storm, "actual"] += np.random.default_rng(2).normal(0, 120, storm.sum())
    sqlite_audit.ingest(log, group="weather")
    sqlite_audit.ingest(set_log(120))
    sqlite_audit.check()
    found = sqlite_audit.corrections()
    assert dict(zip(found.series, found.by, strict=True)) == {"north": "weather", "roads": "class"}


def test_bad_requests_change_nothing(sqlite_audit):
    sqlite_audit.ingest(on_days(LOG, 0, 20), group="weather")
    with pytest.raises(InputError, match="use --by weather"):
        sqlite_audit.propose(where={"weather": "hot"})
    sqlite_audit.propose()
    with pytest.raises(InputError, match="up to ten years"):
        sqlite_audit.approve(1, lasts="999999999w")
    with pytest.raises(InputError, match="revisions 1 to 1"):
        sqlite_audit.correction(1, revision=2)
    assert steps(sqlite_audit) == [("proposed", "1r1")]


def test_two_checks_on_the_same_snapshot_propose_once(sqlite_audit, monkeypatch):
    sqlite_audit.ingest(LOG)
    best_candidate = auto_propose.best_candidate

    def overtaken(*arguments):
        monkeypatch.setattr(auto_propose, "best_candidate", best_candidate)
        settings = sqlite_audit.settings.corrections
        auto_propose.upkeep(sqlite_audit.store, settings, now=sqlite_audit.now())
        return best_candidate(*arguments)

    monkeypatch.setattr(auto_propose, "best_candidate", overtaken)
    sqlite_audit.check()
    assert steps(sqlite_audit) == [("proposed", "1r1")]


def test_an_override_matches_a_group_as_the_tracks_alerts_do(clock):
    override = '[[corrections.overrides]]\nmatch = {region = "coast"}\nauto_approve = true'
    with with_settings(override, clock) as audit:
        logs = [LOG.assign(region="coast"), LOG.assign(series="south", region="hills")]
        audit.ingest(pd.concat(logs), group="region")
        audit.check()
        found = audit.corrections().set_index("series").status
    assert found.to_dict() == {"north": "approved", "south": "proposed"}
