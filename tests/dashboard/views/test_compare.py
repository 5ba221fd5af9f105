import pytest
from logs import hourly_log
from pages import text_of


@pytest.fixture
def store(sqlite_audit):
    """The tight model skips the second day, on which the actual jumps."""
    jump = range(24, 48)
    sqlite_audit.ingest(hourly_log(2, model="loose", misses=jump), unit="MW")
    sqlite_audit.ingest(hourly_log(1, model="tight", lower=95, upper=105), unit="MW")
    sqlite_audit.ingest(hourly_log(1, series="price", model="tight"), unit="EUR")
    return sqlite_audit.store.path


def test_models_are_ranked_on_common_targets(open_page, store):
    # A hit in a 90% band has WIS 0.05 times its width.
    text = text_of(open_page(store, "compare"))
    assert "It is unclear whether tight is better than loose" in text
    assert "Its WIS is 0.5 MW and loose's 1 MW, so 50.0% lower, on 24 shared forecasts" in text


def test_the_page_concludes_against_the_older_model_unless_told(open_page, sqlite_audit):
    sqlite_audit.ingest(hourly_log(20, model="old"))
    sqlite_audit.ingest(hourly_log(10, model="new", start="2024-01-11", lower=80.0))
    assert "new is worse than old" in text_of(open_page(sqlite_audit.store.path, "compare"))
    turned = open_page(sqlite_audit.store.path, "compare", against="new")
    assert "old is better than new" in text_of(turned)


def test_both_pages_name_the_quantile_that_is_furthest_off(open_page, sqlite_audit):
    sqlite_audit.ingest(hourly_log(60, misses=range(0, 1440, 2)))
    for page, view in {"compare": {}, "track": {"last": "all", "tab": "Quantiles"}}.items():
        text = text_of(open_page(sqlite_audit.store.path, page, series="north", **view))
        assert "Furthest is the 95% quantile, too low: 50.0% of 1,440 actuals" in text


def test_own_targets_come_with_a_warning(open_page, store):
    text = text_of(open_page(store, "compare", targets="own"))
    assert "tight scores best" in text
    assert "easier targets" in text


def test_units_are_never_added_up_nor_ranked_against_each_other(open_page, store):
    text = text_of(open_page(store, "compare", pool="all series", targets="own"))
    assert "cannot be added up across units" in text


def test_a_series_with_one_model_says_so(open_page, store):
    assert "tight is the only model here" in text_of(open_page(store, "compare", series="price"))


def test_a_model_chosen_for_another_series_can_be_taken_off(open_page, store):
    app = open_page(store, "compare", series="price", model="loose")
    assert "No scored targets to compare on" in text_of(app)
    assert "tight is the only model" in text_of(app.multiselect[0].unselect("loose").run())


def test_a_long_series_opens_on_its_newest_days_and_says_so(open_page, sqlite_audit, monkeypatch):
    monkeypatch.setattr("covaudit.dashboard.views.compare.page._MOST_ROWS_BY_DEFAULT", 48)
    sqlite_audit.ingest(hourly_log(10))
    text = text_of(open_page(sqlite_audit.store.path, "compare"))
    assert "on 48 forecasts" in text
    assert "Scored from 2024-01-09" in text
    whole = text_of(open_page(sqlite_audit.store.path, "compare", since="2024-01-01"))
    assert "on 240 forecasts" in whole


def test_a_long_series_opens_on_days_that_a_retired_model_forecast(
    open_page, sqlite_audit, monkeypatch
):
    monkeypatch.setattr("covaudit.dashboard.views.compare.page._MOST_ROWS_BY_DEFAULT", 72)
    sqlite_audit.ingest(hourly_log(5, model="retired"))
    sqlite_audit.ingest(hourly_log(20, model="current", lower=50.0))
    text = text_of(open_page(sqlite_audit.store.path, "compare"))
    assert "Its WIS is 3 and retired's 1" in text


def test_a_rival_with_infinite_bands_is_not_passed_over(open_page, sqlite_audit):
    sqlite_audit.ingest(hourly_log(1, model="tight"))
    sqlite_audit.ingest(hourly_log(1, model="open", lower=float("-inf"), upper=float("inf")))
    text = text_of(open_page(sqlite_audit.store.path, "compare"))
    assert "tight is the only model with a WIS" in text


@pytest.mark.parametrize("targets", ["common", "own"])
def test_infinite_bands_on_the_hard_hours_do_not_win(open_page, sqlite_audit, targets):
    sqlite_audit.ingest(hourly_log(1, model="honest", misses=[3, 4]))
    hedged = hourly_log(1, model="hedger", misses=[3, 4]).astype({"lower": float, "upper": float})
    hedged.loc[[3, 4], ["lower", "upper"]] = float("-inf"), float("inf")
    sqlite_audit.ingest(hedged)
    text = text_of(open_page(sqlite_audit.store.path, "compare", targets=targets))
    assert "honest is the only model with a WIS" in text
    assert "hedger is not ranked: 2 of its 24 forecasts have an infinite band" in text
    assert "hedger 100.0% 24 ∞ ∞" in text
    assert sqlite_audit.compare(common=True).dropna(subset="wis")["model"].tolist() == ["honest"]
