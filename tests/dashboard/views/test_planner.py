import numpy as np
from logs import hourly_log
from pages import labelled, text_of


def test_it_answers_without_a_store(open_page, tmp_path, sqlite_audit):
    app = open_page(tmp_path / "none.db", "planner")
    labelled(app.text_input, "Promised coverage").set_value("95%").run()
    needed = sqlite_audit.plan(0.95)["n_needed"][0]
    assert f"A 95% promise needs {needed:,} calibration scores" in text_of(app)
    labelled(app.text_input, "Calibration scores").set_value("18").run()
    assert "18 scores are too few" in text_of(app)
    labelled(app.text_input, "Tolerance").set_value("**wide**").run()
    assert "'**wide**' is not a tolerance" in text_of(app)
    assert not app.exception
    assert not (tmp_path / "none.db").exists()


def test_a_link_to_a_track_shows_its_own_figures(open_page, sqlite_audit):
    name = "<b>north</b> *1*"
    actual = 100 + 6 * np.random.default_rng(0).standard_normal(24 * 60)
    sqlite_audit.ingest(hourly_log(60, series=name, actual=actual))
    app = open_page(sqlite_audit.store.name, "planner", series=name, observed="80")
    plan, text = sqlite_audit.plan_track(), text_of(app)
    week = plan.normal().iloc[0]
    assert f"80.0% over 7 days is unusually low here {name}" in text
    assert f"{week['coverage_low']:.1%} to {week['coverage_high']:.1%} would be normal" in text
    assert f"70% typically takes {plan.drops()['periods_median'][2]} days" in text
    assert "With a threshold for each hour" in text
    app.toggle[0].set_value(False).run()
    assert "A 90% promise needs" in text_of(app)


def test_a_short_track_says_what_it_lacks(open_page, sqlite_audit):
    sqlite_audit.ingest(hourly_log(3, misses=[5]))
    text = text_of(open_page(sqlite_audit.store.name, "planner", series="north"))
    assert "Load more history." in text
    assert "Coverage against calibration size" in text
