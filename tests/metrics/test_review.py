from pathlib import Path

import pytest
from logs import hourly_log, only
from pages import text_of

from covaudit.actions.audit import Audit
from covaudit.errors import InputError

FEBRUARY = 31 * 24


@pytest.fixture
def grid():
    """To 5 March. North misses by 10 MW: 2 hours in January, and 96 and 3 in February."""
    Path("covaudit.toml").write_text('[[costs]]\ncurrency = "EUR"\nabove = 300')
    misses = [5, 99, *range(FEBRUARY + 24, FEBRUARY + 120), *range(FEBRUARY + 480, FEBRUARY + 483)]
    with Audit("covaudit.db") as audit:
        audit.ingest(hourly_log(65, misses=misses, point=100.0), unit="MW")
        audit.ingest(hourly_log(65, series="east", point=100.0), unit="MW")
        yield audit


def test_a_length_means_the_newest_period_that_is_over(grid):
    table = grid.review("month")
    assert table[["series", "period", "delivered", "delivered_before"]].to_numpy().tolist() == [
        ["north", "2024-02", False, True],
        ["east", "2024-02", True, True],
    ]
    figures = table.iloc[0][["picp", "shortfall_energy", "cost", "cost_before"]].tolist()
    assert figures == pytest.approx([1 - 99 / 696, 990, 297_000, 6000])
    assert grid.review_periods("week")[1] == "2024-W09"


def test_the_largest_episodes_come_first(grid):
    episodes = grid.largest_episodes("2024-02")
    assert episodes[["misses", "size", "unit", "cost"]].to_numpy().tolist() == [
        [96, 960, "MWh", 288_000],
        [3, 30, "MWh", 9000],
    ]


def test_savings_set_served_bounds_beside_the_raw_ones(grid, open_page):
    served = {"served_lower": 90.0, "served_upper": 116.0}
    grid.ingest(hourly_log(31, series="west", misses=[1, 2], **served), unit="MW")
    row = only(grid.savings("2024-01"))
    assert row[["basis", "cost_before", "cost_after"]].tolist() == ["served", 6000, 2400]
    page = open_page(grid.store.path, "review", length="month", period="2024-01")
    assert "2,400 EUR raw 6,000 EUR 3,600 EUR" in text_of(page)
    assert grid.savings("2024-02").empty


def test_the_command_and_the_page_give_the_answer_first(grid, cli, open_page):
    page = text_of(open_page(grid.store.path, "review", length="month"))
    for text in (cli("review", "month").err, page):
        assert "2024-02: 1 of 2 tracks delivered their floor" in text
        assert "In 2024-01, 2 of 2 did. The cost was 297,000 EUR, against 6,000 EUR." in text
    assert "needed 20 MW up and 0 MW down. The band held 10 MW and 10 MW" in page


def test_a_period_that_the_log_covers_in_part_says_so(grid, cli, open_page):
    page = text_of(open_page(grid.store.path, "review", length="month", period="2024-03"))
    for text in (cli("review", "2024-03").err, page):
        assert "not like for like: 2024-03 has 240 scored rows and 2024-02 has 1,392" in text


def test_two_models_of_a_series_have_no_total_cost(grid, cli):
    grid.ingest(hourly_log(65, model="rival", misses=[FEBRUARY]), unit="MW")
    assert "cost" not in cli("review", "month").err


def test_nights_without_a_band_cannot_deliver_a_floor(sqlite_audit):
    log = hourly_log(31, misses=range(0, FEBRUARY, 24))
    log.loc[log.index % 24 > 3, ["lower", "upper", "actual"]] = 0
    sqlite_audit.ingest(log)
    assert only(sqlite_audit.review("month"))[["picp_active", "delivered"]].tolist() == [
        0.75,
        False,
    ]


def test_a_period_without_rows_is_empty(grid, cli):
    assert grid.review("1999").empty
    assert grid.largest_episodes("1999").empty
    assert cli("review", "1999").code == 0


@pytest.mark.parametrize("period", ["2024-13", "2024-W54", "Q1", "fortnight", ""])
def test_an_unknown_period_gets_the_forms(sqlite_audit, period):
    sqlite_audit.ingest(hourly_log(1))
    with pytest.raises(InputError, match="2024-Q1"):
        sqlite_audit.review(period)


def test_a_log_without_actuals_has_nothing_to_review(sqlite_audit):
    sqlite_audit.ingest(hourly_log(1).drop(columns="actual"))
    with pytest.raises(InputError, match="nothing to review"):
        sqlite_audit.review()
