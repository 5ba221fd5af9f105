import pytest
from logs import only
from pandas.testing import assert_frame_equal
from timelines import BROKEN, HEALTHY, configure, fleet_of, live, log_of

from covaudit.monitoring import fleet


def test_a_fresh_check_serves_as_the_fleet_until_data_could_be_overdue(audit, monkeypatch):
    live(audit, fleet_of(3, (30, HEALTHY), (5, BROKEN)), 0, 35)
    audit.acknowledge(1)
    with monkeypatch.context() as patch:
        patch.setattr(fleet, "evaluate", lambda *_, **__: pytest.fail("worked out again"))
        recorded = audit.fleet()
    audit.clock.set("2024-02-05T06:15")
    for name in ("tracks", "pools", "alerts"):
        assert_frame_equal(getattr(recorded, name), getattr(audit.fleet(), name))
    audit.clock.set("2024-02-08")
    assert audit.fleet().tracks["stale"].all()


def test_an_alert_resolved_by_hand_shows_before_the_next_check(sqlite_audit):
    live(sqlite_audit, log_of((30, HEALTHY), (5, BROKEN)), 0, 35)
    assert only(sqlite_audit.fleet().tracks).state == "alert"
    sqlite_audit.resolve(1)
    assert only(sqlite_audit.fleet().tracks).state == "slip"


def test_a_changed_policy_shows_before_the_next_check(sqlite_audit):
    live(sqlite_audit, log_of((35, HEALTHY)), 0, 35)
    configure(sqlite_audit, "[policy]\nwindow = 14")
    assert only(sqlite_audit.fleet().tracks).n_recent == 14 * 24
