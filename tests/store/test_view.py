"""The view `forecast_log` must count as `coverage` does."""

import gzip
import re
from pathlib import Path

import pandas as pd
import pytest
from logs import hourly_log

from covaudit.actions.audit import Audit

TESTS = Path(__file__).parents[1]
EXAMPLE = re.search(r"```sql\n(.*?);\n```", (TESTS.parent / "docs/store.md").read_text(), re.S)[1]
KEY = ["series", "model", "level", "target_time"]


def query(audit, sql):
    with audit.store.read() as connection:
        return pd.read_sql(sql, connection)


def counts(table):
    return {row.series: (row.n, row.covered) for row in table.itertuples()}


def assert_agrees(audit):
    assert counts(query(audit, EXAMPLE)) == counts(audit.coverage())
    view = query(audit, "SELECT * FROM forecast_log WHERE kind <> 'quantile'")
    rows = audit.rows().query("lower.notna() or series in ['kinds', 'faults']")
    rows["target_time"] = rows["target_time"].astype("int64")
    assert sorted(view[[*KEY, "outcome"]].itertuples(index=False)) == sorted(
        rows[[*KEY, "outcome"]].itertuples(index=False)
    )


def test_the_example_counts_served_bounds_and_leaves_out_late_and_excluded_rows(audit):
    ten = hourly_log(1).iloc[:10]
    audit.ingest(ten.assign(series="served", actual=120.0, served_lower=90, served_upper=130))
    delay = pd.to_timedelta([-1] * 6 + [0.5, 1, 1, 5], "h")
    audit.ingest(ten.assign(series="late", horizon="h", issued_at=ten["target_time"] + delay))
    audit.ingest(hourly_log(2, series="outage", misses=[0, 30]), timezone="Asia/Tokyo")
    audit.exclude(where={"series": "outage"}, since="2024-01-01", until="2024-01-01", reason="off")
    audit.ingest(ten.assign(series="odd", lower=[111, -float("inf"), 100] + [90] * 7, upper=100))
    sets = ten[["target_time"]].assign(series="kinds", level=0.9, prediction_set="07|8")
    audit.ingest(sets)
    audit.ingest(sets[["series", "target_time"]].assign(actual=[7, 8, 9] + [None] * 7))
    assert counts(query(audit, EXAMPLE)) == {
        "served": (10, 10),
        "late": (7, 7),
        "outage": (33, 32),  # Tokyo's 1 January holds the first 15 hours
        "odd": (10, 9),
        "kinds": (3, 2),
    }
    assert_agrees(audit)


def test_it_follows_revocations_revisions_and_undos(audit):
    log = hourly_log(40, misses=[0, 50], weather=["hot", "mild"] * 480)
    for step in (
        lambda: audit.ingest(log.iloc[:500], group="weather"),
        lambda: audit.exclude(
            where={"weather": "hot"}, since="2024-01-02", until="2024-02-05", reason="sensor"
        ),
        lambda: audit.ingest(log.iloc[400:], group="weather"),
        lambda: audit.ingest(log.iloc[:30][["series", "target_time"]].assign(actual=0.0)),
        lambda: audit.ingest(hourly_log(1, start="2024-02-10"), timezone="Asia/Tokyo"),
        lambda: audit.undo(1),
        lambda: audit.rebuild_store(),
        lambda: audit.revoke_exclusion(1),
    ):
        step()
        assert_agrees(audit)


def test_excluded_rows_may_move_to_another_day_with_a_new_zone(audit):
    audit.ingest(hourly_log(1))
    audit.exclude(since="2024-01-01T22:00Z", until="2024-01-01T23:00Z", reason="outage")
    audit.ingest(hourly_log(1, start="2024-01-02"), timezone="Europe/Brussels")
    assert counts(query(audit, EXAMPLE)) == {"north": (46, 46)}
    assert_agrees(audit)


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_it_is_right_as_soon_as_an_older_store_is_opened(release):
    kept = TESTS / "released" / release / "covaudit.db.gz"
    Path("covaudit.db").write_bytes(gzip.decompress(kept.read_bytes()))
    with Audit() as audit:
        assert len(query(audit, "SELECT 1 FROM forecast_log WHERE outcome = 'excluded'")) == 24
        assert_agrees(audit)
