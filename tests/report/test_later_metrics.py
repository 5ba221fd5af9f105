"""A metric that is added to the table reaches reports, and spoils none that was issued before."""

from pathlib import Path

import pandas as pd
import pytest
from bundles import Bundle, daily_log, issue

from covaudit.metrics import aggregate, definitions
from covaudit.metrics.definitions import RowMetric
from covaudit.report.verification import verify

pytestmark = pytest.mark.usefixtures("undrawn")

EXCESS = RowMetric(
    "excess",
    "Mean excess",
    "How far actuals lay over their band, on average.",
    lambda row, ops: ops.maximum(row.actual - row.upper, 0),
)
LOG = daily_log(60, misses=[3, 40, 41])  # each by 10; January has 31 days, and February 29


@pytest.fixture
def add_metric(monkeypatch):
    def add():
        monkeypatch.setitem(definitions.METRICS, EXCESS.name, EXCESS)
        monkeypatch.setitem(definitions.SUMS, EXCESS.name, EXCESS.formula)
        monkeypatch.setattr(aggregate, "TOTALS", (*aggregate.TOTALS, EXCESS.name))

    return add


def test_it_is_in_the_results_on_the_track_page_and_in_the_method(sqlite_audit, add_metric):
    add_metric()
    sqlite_audit.ingest(LOG, unit="MW")
    sqlite_audit.exclude(since="2024-01-04", until="2024-01-04", reason="outage")
    made = issue(sqlite_audit)
    assert made.track["excess"] == pytest.approx(20 / 59)
    assert made.track["without_exclusions"]["excess"] == pytest.approx(30 / 60)
    assert [month["excess"] for month in made.track["months"]] == pytest.approx([0, 20 / 29])
    assert "Mean excess 0.339 MW" in made.text
    assert "Mean excess. How far actuals lay over their band" in made.text
    assert verify("report.zip").sound
    made.edit("results.json", lambda results: results["tracks"][0].update(excess=0.1))
    assert "tracks[0].excess = 0.1" in verify(made.reseal().save()).figures.detail


def test_it_is_left_off_the_page_of_a_form_that_it_does_not_apply_to(sqlite_audit, add_metric):
    add_metric()
    sets = daily_log(10).drop(columns=["lower", "upper"])
    sqlite_audit.ingest(sets.assign(prediction_set="a|b", actual="a"))
    made = issue(sqlite_audit)
    assert made.track["excess"] is None
    assert "Mean set size 2.00 What the data" in made.text


def test_an_earlier_report_verifies_rebuilds_and_is_restated_without_it(sqlite_audit, add_metric):
    sqlite_audit.ingest(LOG)
    sqlite_audit.report("earlier.zip")
    add_metric()
    assert verify("earlier.zip").sound
    sqlite_audit.rebuild_report(1, "again.zip")
    assert Path("again.zip").read_bytes() == Path("earlier.zip").read_bytes()
    assert issue(sqlite_audit).record["restatement"]["changes"] == []
    revised = {"series": ["north"], "target_time": LOG["target_time"][:1], "actual": 140}
    sqlite_audit.ingest(pd.DataFrame(revised))
    assert "Mean excess 0.5 1 " in issue(sqlite_audit).text


@pytest.mark.parametrize("figure", ["mpiw", "interval_score", "late", "excess"])
def test_no_figure_can_be_dropped_unnoticed(sqlite_audit, add_metric, figure):
    add_metric()
    sqlite_audit.ingest(LOG)
    sqlite_audit.report("report.zip")
    made = Bundle("report.zip").edit("results.json", lambda r: r["tracks"][0].pop(figure))
    checked = verify(made.reseal().save())
    assert checked.failed
    assert f".{figure}." in checked.figures.detail
