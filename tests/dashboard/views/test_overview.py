import pandas as pd
import pytest
from logs import hourly_log
from pages import labelled, text_of

from covaudit.actions.audit import Audit

YESTERDAY = pd.Timestamp.now("UTC").normalize() - pd.Timedelta(days=1)


def recent_log(days=60, *, failing=0, **columns):
    """Up to yesterday: two misses a day, and twelve on the last `failing` days."""
    misses = [
        24 * day + (5 * day + 2 * miss) % 24
        for day in range(days)
        for miss in range(12 if day >= days - failing else 2)
    ]
    start = (YESTERDAY - pd.Timedelta(days=days - 1)).date()
    return hourly_log(days, start=start, misses=misses, **columns)


@pytest.fixture
def audit(tmp_path):
    with Audit(tmp_path / "store.db") as opened:
        yield opened


def test_a_drop_is_flagged_without_a_check_and_nothing_is_written(open_page, audit):
    audit.ingest(recent_log(failing=7))
    before = audit.version()
    app = open_page(audit.store.path)
    assert "Coverage has dropped on 1 of 1 track" in text_of(app)
    assert "50.0% of 168" in text_of(app)
    assert "Check has never run" in text_of(app)
    assert (audit.version(), len(audit.checks()), len(audit.alerts())) == (before, 0, 0)

    labelled(app.button, "Run check and notify").click().run()
    assert "Check last ran just now" in text_of(app)
    assert len(audit.alerts()) == 1


def test_a_load_after_the_last_check_is_never_shown_green(open_page, audit):
    log = recent_log(failing=7)
    audit.ingest(log[:-168])
    assert list(audit.check()["state"]) == ["ok"]
    audit.ingest(log[-168:])
    text = text_of(open_page(audit.store.path))
    assert "Coverage has dropped" in text
    assert "Check has not run since the data last changed" in text


def test_a_feed_that_died_since_the_last_check_is_stale(open_page, sqlite_audit, clock):
    sqlite_audit.ingest(hourly_log(misses=range(0, 240, 13)))
    clock.set("2024-01-11")
    assert not sqlite_audit.check()["stale"].any()
    text = text_of(open_page(sqlite_audit.store.path))
    assert "Data is overdue on 1 of 1 track" in text
    assert "0 ● ok" in text


def test_a_past_day_shows_the_fleet_as_it_stood(open_page, audit):
    audit.ingest(recent_log(failing=10))
    before, during = ((YESTERDAY - pd.Timedelta(days=ago)).date() for ago in (10, 1))
    assert "no sign of a drop on 1 track" in text_of(open_page(audit.store.path, day=str(before)))
    assert "coverage has dropped" in text_of(open_page(audit.store.path, day=str(during)))[:80]
    assert "no track to show" in text_of(open_page(audit.store.path, day="2001-01-01"))
    assert "is not a day" in text_of(open_page(audit.store.path, day="soon"))


@pytest.mark.parametrize(
    ("query", "tracks"),
    [
        ({"search": "COAST chall"}, 3),
        ({"search": "("}, 0),
        ({"group": "area=west"}, 6),
        ({"horizon": "hour-ahead"}, 3),
        ({"level": "0.5", "model": "regression"}, 1),
        ({"state": "stale"}, 1),
    ],
)
def test_filters_come_from_the_address(open_page, demo_store, query, tracks):
    text = text_of(open_page(demo_store, **query))
    assert (f"Worst first {tracks} of {tracks} " if tracks else "No track matches") in text


def test_a_filter_value_that_is_not_there_is_not_dropped_silently(open_page, demo_store):
    text = text_of(open_page(demo_store, model="retired"))
    assert "'retired', which is not here" in text
    assert "Worst first" not in text


def test_the_screen_agrees_with_check(open_page, demo_store):
    text = text_of(open_page(demo_store))
    with Audit(demo_store) as audit:
        status = pd.concat([audit.status(), audit.status(pooled=True).head(8)])
    places = [text.rindex(reason) for reason in status["reason"][:8]]
    assert places == sorted(places)
    assert all(reason in text for reason in status["reason"])


def test_a_group_of_thousands_of_values_tells_its_limits(open_page, audit):
    logs = [recent_log(25, series=f"site {n}") for n in range(5)]
    audit.ingest(pd.concat(logs).assign(customer=range(3000)), group="customer")
    app = open_page(audit.store.path, group="customer=0")
    assert len(labelled(app.selectbox, "Group (first 1,000 of 2,500)").options) == 1000
    assert "Only the first 500 values" in text_of(app)


def test_a_group_filter_says_that_the_figures_are_whole_tracks(open_page, demo_store):
    assert "those of the whole track" in text_of(open_page(demo_store, group="weather=hot"))


def test_the_page_number_is_in_the_address(open_page, audit):
    audit.ingest(pd.concat(recent_log(2, series=f"site {n}") for n in range(23)))
    for page, listed in (("1", 20), ("2", 3), ("99", 3), ("x", 20)):
        assert f"{listed} of 23 tracks" in text_of(open_page(audit.store.path, page=page))
