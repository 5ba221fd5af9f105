"""The cause of a fault that has been open for months."""

import pytest
from drifting import load_log
from logs import only


@pytest.mark.parametrize(
    ("days", "change", "cause", "lately"),
    [
        (7, lambda mid, actual: mid + abs(actual - mid), "width", False),  # one week's chance
        (45, lambda mid, actual: mid + abs(actual - mid), "bias", True),
        (7, lambda mid, actual: actual + 400, "bias", True),
        (7, lambda mid, actual: 0 * actual + 1000, "stuck", False),
    ],
)
def test_it_is_the_whole_faults_unless_that_has_changed(sqlite_audit, days, change, cause, lately):
    log = load_log(180, fall_from=30, seed=8)
    changed = change((log.lower + log.upper) / 2, log.actual)
    sqlite_audit.ingest(log.assign(actual=log.actual.mask(log.index >= (180 - days) * 24, changed)))
    sqlite_audit.check()
    alert = only(sqlite_audit.alerts(where={"kind": "coverage"}))
    assert (alert.cause, "Lately" in alert.summary) == (cause, lately)
