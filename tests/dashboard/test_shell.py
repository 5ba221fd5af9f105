import gc
import weakref

import pytest
from logs import hourly_log
from pages import labelled, text_of

from covaudit.dashboard import picker
from covaudit.dashboard.links import ICONS


@pytest.fixture
def store(sqlite_audit):
    for series, model in (("north", "gbm"), ("south", "gbm"), ("south", "linear")):
        sqlite_audit.ingest(hourly_log(series=series, model=model))
    return sqlite_audit.store.path


@pytest.mark.slow
@pytest.mark.parametrize("name", ICONS)
def test_every_page_opens_before_any_check(open_page, store, name):
    assert text_of(open_page(store, name))


def test_an_empty_store_opens_on_the_data_page_and_is_not_created(open_page, tmp_path):
    app = open_page(tmp_path / "none.db")
    assert len(app.file_uploader) == 1
    assert not (tmp_path / "none.db").exists()


def test_a_link_restores_its_track_however_the_level_is_spelled(open_page, store):
    app = open_page(store, "track", series="south", model="linear", horizon="", level="90")
    assert labelled(app.selectbox, "Model").value == "linear"
    assert "south, linear, 90%" in text_of(app)


@pytest.mark.parametrize(
    "query", [{"series": "west"}, {"series": "north", "model": "linear"}, {"level": "x"}]
)
def test_a_link_to_an_unknown_track_says_so_and_shows_no_other(open_page, store, query):
    app = open_page(store, "track", **query)
    assert "There is no track with" in text_of(app)
    assert not app.get("vega_lite_chart")
    labelled(app.selectbox, "Series").select("south").run()
    assert "south, gbm, 90%" in text_of(app)


def test_choosing_a_track_keeps_what_it_can_and_writes_the_address(open_page, store):
    app = open_page(store, "track", series="south", model="linear")
    labelled(app.selectbox, "Series").select("north").run()
    assert app.query_params == {"series": "north", "model": "gbm", "horizon": "", "level": "0.9"}


def test_a_series_beyond_a_long_lists_end_is_found_by_searching(open_page, store, monkeypatch):
    monkeypatch.setattr("covaudit.dashboard.links.MOST_OFFERED", 1)
    app = open_page(store, "track", series="north")
    assert labelled(app.selectbox, "Series (first 1 of 2)").options == ["north"]
    labelled(app.text_input, "Find among 2").set_value("SOU").run()
    assert "north, gbm, 90%" in text_of(app)
    labelled(app.selectbox, "Series (1 found)").select("south").run()
    assert "south, gbm, 90%" in text_of(app)


def test_answers_about_an_earlier_store_are_let_go(open_page, sqlite_audit, monkeypatch):
    answers, track_names = [], picker.track_names

    def watched(audit):
        answers.append(weakref.ref(found := track_names(audit)))
        return found

    monkeypatch.setattr(picker, "track_names", watched)
    for series in ("north", "south"):
        sqlite_audit.ingest(hourly_log(series=series))
        open_page(sqlite_audit.store.path, "reports")
    gc.collect()
    assert [answer() is None for answer in answers] == [True, False]
