"""Roll-ups must equal a computation from the rows, however the rows arrived."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from logs import hourly_log
from reference import assert_same_figures, reference_coverage

import covaudit
from covaudit import times
from covaudit.actions.audit import Audit
from covaudit.metrics.integrity import faulty_tracks
from covaudit.metrics.rollups import Rollups
from covaudit.store import rollups
from covaudit.store.catalog import Catalog

ZONE = "Europe/Brussels"
KEYS = (
    ["series", "model"],
    ["series", "hour"],
    ["model", "weather"],
    ["day"],
    ["series", "month", "weekday"],
)


def random_log(rng):
    """Two series around a clock change and a roll-up block's edge, with every odd kind of row."""
    hours = pd.date_range("2024-10-20", "2024-12-10", freq="h", tz="UTC")
    stamps = hours[np.unique(np.append(rng.integers(0, len(hours), 60), np.arange(150, 200)))]
    index = pd.MultiIndex.from_product(
        [["a", "b"], ["m1", "m2"], [0.8, 0.9], stamps],
        names=["series", "model", "level", "target_time"],
    )
    forecasts = index.to_frame(index=False).sample(frac=0.7, random_state=rng)
    size = len(forecasts)
    forecasts["lower"] = rng.integers(0, 5, size) * 1.5
    forecasts["upper"] = forecasts["lower"] + rng.choice([-1.5, 0, 3, 4.5, 6, np.inf], size)
    forecasts["weather"] = rng.choice(["hot", "mild"], size)
    targets = forecasts[["series", "target_time"]].drop_duplicates()
    versions = [
        targets.sample(frac=share, random_state=rng).assign(
            actual=lambda rows: rng.integers(0, 8, len(rows)) * 1.5,
            known_at=lambda rows, delay=delay: rows["target_time"] + pd.Timedelta(days=delay),
        )
        for delay, share in ((1, 0.8), (5, 0.3), (40, 0.1))
    ]
    return forecasts, pd.concat(versions, ignore_index=True)


def overlapping_parts(frame, count, rng):
    if rng.random() < 0.5:
        frame = frame.sort_values("target_time")
    cuts = [0, *sorted(rng.choice(np.arange(1, len(frame)), count - 1, replace=False)), len(frame)]
    return [frame.iloc[max(0, a - rng.integers(20)) : b] for a, b in itertools.pairwise(cuts)]


def load(audit, part):
    groups = ["weather"] if "weather" in part else []
    assert audit.ingest(part, group=groups, timezone=ZONE)["rejected"].sum() == 0


@pytest.fixture
def new_audit(store_url, request, tmp_path):
    numbers = itertools.count()
    if "://" in store_url:
        return lambda: Audit(request.getfixturevalue("postgres").new_database())
    return lambda: Audit(tmp_path / f"{next(numbers)}.db")


examples = settings(
    max_examples=6, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@pytest.mark.slow
@examples
@given(seed=st.integers(0, 2**32 - 1), splits=st.tuples(st.integers(1, 4), st.integers(1, 4)))
def test_any_order_and_split_of_loads_gives_the_rows_own_figures(new_audit, seed, splits):
    rng = np.random.default_rng(seed)
    forecasts, actuals = random_log(rng)
    parts = overlapping_parts(forecasts, splits[0], rng) + overlapping_parts(
        actuals, splits[1], rng
    )
    with new_audit() as audit:
        for place in rng.permutation(len(parts)):
            load(audit, parts[place])
        for by in KEYS:
            assert_same_figures(
                audit.coverage(by), reference_coverage(forecasts, actuals, by, ZONE)
            )
        moment = pd.Timestamp("2024-11-05T12:00Z")
        known = actuals[actuals["known_at"] <= moment]
        assert_same_figures(
            audit.coverage(KEYS[0], as_of=moment),
            reference_coverage(forecasts, known, KEYS[0], ZONE),
        )
        # The intervals and the skipped targets agree with those of one load of everything.
        newest = actuals.sort_values("known_at").drop_duplicates(
            ["series", "target_time"], keep="last"
        )
        whole = forecasts.merge(newest.drop(columns="known_at"), how="left")
        pd.testing.assert_frame_equal(
            audit.coverage(KEYS[1]), covaudit.coverage(whole, KEYS[1], timezone=ZONE)
        )


@pytest.mark.slow
@examples
@given(seed=st.integers(0, 2**32 - 1))
def test_undoing_loads_leaves_what_the_others_supplied(new_audit, seed):
    rng = np.random.default_rng(seed)
    forecasts, actuals = random_log(rng)
    parts = overlapping_parts(forecasts, 3, rng) + overlapping_parts(actuals, 3, rng)
    order = rng.permutation(len(parts))
    undone = {int(rng.integers(0, 3)), int(rng.integers(3, 6))}
    with new_audit() as audit:
        for place in order:
            load(audit, parts[place])
        for place in undone:
            audit.undo(list(order).index(place) + 1)
        left = [
            pd.concat(parts[place] for place in places if place not in undone).drop_duplicates()
            for places in (range(3), range(3, 6))
        ]
        for by in KEYS[:3]:
            assert_same_figures(audit.coverage(by), reference_coverage(*left, by, ZONE))
        pd.testing.assert_frame_equal(
            audit.coverage("day"), audit.coverage("day", as_of="2100-01-01")
        )


def test_a_source_larger_than_a_batch_gives_the_same_figures(sqlite_audit, monkeypatch):
    monkeypatch.setattr("covaudit.ingest.loading.staging.BATCH_ROWS", 100)
    monkeypatch.setattr("covaudit.ingest.loading.staging._PIECE_ROWS", 64)
    monkeypatch.setattr("covaudit.ingest.loading.staging._BLOCK_BITS", 19)
    forecasts, actuals = random_log(np.random.default_rng(3))
    load(sqlite_audit, forecasts)
    load(sqlite_audit, actuals)
    for by in KEYS:
        expected = reference_coverage(forecasts, actuals, by, ZONE)
        assert_same_figures(sqlite_audit.coverage(by), expected)


def test_a_cumulative_export_changes_only_the_days_that_are_new(sqlite_audit):
    def first_changed_day(log):
        before = sqlite_audit.version()
        sqlite_audit.ingest(log)
        with sqlite_audit.store.read() as connection:
            return times.day_text(min(rollups.changed_since(connection, before).values()))

    sqlite_audit.ingest(hourly_log(90))
    assert first_changed_day(hourly_log(92)) == "2024-03-30"  # the last day that it had
    assert first_changed_day(hourly_log(93, misses=[24 * 4])) == "2024-01-05"
    assert sqlite_audit.coverage()[["n", "covered"]].values.tolist() == [[93 * 24, 93 * 24 - 1]]
    assert sqlite_audit.check_store()["ok"].all()


def test_a_series_longer_than_a_batch_gets_the_zone_of_all_its_stamps(sqlite_audit, monkeypatch):
    monkeypatch.setattr("covaudit.ingest.loading.staging.BATCH_ROWS", 500)
    log = pd.concat([hourly_log(2, series="a"), hourly_log(200, start="2023-11-01")])
    sqlite_audit.ingest(log.assign(target_time=log["target_time"].dt.tz_convert(ZONE).astype(str)))
    assert sqlite_audit.tracks()["zone"].tolist() == ["+01:00", ZONE]
    assert sqlite_audit.check_store()["ok"].all()


def test_the_files_of_one_command_are_rolled_up_together(sqlite_audit, tmp_path, monkeypatch):
    log = hourly_log(6)
    files = [tmp_path / f"{part}.csv" for part in range(4)]
    for part, file in enumerate(files):
        log[log.index // 6 % 4 == part].to_csv(file, index=False)
    saved, save = [], Rollups.save
    monkeypatch.setattr(Rollups, "save", lambda *given: (saved.append(1), save(*given)))
    sqlite_audit.ingest(files)
    assert len(saved) == 2  # the first file's, from memory, and all the others'
    assert sqlite_audit.coverage()[["n", "missing"]].to_numpy().tolist() == [[len(log), 0]]
    with sqlite_audit.store.read() as connection:
        assert not faulty_tracks(connection, Catalog.read(connection))
