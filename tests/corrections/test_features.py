"""A log whose errors rise with the temperature, from its load to the served band."""

import numpy as np
import pandas as pd
import pytest

import covaudit
from covaudit.errors import InputError

DAYS = 200


@pytest.fixture(scope="module")
def log():
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=DAYS, tz="UTC")
    temperature = rng.normal(20, 5, DAYS).round(1)
    actual = (100 + 2 * (temperature - 20) + rng.normal(0, 3, DAYS)).round(1)
    band = {"level": 0.9, "lower": 90.0, "upper": 110.0}
    return pd.DataFrame(
        {"target_time": days, "issued_at": days, **band, "temperature": temperature}
    ).assign(actual=actual)


def tomorrow(**columns):
    day = pd.Timestamp("2024-01-01", tz="UTC") + pd.Timedelta(days=DAYS)
    band = {"level": 0.9, "lower": 90.0, "upper": 110.0}
    return pd.DataFrame({"target_time": [day], "issued_at": [day], **band, **columns})


def test_the_band_follows_a_logged_feature_and_refuses_to_go_without(tmp_path, log):
    with covaudit.open(tmp_path / "store.db") as audit:
        audit.ingest(log, feature="temperature")
        assert "each forecast's temperature" in audit.propose().suggestion[0]
        audit.approve(1)
        served = audit.apply_corrections(tomorrow(temperature=28.0)).iloc[0]
        assert 100 < served.served_lower < 100 + 2 * 8 < served.served_upper
        assert served.temperature == 28
        for lacking in (tomorrow(), tomorrow(temperature=np.nan)):
            with pytest.raises(InputError, match="temperature"):
                audit.apply_corrections(lacking)


def test_a_feature_that_came_with_the_actuals_never_predicts(tmp_path, log):
    def replayed(name, **options):
        with covaudit.open(tmp_path / f"{name}.db") as audit:
            audit.ingest(log.drop(columns=["actual", "temperature"]))
            audit.ingest(log[["target_time", "actual", "temperature"]], **options)
            audit.recalibrate(rows=tmp_path / f"{name}.csv")
        return pd.read_csv(tmp_path / f"{name}.csv")

    pd.testing.assert_frame_equal(replayed("observed", feature="temperature"), replayed("plain"))
