import numpy as np
import pandas as pd
import pytest
import replays
from drifting import load_log, on_days, set_log
from logs import hourly_log, only

from covaudit.errors import InputError


def replayed(audit, method=None, **options):
    audit.recalibrate(method, rows="rows.csv", **options)
    return pd.read_csv("rows.csv")


def test_figures_equal_plain_pandas_on_the_rows(audit):
    log = load_log(40, fall_from=20)
    log.loc[5:9, "actual"] = np.nan
    log.loc[700:720, "upper"] = log.lower
    audit.ingest(log)
    found, rows = only(audit.recalibrate("aci")), replayed(audit, "aci")
    assert len(rows) == len(log)
    assert list(rows.columns[:10]) == [
        *("series", "model", "horizon", "level", "target_time", "lower", "upper"),
        *("corrected_lower", "corrected_upper", "actual"),
    ]
    assert (rows.corrected_upper == rows.upper)[:48].all()
    rows = rows.dropna(subset="actual")
    for side, prefix in (("before", ""), ("after", "corrected_")):
        lower, upper, y = rows[f"{prefix}lower"], rows[f"{prefix}upper"], rows.actual
        score = upper - lower + 20 * ((lower - y).clip(lower=0) + (y - upper).clip(lower=0))
        assert found[f"picp_{side}"] == pytest.approx(y.between(lower, upper).mean())
        assert found[f"mpiw_{side}"] == pytest.approx((upper - lower).mean())
        assert found[f"interval_score_{side}"] == pytest.approx(score.mean())
    assert found.picp_before == only(audit.coverage()).picp


def test_the_suggestion_is_in_the_series_units(sqlite_audit):
    sqlite_audit.ingest(hourly_log(20, lower=900.0, upper=1100.0, actual=1240.0), unit="MW")
    assert only(sqlite_audit.recalibrate("aci")).suggestion.startswith("Widen each side by 140 MW.")


def test_a_one_sided_bound_moves_alone(sqlite_audit):
    log = hourly_log(20, actual=115.0, level=0.99).drop(columns="lower")
    sqlite_audit.ingest(log, set={"upper_quantile": 0.99}, unit="MW")
    found = only(sqlite_audit.recalibrate("cqr"))
    assert found.suggestion.startswith("Move the upper bound up by 5 MW.")
    assert found.mpiw_after is None
    assert found.interval_score_before == pytest.approx(0.99 * 5)


@pytest.mark.parametrize("method", ["aci", pytest.param("adaptive", marks=pytest.mark.slow)])
def test_hourly_feedback_restores_the_heatwave(sqlite_audit, real_data, method):
    sqlite_audit.ingest(real_data / "victoria_load/hour_ahead.csv")
    week = sqlite_audit.recalibrate(method, since="2014-01-13", until="2014-01-19")
    assert (week.picp_before * 168).round().tolist() == [91, 78]
    assert (week.picp_after >= 0.88).all()


@pytest.mark.slow
def test_the_store_gives_the_same_replay_as_plain_arrays(sqlite_audit, real_data):
    bounds = {"lower": "dayaheadconfidence10", "upper": "dayaheadconfidence90"}
    frame = pd.read_csv(real_data / "elia/ods032_solar_belgium_2024.csv")
    frame = frame.rename(columns={"DateTime": "target_time", "measured": "actual"})
    frame = frame[["target_time", "actual", *bounds.values()]]
    sqlite_audit.ingest(frame, map=bounds, set={"level": 0.8}, timezone="Europe/Brussels")
    rows = replayed(sqlite_audit)
    np.testing.assert_allclose(
        rows.corrected_upper, replays.elia(real_data).replay().upper, atol=1e-6
    )
    assert {stamp[-6:] for stamp in rows.target_time} == {"+01:00", "+02:00"}


def test_a_later_revision_changes_no_earlier_bound(audit):
    log = load_log(30, fall_from=1)
    audit.ingest(log)
    first = replayed(audit)
    revised = on_days(log, 5, 15)[["series", "target_time"]].assign(
        actual=2000.0, known_at="2024-01-21"
    )
    audit.ingest(revised)
    second = replayed(audit)
    before = (log.issued_at < "2024-01-21").to_numpy()
    assert (second.corrected_upper == first.corrected_upper)[before].all()
    assert (second.corrected_upper != first.corrected_upper)[~before].all()


@pytest.mark.parametrize(("lead", "first_corrected"), [(None, 48), ("0h", 9), ("3h", 12)])
def test_issue_times_are_assumed_where_none_are_logged(sqlite_audit, lead, first_corrected):
    sqlite_audit.ingest(hourly_log(4))
    assert replayed(sqlite_audit, "cqr", lead=lead).corrected.idxmax() == first_corrected


def test_excluded_rows_teach_nothing(sqlite_audit):
    sqlite_audit.ingest(hourly_log(10, misses=range(48, 120)))
    assert only(sqlite_audit.recalibrate("cqr")).suggestion.startswith("Widen each side by 10.")
    sqlite_audit.exclude(since="2024-01-03", until="2024-01-05", reason="outage")
    assert only(sqlite_audit.recalibrate("cqr")).suggestion.startswith("Narrow each side by 10.")


def test_all_methods_side_by_side(sqlite_audit):
    sqlite_audit.ingest(
        pd.concat([load_log(90, fall_from=60), load_log(90, series="south", seed=1)])
    )
    table = sqlite_audit.recalibrate("all", gamma=0.05)
    fallen, healthy = (table[table.series == name] for name in ("north", "south"))
    assert len(fallen) == 7
    assert fallen.n.nunique() == fallen.picp_before.nunique() == 1
    assert only(fallen[fallen.best]).interval_score_after == fallen.interval_score_after.min()
    assert not healthy.recommended.any()
    assert healthy.reason.str.startswith("No change").all()


def test_a_collapsed_model_needs_fixing(sqlite_audit):
    log = load_log(40)
    log.loc[24 * 35 :, ["lower", "upper"]] = 0.0
    sqlite_audit.ingest(log)
    found = only(sqlite_audit.recalibrate())
    assert (found.verdict, found.recommended) == ("needs fixing", False)
    assert "zero width" in found.reason


def test_a_group_that_comes_with_the_actual_is_hindsight(sqlite_audit):
    log = load_log(5)
    sqlite_audit.ingest(log.drop(columns="actual"))
    sqlite_audit.ingest(log[["series", "target_time", "actual", "weather"]], group="weather")
    with pytest.raises(InputError, match="not known when a forecast is issued"):
        sqlite_audit.recalibrate(by="weather")


@pytest.mark.slow
def test_sets_take_their_own_methods_and_a_rare_class_earns_its_threshold(audit):
    audit.ingest(set_log(120))
    audit.ingest(load_log(10))
    assert audit.recalibrate().method.tolist() == ["adaptive", "lac"]
    pooled = only(audit.recalibrate("lac"))
    assert (pooled.verdict, "for class jam" in pooled.reason) == ("needs fixing", True)
    found = only(audit.recalibrate("lac", by="class"))
    assert found.recommended
    assert "for class jam" in found.reason
    assert found.interval_score_after is None
    rows = replayed(audit, "lac", by="class").query("actual == 'jam' and corrected")
    assert rows.corrected_set.str.contains("jam").mean() > 0.85
    assert rows.prediction_set.str.contains("jam").mean() < 0.2
    assert set(replayed(audit).series) == {"north", "roads"}


def test_too_few_cases_need_the_full_set(sqlite_audit):
    sqlite_audit.ingest(set_log(2, cases=4))
    assert "With 8 labelled cases, only the full set" in only(sqlite_audit.recalibrate()).suggestion


def test_sets_without_probabilities_say_so(sqlite_audit):
    sqlite_audit.ingest(set_log(10).drop(columns="probabilities"))
    assert "`probabilities`" in only(sqlite_audit.recalibrate()).suggestion


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "lac"}, "fits none"),
        ({"by": "colour"}, "cannot go by 'colour'"),
        ({"lead": "soon"}, "not a duration"),
        ({"method": "cqr", "only": ["7"]}, "Say which with `by`"),
        ({"only": "7"}, "takes a list"),
        ({"only": ["25"]}, "no hour '25'"),
        ({"gama": 1}, "not an option"),
        ({"rows": "nowhere/rows.csv"}, "cannot be written"),
    ],
)
def test_bad_options_are_refused(sqlite_audit, options, cause):
    sqlite_audit.ingest(hourly_log(2))
    with pytest.raises(InputError, match=cause):
        sqlite_audit.recalibrate(**options)


def test_until_gives_the_answer_of_that_day(sqlite_audit):
    log = load_log(90, fall_from=60)
    sqlite_audit.ingest(on_days(log, 0, 70))
    then = only(sqlite_audit.recalibrate())
    sqlite_audit.ingest(log)
    assert only(sqlite_audit.recalibrate(until="2024-03-10")).to_dict() == then.to_dict()
    assert only(sqlite_audit.recalibrate(until="2020-01-01")).n == 0


@pytest.mark.parametrize("method", [{}, {"method": "cqr", "by": "hour"}])
def test_a_failing_hour_is_corrected_and_the_rest_left_alone(sqlite_audit, method):
    log = load_log(120)
    evening = log.target_time.dt.hour == 18
    log.loc[evening, "actual"] += 100
    sqlite_audit.ingest(log, unit="MW")
    found, rows = only(sqlite_audit.recalibrate(**method)), replayed(sqlite_audit, **method)
    assert (found.recommended, found.only) == (True, "18")
    assert "coverage at 18:00" in found.reason
    assert "MW at 18:00" in found.suggestion
    assert (rows.corrected_upper == rows.upper)[~evening].all()
    assert found.warm_up <= 2  # the evenings before the first actuals, and no other hour
    assert (
        rows.actual.between(rows.corrected_lower, rows.corrected_upper)[evening][-60:].mean() > 0.8
    )


@pytest.mark.parametrize(("days", "recommended", "hours"), [(60, False, None), (100, True, "18")])
def test_an_hour_that_is_only_partly_mended_earns_nothing_for_the_rest(
    sqlite_audit, days, recommended, hours
):
    log = load_log(days, seed=4)
    error = log.actual - (log.lower + log.upper) / 2
    sqlite_audit.ingest(log.assign(actual=log.actual + 3 * error * (log.target_time.dt.hour == 18)))
    found = only(sqlite_audit.recalibrate())
    assert (found.recommended, found.only) == (recommended, hours)


def test_a_fall_of_the_whole_is_not_taken_for_its_largest_groups(sqlite_audit):
    sqlite_audit.ingest(load_log(70, fall_from=60), group="weather")
    found = only(sqlite_audit.recalibrate("aci", by="weather"))
    assert (found.recommended, found.only) == (True, None)


def test_the_rest_is_corrected_too_where_it_earns_that(sqlite_audit):
    log = load_log(120)
    log[["lower", "upper"]] += [-60, 60]
    log.loc[log.target_time.dt.hour == 18, "actual"] += 150
    sqlite_audit.ingest(log)
    found = only(sqlite_audit.recalibrate())
    assert (found.recommended, found.only) == (True, None)
    assert found.mpiw_after < 0.8 * found.mpiw_before


@pytest.mark.parametrize(
    ("columns", "options", "verdict"),
    [
        ({"horizon": 14}, {}, "no change"),
        ({"horizon": "2 weeks"}, {}, "no change"),
        ({}, {}, "lead unknown"),
        ({"horizon": "long"}, {}, "lead unknown"),
        ({}, {"lead": "13d"}, "no change"),
        ({"horizon": 14}, {"lead": "0"}, "sharper"),  # the user's word wins
    ],
)
def test_a_right_14_day_band_is_not_halved_in_hindsight(sqlite_audit, columns, options, verdict):
    sqlite_audit.ingest(replays.walk(replays.DAY, 14, 700, 1).frame(**columns))
    found = only(sqlite_audit.recalibrate(**options))
    assert (found.verdict, found.recommended) == (verdict, verdict == "sharper")
    if verdict == "no change":
        assert found.interval_score_after == pytest.approx(found.interval_score_before, rel=0.05)


def test_without_a_lead_what_holds_at_every_lead_is_recommended(sqlite_audit):
    sqlite_audit.ingest(load_log(150, fall_from=1).drop(columns=["horizon", "issued_at"]))
    assert only(sqlite_audit.recalibrate()).recommended


def test_a_gain_that_needs_a_short_lead_is_not_recommended_without_one(sqlite_audit):
    sqlite_audit.ingest(replays.walk(replays.DAY, 60, 1500, 1).frame())
    assert only(sqlite_audit.recalibrate()).verdict == "lead unknown"


def test_counts_get_whole_bounds(sqlite_audit):
    sold = np.random.default_rng(0).poisson(6, 200).astype(float)
    sqlite_audit.ingest(replays.daily(sold, 4.3, 7.6).frame(horizon=1))
    rows = replayed(sqlite_audit).query("corrected")
    assert not (rows[["corrected_lower", "corrected_upper"]] % 1).any(axis=None)


def test_tails_that_are_steered_apart_move_a_biased_band(sqlite_audit):
    log = load_log(40)
    sqlite_audit.ingest(log.assign(actual=log.actual + 100))
    last = replayed(sqlite_audit, "aci", separate_tails=True).iloc[-1]
    moves = last.corrected_lower - last.lower, last.corrected_upper - last.upper
    assert moves == pytest.approx((100, 100), abs=20)


def test_a_log_of_zero_width_bands_is_not_told_to_wait(sqlite_audit):
    sqlite_audit.ingest(hourly_log(10, lower=5.0, upper=5.0))
    assert "every band has zero width" in only(sqlite_audit.recalibrate()).suggestion


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        # At 75%, k = 3 of 3 scores, then 4 of 4 and 5 of 5. The errors are 3, −1, 6, 2 and −10.
        ("split", [(94, 106), (94, 106), (90, 110)]),
        # In half-widths they are 1.5, 0.25, 1.2, 2 and 2.5.
        ("normalized", [(98.5, 101.5), (92, 108), (95, 105)]),
        # Outside the band they are 1, −3, 1, 1 and 6.
        ("cqr", [(98, 102), (95, 105), (92, 108)]),
        # α goes .25, .1, .15, 0, then .05 after a hit on the bound: the largest score each time.
        ("aci", [(98, 102), (95, 105), (92, 108)]),
    ],
)
def test_a_log_worked_by_hand(sqlite_audit, method, expected):
    half, errors = np.array([2, 4, 5, 1, 4, 2.0]), np.array([3, -1, 6, 2, -10, np.nan])
    log = {"lower": 100 - half, "upper": 100 + half, "actual": 100 + errors, "level": 0.75}
    sqlite_audit.ingest(pd.DataFrame(log | {"target_time": pd.date_range("2024", periods=6)}))
    rows = replayed(sqlite_audit, method, gamma=0.2 if method == "aci" else None)
    assert rows.corrected_upper[:3].tolist() == [102, 104, 105]
    assert list(zip(rows.corrected_lower[3:], rows.corrected_upper[3:], strict=True)) == expected
    if method == "aci":
        assert rows.alpha[3:].tolist() == pytest.approx([0, 0.05, -0.1])


@pytest.mark.parametrize(("period", "reading", "readings"), [("h", "15min", 4), ("7D", "D", 7)])
def test_a_resampled_series_learns_from_its_totals(sqlite_audit, period, reading, readings):
    values = np.random.default_rng(0).normal(100, 10, (200, readings))
    targets = pd.date_range("2022-01-03", periods=200, freq=period)
    bands = pd.DataFrame({"target_time": targets, "level": 0.9})
    bands = bands.assign(lower=100 * readings - 15, upper=100 * readings + 15)
    stamps = pd.date_range("2022-01-03", periods=values.size, freq=reading)
    fine = pd.DataFrame({"series": "fine", "target_time": stamps, "actual": values.ravel()})
    fine["known_at"] = stamps.shift(1)
    sqlite_audit.ingest(bands.assign(series="summed", actual=values.sum(axis=1)))
    sqlite_audit.ingest(bands.assign(series="fine"))
    sqlite_audit.ingest(fine, resample="sum")
    table = sqlite_audit.recalibrate("cqr").set_index("series")
    figures = ["n", "picp_after", "mpiw_after"]
    assert table.loc["fine", figures].tolist() == pytest.approx(
        table.loc["summed", figures].tolist()
    )
