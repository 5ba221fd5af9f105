import numpy as np
import pandas as pd
import pytest
from logs import hourly_log
from weather_logs import hits, weather_log

import covaudit
from covaudit.actions.audit import Audit
from covaudit.errors import InputError


def expected_bins(log, values, labels):
    """Rows and hits in the bins that the labels name."""
    edges = [float(label.split()[-1]) for label in labels[:-1]]
    bins = hits(log).groupby(pd.cut(values, [-np.inf, *edges, np.inf]))
    return bins.size().tolist(), bins.sum().tolist()


def test_coverage_by_a_feature_has_round_bins(audit):
    log = weather_log(days=30)
    audit.ingest(log, feature="temperature")
    table = audit.coverage("temperature")
    labels = table["temperature"].tolist()
    assert {"20 to 25", "20 to 22"} & {*labels}
    counts = table["n"].tolist(), table["covered"].tolist()
    assert counts == expected_bins(log, log["temperature"], labels)
    assert audit.rows()["temperature"].tolist() == log["temperature"].tolist()
    without_store = covaudit.coverage(log, "temperature", feature="temperature")
    pd.testing.assert_frame_equal(without_store, table)
    with pytest.raises(InputError, match=r"no key 'temprature'.*temperature"):
        audit.coverage("temprature")


def test_built_in_features_need_no_input(sqlite_audit):
    sqlite_audit.ingest(log := weather_log(days=70))
    middle = (log["lower"] + log["upper"]) / 2
    for key, values in (("forecast_level", middle), ("ramp", middle.diff())):
        table = sqlite_audit.coverage(key).dropna(subset=key)
        assert table["n"].tolist() == expected_bins(log, values, table[key].tolist())[0]
    seasons = sqlite_audit.coverage("season")
    assert seasons[["season", "n"]].to_numpy().tolist() == [["Dec-Feb", 59 * 24], ["Mar-May", 264]]


def test_flags_blanks_and_odd_names(sqlite_audit, tmp_path):
    name = 'it\'s "warm" %'
    log = hourly_log(1, holiday=["True"] * 4 + ["False"] * 20, x=[""] * 3 + ["-1e-7"] * 21)
    log.to_csv(tmp_path / "log.csv", index=False)
    sqlite_audit.ingest(tmp_path / "log.csv", feature=["holiday", f"{name}=x"])
    flags, warmth = sqlite_audit.coverage("holiday"), sqlite_audit.coverage([name])
    assert flags[["holiday", "n"]].to_numpy().tolist() == [["0", 20], ["1", 4]]
    assert warmth[[name, "n"]].fillna("").to_numpy().tolist() == [["-1e-07", 21], ["", 3]]


@pytest.mark.parametrize(
    ("feature", "message"),
    [("actual", "holds the actuals"), ("hour=wind", "no free name"), ("wnd", "wind")],
)
def test_a_feature_that_is_no_use_is_refused(sqlite_audit, feature, message):
    with pytest.raises(InputError, match=message):
        sqlite_audit.ingest(hourly_log(1, wind=3.0), feature=feature)


def test_features_alone_are_refused_with_the_cure(sqlite_audit):
    with pytest.raises(InputError, match="Join its columns to the forecasts"):
        sqlite_audit.ingest(hourly_log(1, wind=3.0)[["target_time", "wind"]], feature="wind")


def test_in_place_gives_what_a_load_does(sqlite_audit, postgres, tmp_path):
    log, url = weather_log(days=120, hot_coverage=0.4), postgres.new_database()
    log.loc[:9, "temperature"] = np.nan
    log["horizon"] = "day-ahead"
    log.to_sql("log", url.replace("postgresql:", "postgresql+psycopg:"), index=False)
    (config := tmp_path / "in_place.toml").write_text(
        f'[[sources]]\nname = "log"\nurl = "{url}"\ntable = "log"\nin_place = true\n'
        'feature = ["temperature", "wind"]\n'
    )
    sqlite_audit.ingest(log, feature=["temperature", "wind"])
    with Audit(tmp_path / "in_place.db", config=config) as in_place:
        in_place.sync()
        for ask in (lambda audit: audit.coverage("temperature"), Audit.weak_spots):
            assert len(ask(in_place))
            pd.testing.assert_frame_equal(ask(in_place), ask(sqlite_audit))
