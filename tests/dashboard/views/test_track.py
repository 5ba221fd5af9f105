import re

import numpy as np
import pandas as pd
import pytest
from logs import hourly_log
from pages import labelled, text_of, text_of_every_tab
from timelines import BROKEN, HEALTHY, live, log_of

from covaudit.actors import Actor


def test_the_evening_failure_is_named_under_a_good_average(open_page, demo_store):
    text = text_of(open_page(demo_store, "track", series="Suburbs"))
    assert re.search(r"Under target at 1[78]:00-20:00: as low as [45]\d\.\d% of 30", text)


def test_zero_width_nights_are_left_out_and_said_so(open_page, sqlite_audit):
    log = hourly_log(10, misses=range(12, 240, 24))
    log.loc[log["target_time"].dt.hour < 12, ["lower", "upper", "actual"]] = 0
    sqlite_audit.ingest(log)
    text = text_of(open_page(sqlite_audit.store.path, "track"))
    assert "Coverage in this range 91.7% of 120" in text
    assert "with them it is 95.8% of 240" in text


def test_a_set_track_shows_classes_and_sizes_and_no_tails(open_page, sqlite_audit):
    sets = ["a", "a", "a|b", "a|b|c", "[]"] * 48
    log = hourly_log(10, prediction_set=sets, actual=["a", "c", "b", "c", "a"] * 48)
    sqlite_audit.ingest(log.drop(columns=["lower", "upper"]))
    text = text_of_every_tab(open_page(sqlite_audit.store.path, "track"))
    assert "Empty 20.0% 48 of 240 Single 40.0% 96 of 240 Full 20.0% 48 of 240" in text
    assert "Mean set size 1.4 " in text
    assert all(title in text for title in ("Coverage by true class", "Coverage by set size"))
    assert not any(word in text for word in ("above", "nterval score", "Mean width"))


def test_a_one_sided_track_has_a_pinball_loss_and_no_width(open_page, sqlite_audit):
    log = hourly_log(10, upper_quantile=0.99).drop(columns=["lower", "level"])
    sqlite_audit.ingest(log, unit="MW")
    text = text_of_every_tab(open_page(sqlite_audit.store.path, "track"))
    assert "Pinball loss 0.1 MW" in text  # 1% of the 10 MW to spare
    assert "Mean width" not in text


@pytest.mark.slow
@pytest.mark.parametrize(("spacing", "word"), [("W", "weeks"), ("MS", "months"), ("D", "days")])
def test_coarse_tracks_count_in_their_own_periods(open_page, sqlite_audit, spacing, word):
    log = hourly_log(2, misses=[47], target_time=pd.date_range("2020", periods=48, freq=spacing))
    sqlite_audit.ingest(log)
    text = text_of(open_page(sqlite_audit.store.path, "track", last="7", tab="Over time"))
    assert f"trailing 7 {word}" in text
    assert "Coverage in this range 85.7% of 7" in text
    assert "by hour of day" not in text_of(open_page(sqlite_audit.store.path, "track", last="7"))


def test_a_track_without_actuals_shows_its_band_and_no_figure(open_page, sqlite_audit):
    sqlite_audit.ingest(hourly_log(2).assign(actual=np.nan))
    app = open_page(sqlite_audit.store.path, "track")
    assert "nothing scored" in text_of(app)
    assert "48 pending" in text_of(app)
    assert len(app.get("vega_lite_chart")) == 1
    assert "No forecast has been scored in these days" in text_of_every_tab(app)


def test_the_rows_behind_a_figure_and_the_worst_episode(open_page, sqlite_audit):
    sqlite_audit.ingest(hourly_log(misses=[17, 40, 41, 42]), unit="MW")
    query = {"tab": "Rows", "outcome": "misses", "key": "hour", "is.hour": "17"}
    app = open_page(sqlite_audit.store.path, "track", **query)
    assert list(app.dataframe[0].value["local_time"]) == ["2024-01-02 17:00", "2024-01-01 17:00"]
    assert "2024-01-02 16:00 2024-01-02 18:00 3 3 3 10 MW 30 MW" in text_of(app)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"since": "2024-01-05", "until": "2024-01-03"}, "There are no days from"),
        ({"since": "1999-01-01", "until": "1999-01-02"}, "has no forecast from"),
        ({"day": "2023-01-01"}, "This track begins on 2024-01-01"),
        ({"last": "8"}, "which is not here"),
    ],
)
def test_days_without_data_get_a_message(open_page, sqlite_audit, query, message):
    sqlite_audit.ingest(hourly_log())
    assert message in text_of(open_page(sqlite_audit.store.path, "track", **query))


def test_too_many_rows_are_cut_to_the_newest_days_and_said_so(open_page, sqlite_audit, monkeypatch):
    monkeypatch.setattr("covaudit.dashboard.views.track.date_range._MOST_ROWS", 72)
    sqlite_audit.ingest(hourly_log(10, misses=[0, 239]))
    text = text_of(open_page(sqlite_audit.store.path, "track", tab="Rows"))
    assert "Coverage in this range 99.2% of 240" in text
    assert "the rows are those from 2024-01-08 to 2024-01-10" in text
    assert "72 rows: 71 covered, 1 missed" in text
    assert "too many" not in text_of(
        open_page(sqlite_audit.store.path, "track", until="2024-01-03")
    )


def test_misses_of_zero_width_rows_are_named_and_can_be_counted_by_hour(open_page, sqlite_audit):
    log = hourly_log(10)
    log.loc[log["target_time"].dt.hour >= 22, ["lower", "upper", "actual"]] = 0
    log.loc[[22, 46, 70, 94], "actual"] = 1
    sqlite_audit.ingest(log)
    app = open_page(sqlite_audit.store.path, "track")
    assert "Left out: 20 zero-width rows with 4 misses, 4 of them at 22:00-23:00" in text_of(app)
    assert "at 22:00-23:00: 60.0% of 10" in text_of(app.toggle[0].set_value(True).run())
    assert len(sqlite_audit.judged_cells("hour", zero_width=True)) == 24


def test_the_lowest_cell_is_named_even_if_it_may_be_chance(open_page, sqlite_audit):
    log = hourly_log(misses=range(0, 24, 4), weather=["hot"] * 24 + ["mild"] * 216)
    sqlite_audit.ingest(log, group="weather")
    text = text_of(open_page(sqlite_audit.store.path, "track"))
    assert (
        "Lowest where weather=hot: 75.0% of 24, against 90%, which for the lowest of 2 may" in text
    )


def test_float_noise_is_rounded_away_but_never_into_a_hit(open_page, sqlite_audit):
    noisy = 3042.1000000000004
    log = hourly_log(1, lower=3000.0, upper=noisy).assign(actual=3020.0)
    log.loc[0, ["upper", "actual"]] = 3042.1, 3042.100001
    sqlite_audit.ingest(log)
    rows = open_page(sqlite_audit.store.path, "track", tab="Rows").dataframe[0].value
    assert set(rows["upper"]) == {3042.1}
    assert set(rows["actual"]) == {3020, 3042.100001}


def test_an_episodes_link_and_another_model_keep_the_days(open_page, sqlite_audit):
    for model in ("a", "b"):
        sqlite_audit.ingest(hourly_log(model=model, misses=[40, 41]))
    days = {"day": "2024-01-08", "since": "2024-01-02", "until": "2024-01-05"}
    app = open_page(sqlite_audit.store.path, "track", tab="Rows", model="a", **days)
    markup = "".join(element.proto.body for element in app.get("html"))
    assert "day=2024-01-08&amp;since=2024-01-02&amp;until=2024-01-02" in markup
    labelled(app.selectbox, "Model").select("b").run()
    assert [str(box.value) for box in app.date_input] == ["2024-01-02", "2024-01-05", "2024-01-08"]
    app = open_page(sqlite_audit.store.path, "planner", model="a", tolerance="3%")
    labelled(app.selectbox, "Model").select("b").run()
    assert labelled(app.text_input, "Tolerance").value == "3%"


def test_its_alert_who_is_on_it_and_its_exclusions_are_shown(open_page, sqlite_audit):
    live(sqlite_audit, log_of((30, HEALTHY), (5, BROKEN)), 0, 35)
    assert "Nobody is on it yet" in text_of(open_page(sqlite_audit.store.path, "track"))
    sqlite_audit.acting_as(Actor("ana")).acknowledge(1, note="retraining")
    whole = sqlite_audit.coverage().iloc[0]
    day = sqlite_audit.tracks()["last_day"].iloc[0]
    sqlite_audit.exclude(since=day, until=day, reason="meter swap")
    app = open_page(sqlite_audit.store.path, "track", last="all")
    text = text_of(app)
    assert "ana is on it: retraining" in text
    assert any('href="./alerts?alert=1"' in element.proto.body for element in app.get("html"))
    assert f"Without exclusions, coverage in this range is {whole['picp']:.1%} of 840" in text
    assert ": meter swap" in text
