"""With stretches of 30 days that start on days 60, 90, 120 ... of an hourly log."""

import numpy as np
import pandas as pd
import pytest
from drifting import load_log, on_days, set_log
from logs import only

from covaudit.conformal import stretches
from covaudit.corrections import log_reader, recalibrate

LOG = load_log(200, fall_from=180)


@pytest.fixture(autouse=True)
def short_stretches(monkeypatch):
    for name in (
        "FEWEST_LEAD_IN_ROWS",
        "MOST_LEAD_IN_ROWS",
        "MOST_STRETCH_ROWS",
        "MOST_JUDGED_ROWS",
    ):
        monkeypatch.setattr(stretches, name, 720)


@pytest.fixture
def rows_read(monkeypatch):
    sizes, read = [], log_reader.read_forecasts

    def counted(*arguments, **options):
        rows = read(*arguments, **options)
        sizes.append(len(rows))
        return rows

    monkeypatch.setattr(log_reader, "read_forecasts", counted)
    return sizes


@pytest.mark.parametrize("until", [None, pytest.param("2024-04-03", marks=pytest.mark.slow)])
def test_a_log_read_in_parts_gives_what_it_gives_whole(sqlite_audit, monkeypatch, rows_read, until):
    log = LOG.copy()
    log.loc[24 * 88 : 24 * 100, "actual"] = np.nan  # the feed is down as a stretch ends
    sqlite_audit.ingest(log)
    whole = sqlite_audit.recalibrate(rows="whole.csv", until=until)
    monkeypatch.setattr(recalibrate, "BATCH_ROWS", 1000)
    rows_read.clear()
    pd.testing.assert_frame_equal(sqlite_audit.recalibrate(rows="parts.csv", until=until), whole)
    pd.testing.assert_frame_equal(pd.read_csv("parts.csv"), pd.read_csv("whole.csv"))
    assert len(rows_read) > 1
    assert max(rows_read) < len(log)
    assert pd.read_csv("parts.csv").corrected[72:].all()


def test_a_sliding_window_does_not_notice_the_stretches(sqlite_audit):
    sqlite_audit.ingest(LOG)
    (trial,) = sqlite_audit.trials("cqr", window=999)
    scores = np.maximum(LOG.lower - LOG.actual, LOG.actual - LOG.upper).to_numpy()
    # At noon of the day before, all but the 12 hours up to a day's first are known.
    margins = [np.sort(scores[24 * day - 12 - 999 : 24 * day - 12])[899] for day in range(50, 200)]
    widened = (trial.frame().corrected_upper - LOG.upper)[24 * 50 :: 24]
    np.testing.assert_allclose(widened, margins, atol=1e-8)


def test_revisions_give_the_replays_bounds_across_the_end_of_a_stretch(sqlite_audit, rows_read):
    def known_when_issuing(day):
        return LOG.assign(actual=LOG.actual[: 24 * day - 12])[: 24 * day]

    sqlite_audit.ingest(known_when_issuing(179))
    sqlite_audit.propose()
    sqlite_audit.approve(1)
    served = []
    for day in range(179, 184):
        sqlite_audit.ingest(known_when_issuing(day))
        sqlite_audit.check()
        served += sqlite_audit.apply_corrections(on_days(LOG, day, day + 1)).served_upper.tolist()
    assert max(rows_read[1:]) <= 24 * (30 + 30 + 7)
    sqlite_audit.ingest(LOG)
    (trial,) = sqlite_audit.trials()
    assert served == trial.frame().corrected_upper[24 * 179 : 24 * 184].tolist()
    since = only(sqlite_audit.receipts())
    newest = trial.frame()[24 * 179 :]
    assert since.mpiw_after == pytest.approx(
        (newest.corrected_upper - newest.corrected_lower).mean()
    )


def test_an_alert_on_a_long_log_is_judged_on_its_newest_stretches(sqlite_audit, rows_read):
    sqlite_audit.ingest(LOG)
    sqlite_audit.check()
    assert rows_read == [24 * 80]
    assert only(sqlite_audit.corrections()).reason == only(sqlite_audit.recalibrate()).reason


def test_the_newest_trials_show_only_rows_that_they_correct(sqlite_audit, monkeypatch):
    sqlite_audit.ingest(LOG)
    monkeypatch.setattr(recalibrate, "BATCH_ROWS", 1000)
    (whole,), (newest,) = (sqlite_audit.trials(newest=flag) for flag in (False, True))
    assert (newest.verdict, newest.suggestion) == (whole.verdict, whole.suggestion)
    days = newest.daily()
    assert len(days) < 60
    pd.testing.assert_frame_equal(days, whole.daily().tail(len(days)).reset_index(drop=True))
    assert newest.by("hour").n.sum() == days.n.sum()


def test_the_newest_trials_reach_the_last_forecast_when_actuals_have_stopped(
    sqlite_audit, monkeypatch
):
    sqlite_audit.ingest(LOG.assign(actual=LOG.actual[: 24 * 130]))
    monkeypatch.setattr(recalibrate, "BATCH_ROWS", 1000)
    (whole,), (newest,) = (sqlite_audit.trials(newest=flag) for flag in (False, True))
    assert newest.verdict == whole.verdict
    pd.testing.assert_frame_equal(
        *(one.frame().tail(50).reset_index(drop=True) for one in (newest, whole))
    )


def test_the_newest_trials_can_be_asked_for_within_a_long_gap(sqlite_audit, monkeypatch):
    sqlite_audit.ingest(pd.concat([LOG[: 24 * 5], LOG[24 * 160 :]]))
    monkeypatch.setattr(recalibrate, "BATCH_ROWS", 1000)
    (whole,), (newest,) = (
        sqlite_audit.trials(until="2024-04-28", newest=flag) for flag in (False, True)
    )
    assert newest.verdict == whole.verdict


def test_a_stretch_without_rows_is_passed_over(sqlite_audit, monkeypatch):
    sqlite_audit.ingest(pd.concat([LOG[: 24 * 40], LOG[24 * 160 :]]))
    whole = sqlite_audit.recalibrate("cqr")
    monkeypatch.setattr(recalibrate, "BATCH_ROWS", 1000)
    pd.testing.assert_frame_equal(sqlite_audit.recalibrate("cqr"), whole)


def test_sets_are_taken_in_stretches_too(sqlite_audit):
    log = set_log(131)
    sqlite_audit.ingest(on_days(log, 0, 130))
    sqlite_audit.propose("aps", by="class", aci=True)
    served = sqlite_audit.apply_corrections(on_days(log, 130, 131), correction=1)
    sqlite_audit.ingest(log)
    replayed = sqlite_audit.trials("aps", by="class", aci=True)[0].frame().tail(20)
    assert replayed.set_index("case").corrected_set[served.case].tolist() == [
        *served.prediction_set
    ]
