import numpy as np
import pandas as pd
import pytest
from logs import only


def quantiles(values, actual, *, model="m", day="2024-01-01"):
    return pd.DataFrame(
        {"model": model, "target_time": day, "quantile": values.keys(), "value": values.values()}
    ).assign(actual=actual)


def test_wis_of_a_perfect_median(audit):
    audit.ingest(quantiles({0.1: 90, 0.5: 100, 0.9: 110}, 100))
    assert only(audit.compare())[["n", "wis"]].tolist() == [1, pytest.approx(4 / 3)]


@pytest.mark.parametrize("actual", [-3.0, 12.5, 31.0, 77.0])
def test_wis_is_the_mean_of_twice_the_pinball_loss(sqlite_audit, actual):
    values = {0.05: 4.0, 0.25: 11.0, 0.5: 19.0, 0.75: 33.0, 0.95: 58.0, 0.99: 70.0}
    sqlite_audit.ingest(quantiles(values, actual))
    losses = [2 * ((actual < value) - level) * (value - actual) for level, value in values.items()]
    assert only(sqlite_audit.compare())["wis"] == pytest.approx(np.mean(losses))


def test_the_parts_say_which_way_a_model_erred(sqlite_audit):
    sqlite_audit.ingest(quantiles({0.1: 90, 0.5: 98, 0.9: 110}, 120))
    parts = only(sqlite_audit.compare())[["wis_width", "wis_over", "wis_under"]].tolist()
    assert parts == pytest.approx([2 * 0.1 * 20 / 3, 0, (2 * 10 + 22) / 3])


def test_common_drops_the_target_that_one_model_skipped(sqlite_audit):
    band = {0.1: 90, 0.5: 100, 0.9: 110}
    sqlite_audit.ingest(
        pd.concat(
            [
                quantiles(band, 100, model="brave"),
                quantiles(band, 500, model="brave", day="2024-01-02"),
                quantiles(band, 100, model="shy"),
            ]
        )
    )
    assert sqlite_audit.compare()["n"].tolist() == [2, 1]
    assert sqlite_audit.compare(common=True)["wis"].tolist() == pytest.approx([4 / 3] * 2)
    assert sqlite_audit.reliability()["picp"].tolist() == [0.5, 1]
    assert sqlite_audit.reliability(common=True)["picp"].tolist() == [1, 1]
