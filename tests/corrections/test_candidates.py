import numpy as np
import pandas as pd
import pytest
from drifting import load_log, on_days
from logs import only


@pytest.mark.parametrize(
    ("calm_days", "fallen_days", "methods"),
    [(60, 20, ["adaptive"]), (60, 4, ["aci"]), (15, 4, [])],
)
def test_plain_aci_is_proposed_only_early_and_where_it_was_seen_to_cost_little(
    sqlite_audit, calm_days, fallen_days, methods
):
    sqlite_audit.ingest(load_log(calm_days + fallen_days, fall_from=calm_days))
    assert sqlite_audit.check().state.tolist() == ["alert"]
    assert sqlite_audit.corrections().method.tolist() == methods


@pytest.mark.parametrize(("failing", "options"), [([7, 18], "only=7 18"), (range(24), None)])
def test_a_confined_correction_gives_way_to_a_wider_one_and_to_nothing_else(
    sqlite_audit, failing, options
):
    log = load_log(150, seed=3)
    hour, late = log.target_time.dt.hour, log.index >= 100 * 24
    mid = (log.lower + log.upper) / 2
    log["actual"] += 3 * (log.actual - mid) * ((hour == 18) | (late & hour.isin(failing)))
    sqlite_audit.ingest(on_days(log, 0, 90))
    sqlite_audit.check()
    sqlite_audit.approve(1)
    sqlite_audit.ingest(on_days(log, 90, 100))
    sqlite_audit.check()
    assert only(sqlite_audit.corrections()).options == "only=18"

    sqlite_audit.ingest(on_days(log, 100, 150))
    sqlite_audit.check()
    wider = only(sqlite_audit.corrections(status="proposed"))
    assert (wider.recommended, wider.options) == (True, options)
    assert only(sqlite_audit.corrections(status="approved")).id == 1


@pytest.mark.parametrize("seed", [900, 901, 902])
def test_a_gain_from_look_ahead_is_named_even_where_it_is_not_recommended(sqlite_audit, seed):
    walk, half = 1000 + 10 * np.random.default_rng(seed).normal(size=500).cumsum(), 16.45 * 14**0.5
    right_at_14_days = {"lower": walk[:-14] - half, "upper": walk[:-14] + half, "actual": walk[14:]}
    days = pd.date_range("2023-01-01", periods=486)
    sqlite_audit.ingest(pd.DataFrame(right_at_14_days).assign(target_time=days, level=0.9))
    assert only(sqlite_audit.recalibrate()).verdict == "lead unknown"
