"""The cause of a fault that has been open for months."""

import pandas as pd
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


def test_an_open_alert_turns_with_the_first_day_of_victorias_heatwave(sqlite_audit, real_data):
    log = pd.read_csv(real_data / "victoria_load" / "day_ahead.csv").query("model == 'split'")
    told = []
    for first, stop in [("2013-10-01", "2014-01-13"), ("2014-01-13", "2014-01-15")]:
        sqlite_audit.ingest(log[log.target_time.between(first, stop)], timezone="+10:00")
        told.append(only(sqlite_audit.check()).reason)
    assert "The forecast runs too high." in told[0]
    assert "to 14 January 2014" in told[1]
    assert "misses were above the band" in told[1]
    assert "14 January" not in only(sqlite_audit.status(day="2014-01-10")).reason
