import pytest
from logs import only
from timelines import HEALTHY, log_of

from covaudit.errors import UnreachableError
from covaudit.monitoring import check

STEPS = ["sync", "corrections", "reports", "deliver"]


def run(audit, monkeypatch, steps_run, **failures):
    def step(name, result=None):
        def call(*_):
            steps_run.append(name)
            if name in failures:
                raise failures[name]
            return result

        return call

    audit.ingest(log_of((3, HEALTHY)))
    monkeypatch.setattr(check, "deliver", step("deliver", 0))
    return check.run_check(
        audit.store,
        audit.settings,
        actor=audit.actor,
        clock=audit.now,
        sync_sources=step("sync", []),
        keep_up_corrections=step("corrections"),
        issue_scheduled_reports=step("reports"),
    )


@pytest.mark.parametrize("failing", ["corrections", "reports"])
def test_a_step_that_fails_is_listed_and_the_others_run_in_order(
    sqlite_audit, monkeypatch, failing
):
    error, steps_run = UnreachableError("It is away."), []
    assert run(sqlite_audit, monkeypatch, steps_run, **{failing: error}) == [error]
    assert steps_run == STEPS
    assert only(sqlite_audit.checks()).problems == "It is away."


def test_a_crash_still_delivers_and_leaves_the_check_unfinished(sqlite_audit, monkeypatch):
    steps_run = []
    with pytest.raises(ZeroDivisionError):
        run(sqlite_audit, monkeypatch, steps_run, corrections=ZeroDivisionError())
    assert steps_run == STEPS
    assert sqlite_audit.checks()["finished_at"].isna().tolist() == [True]
