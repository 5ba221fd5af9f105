"""`recalibrate` gives the same table however its work is shared out."""

import numpy as np
import pandas as pd
import pytest

import covaudit
from covaudit import processes
from covaudit.corrections import recalibrate
from covaudit.corrections.track_log import TrackLog


def series(number, rng):
    """Daily amounts, daily counts or six-hourly amounts, at two levels that are too narrow."""
    kind, rows = number % 3, rng.choice([12, 30, 70, 90])
    stamps = pd.date_range("2024-01-01", periods=rows + 5, freq="6h" if kind == 2 else "D")
    mid = rng.uniform(8, 12, rows)
    actual = rng.poisson(mid) if kind == 1 else mid + rng.normal(0, 3, rows)
    target = stamps[np.sort(rng.choice(len(stamps), rows, replace=False))]
    log = pd.DataFrame({"series": f"{kind}-{number}", "target_time": target, "actual": actual})
    log = log.assign(
        issued_at=target - pd.Timedelta(days=1), actual=log.actual[: rows - number % 2]
    )
    bands = {0.5: 1.5, 0.8: 1.7}.items()
    return pd.concat(log.assign(level=p, lower=mid - half, upper=mid + half) for p, half in bands)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    rng = np.random.default_rng(0)
    with covaudit.open(tmp_path_factory.mktemp("cohorts") / "store.db") as audit:
        audit.ingest(pd.concat(series(number, rng) for number in range(18)).sort_values("series"))
        yield audit


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "aci", "since": "2024-01-10", "until": "2024-02-20"}, {"pooled": True}],
)
def test_tracks_in_cohorts_get_what_they_get_alone(fleet, monkeypatch, tmp_path, options):
    def tables():
        table = fleet.recalibrate(rows=tmp_path / "rows.csv", **options)
        rows = pd.read_csv(tmp_path / "rows.csv")
        return table, rows.sort_values(["series", "level", "target_time"], ignore_index=True)

    together = tables()
    monkeypatch.setattr(TrackLog, "replay_keys", lambda log: [track.id for track in log.tracks])
    for joined, alone in zip(together, tables(), strict=True):
        pd.testing.assert_frame_equal(joined, alone, rtol=1e-12)
    assert together[0].recommended.any()


@pytest.mark.slow
def test_a_second_process_gives_the_same_rows(fleet, monkeypatch):
    alone = fleet.recalibrate("cqr")
    monkeypatch.setattr(recalibrate, "JOB_ROWS", 1000)
    monkeypatch.setattr(processes, "_helpers", lambda: 1)
    pd.testing.assert_frame_equal(fleet.recalibrate("cqr"), alone, rtol=1e-12)
