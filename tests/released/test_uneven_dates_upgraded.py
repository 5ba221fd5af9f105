"""0.2.0 counted uneven dates in days. `0.2.0/uneven.db.gz` is its store of `log(0, STORED)`."""

import gzip
from pathlib import Path

import pandas as pd
import pytest

from covaudit.actions.audit import Audit

MONTHS = pd.date_range("2021-01", periods=18, freq="MS")
DATES = {
    "working month ends": pd.date_range("2018-01", periods=54, freq="BME"),
    "dekads": [month.replace(day=day) for month in MONTHS for day in (1, 11, 21)],
    "half months' ends": pd.date_range("2021-01", periods=54, freq="SME"),
}
STORED, ISSUES = 40, 52


def log(first, after):
    """Issued on the evening of each date, for the next two."""
    rows = [
        (name, dates[n] + pd.Timedelta(hours=18), dates[n + lead].date())
        for name, dates in DATES.items()
        for n in range(first, after)
        for lead in (1, 2)
    ]
    rows = pd.DataFrame(rows, columns=["series", "issued_at", "target_time"])
    return rows.assign(level=0.9, lower=0, upper=2, actual=1)


@pytest.fixture
def upgraded(tmp_path):
    kept = Path(__file__).with_name("0.2.0") / "uneven.db.gz"
    (tmp_path / "old.db").write_bytes(gzip.decompress(kept.read_bytes()))
    with Audit(tmp_path / "old.db") as audit:
        assert audit.coverage("series")[["n", "missing"]].to_numpy().tolist() == [[80, 0]] * 3
        audit.ingest(log(STORED, ISSUES))
        yield audit


def test_a_further_load_keeps_the_horizons_and_misses_nothing(upgraded):
    rows = log(0, ISSUES)
    days = (pd.to_datetime(rows["target_time"]) - rows["issued_at"].dt.normalize()).dt.days
    found = upgraded.coverage("series,horizon").set_index(["series", "horizon"])
    assert found["n"].to_dict() == rows.groupby(["series", days.astype(str)]).size().to_dict()
    assert not found["missing"].any()


def test_a_report_on_month_ends_that_became_quarters_still_follows(cli):
    """`0.3.1/changed.db.gz` has such a series, half months, and its report on both."""
    kept = Path(__file__).with_name("0.3.1") / "changed.db.gz"
    Path("covaudit.db").write_bytes(gzip.decompress(kept.read_bytes()))
    with Audit() as audit:
        row = {"series": "half months", "target_time": "2024-01-15", "actual": 1}
        audit.ingest(pd.DataFrame([row]))
        assert audit.series().set_index("series")["period"]["half months"] == "half-month"
        audit.rebuild_report(1, "report.zip")
    assert cli("verify", "report.zip", "--figures-only").code == 0


def test_inferring_again_gives_one_track_a_lead(upgraded):
    for name in DATES:
        upgraded.set_series(name, period="infer", horizons="infer")
    found = upgraded.coverage("series,horizon")[["horizon", "n", "missing"]]
    assert found.to_numpy().tolist() == [["1", ISSUES, 0], ["2", ISSUES, 0]] * 3
    assert upgraded.check_store()["ok"].all()
