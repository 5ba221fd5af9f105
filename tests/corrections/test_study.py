import pytest
from drifting import load_log, set_log
from logs import only

NORTH = {"series": "north"}


@pytest.fixture
def loaded(sqlite_audit):
    sqlite_audit.ingest(load_log(30, fall_from=15), unit="MW")
    return sqlite_audit


def test_an_overview_takes_plain_aci_for_bands_and_the_default_for_sets(loaded):
    loaded.ingest(set_log(10))
    overview = loaded.replay_overview(where=NORTH)
    assert overview.summary == only(loaded.recalibrate("aci", where=NORTH)).to_dict()
    assert (overview.extent, overview.steered) == ("the whole log", True)
    assert loaded.replay_overview(where={"series": "roads"}).summary["method"] == "lac"


def test_a_study_holds_the_fortnight_up_to_its_day(loaded):
    study = loaded.replay_study(where=NORTH, until="2024-01-20", method="cqr")
    days = study.rows.target_time.dt.strftime("%m-%d")
    assert (days.iloc[0], days.iloc[-1], len(days)) == ("01-07", "01-20", 14 * 24)
    assert (study.score_title, study.steered) == ("Distance outside the raw band (MW)", False)
    assert len(study.thresholds) == 1


def test_the_methods_and_groups_of_a_page_agree_with_recalibrate(loaded):
    compared, table = loaded.compare_methods(where=NORTH), loaded.recalibrate("all")
    assert [row["method"] for row in compared] == list(loaded.correction_methods(sets=False))
    assert [row["best"] for row in compared] == table.best.tolist()
    hours = loaded.replay_by_group("hour", where=NORTH, method="cqr")["Mondrian"]
    assert (hours.value.tolist(), hours.attrs["cut"]) == ([*map(str, range(24))], False)
    whole = only(loaded.recalibrate("cqr", by="hour"))
    assert hours.picp_after.mean() == pytest.approx(whole.picp_after)
    assert loaded.replay_by_group("hour", where=NORTH, until="2020-01-01")["Marginal"].empty
