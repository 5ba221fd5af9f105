import pandas as pd
import pytest
from logs import hourly_log

from covaudit.metrics import coverage


@pytest.fixture
def mixed(sqlite_audit):
    """Loaded in another order than that of their names, and of several kinds."""
    log = hourly_log(3)
    sqlite_audit.ingest(log.assign(series="site 10", horizon="day-ahead"))
    sqlite_audit.ingest(log.assign(series="site 9", group="wet"))
    sets = log[["target_time"]].assign(series="crop", level=0.9, prediction_set="a|b", label="a")
    sqlite_audit.ingest(sets)
    sqlite_audit.ingest(log.iloc[:24].assign(series="site 9a"))
    return sqlite_audit


@pytest.mark.parametrize(
    "ask",
    [
        lambda audit: audit.coverage("series,horizon,weekday"),
        lambda audit: audit.coverage("series,group,day"),
        lambda audit: audit.coverage("series,hour", where={"group": "wet"}),
        lambda audit: audit.coverage("series,day", as_of="2030-01-01"),
        lambda audit: audit.rolling("2d"),
        lambda audit: audit.rolling(where={"hour": 3}),
        lambda audit: audit.rolling(since="2030-01-01"),
    ],
)
def test_a_table_made_in_pieces_equals_the_one_made_at_once(mixed, ask, monkeypatch):
    at_once = ask(mixed)
    monkeypatch.setattr(coverage, "_PIECE_ROWS", 10)
    pd.testing.assert_frame_equal(ask(mixed), at_once)


def test_each_piece_holds_few_series(mixed, monkeypatch):
    monkeypatch.setattr(coverage, "_PIECE_ROWS", 10)
    found = [set(piece["series"]) for piece in mixed.rolling_pieces(7)]
    assert found == [{"crop"}, {"site 9"}, {"site 9a"}, {"site 10"}]
