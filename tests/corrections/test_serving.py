"""Nested bounds, whole numbers, and a rule's inputs."""

import numpy as np
import pandas as pd
import pytest
from drifting import load_log, on_days, set_log
from hypothesis import given
from hypothesis import strategies as st
from logs import only
from serving import client_of

from covaudit.corrections.recalibrate import mark_best
from covaudit.errors import InputError
from covaudit.stats.nesting import nest, whole_numbers

CENTRAL = np.array([[0.25, 0.1, 0.025], [0.75, 0.9, 0.975]])


def two_levels(first, days, inner=(8.5, 11.5), outer=(6.5, 13.5), **columns):
    stamps = pd.date_range(first, periods=days)
    rows = pd.DataFrame({"target_time": stamps, "issued_at": stamps, **columns})
    bands = {0.5: inner, 0.9: outer}
    return pd.concat(
        rows.assign(level=k, lower=low, upper=high) for k, (low, high) in bands.items()
    )


def bands_of(served):
    return served[["served_lower", "served_upper"]].to_numpy().tolist()


def test_corrected_bounds_are_sorted_and_raw_ones_give_way():
    bounds, one = np.array([[4.0, 5, 3], [9, 8, 7]]), np.zeros(3, int)
    assert nest(one, CENTRAL, bounds, np.array([True] * 3)).tolist() == [[5, 4, 3], [7, 8, 9]]
    inner_only = np.array([True, False, False])
    assert nest(one, CENTRAL, bounds, inner_only).tolist() == [[4, 4, 3], [9, 9, 9]]
    assert nest(np.arange(3), CENTRAL, bounds, inner_only).tolist() == bounds.tolist()


@given(st.lists(st.integers(-9, 9), min_size=7, max_size=7))
def test_sorting_never_raises_the_pinball_loss(numbers):
    *ends, actual = numbers
    bounds = np.array(ends, float).reshape(2, 3)

    def loss(of):
        return np.maximum(CENTRAL * (actual - of), (CENTRAL - 1) * (actual - of)).sum()

    assert loss(nest(np.zeros(3, int), CENTRAL, bounds, np.ones(3, bool))) <= loss(bounds) + 1e-9


def test_whole_numbers_hold_the_same_counts():
    bounds = np.array([[0.0517, -0.3, 2.2, -np.inf], [3.37, 0.0, 2.6, 2.13]])
    assert whole_numbers(bounds).tolist() == [[1, 0, 2, -np.inf], [3, 0, 2, 2]]


def test_a_level_without_a_correction_gives_way_and_names_the_one_that_moved_it(sqlite_audit):
    sqlite_audit.ingest(two_levels("2024-01-01", 60, actual=15.25))
    sqlite_audit.propose("cqr", where={"level": 0.5})  # whose margin is 15.25 - 11.5
    new = two_levels("2024-03-01", 1)
    tried = sqlite_audit.apply_corrections(new, correction=1)
    assert bands_of(tried) == [[4.75, 15.25], [4.75, 15.25]]
    assert tried.correction.tolist() == ["1r1", "1r1"]
    sqlite_audit.approve(1)
    assert sqlite_audit.apply_corrections(new).equals(tried)

    roomy = sqlite_audit.apply_corrections(two_levels("2024-03-01", 1, outer=(0.5, 20.5)))
    assert bands_of(roomy) == [[4.75, 15.25], [0.5, 20.5]]
    assert roomy.correction.isna().tolist() == [False, True]

    new[:1].to_csv("inner.csv", index=False)
    new[1:].to_csv("outer.csv", index=False)
    assert bands_of(sqlite_audit.apply_corrections(["inner.csv", "outer.csv"])) == bands_of(tried)


def test_counts_get_whole_numbers_at_every_level(sqlite_audit):
    sqlite_audit.ingest(two_levels("2024-01-01", 60, actual=[12, 8] * 30))
    sqlite_audit.propose("cqr", where={"level": 0.5})
    new = two_levels("2024-03-01", 1, inner=(8.3, 11.6))
    assert bands_of(sqlite_audit.apply_corrections(new, correction=1)) == [[8, 12], [7, 13]]


def test_a_replay_of_several_levels_is_nested_as_it_would_be_served(sqlite_audit):
    actual = 10 + 4 * np.random.default_rng(0).standard_t(3, 120)
    sqlite_audit.ingest(two_levels("2024-01-01", 120, outer=(8.4, 11.6), actual=actual))
    table = sqlite_audit.recalibrate("aci", gamma=0.5, rows="rows.csv").set_index("level")
    rows = pd.read_csv("rows.csv")
    inner, outer = (rows[rows.level == level].reset_index() for level in (0.5, 0.9))
    assert (outer.corrected_lower <= inner.corrected_lower).all()
    assert (inner.corrected_upper <= outer.corrected_upper).all()
    covered = outer.actual.between(outer.corrected_lower, outer.corrected_upper).mean()
    assert table.picp_after[0.9] == covered
    (alone,) = sqlite_audit.trials("aci", gamma=0.5, where={"level": 0.9})
    assert (alone.frame().corrected_upper < inner.corrected_upper).any()


@pytest.mark.parametrize(
    ("method", "options", "needs"),
    [
        ("split", {}, ["point"]),
        ("normalized", {}, ["point", "scale"]),
        ("cqr", {"by": "weather"}, ["weather"]),
        ("cqr", {}, []),
    ],
)
def test_a_rule_refuses_a_forecast_that_lacks_what_it_was_learned_with(
    sqlite_audit, method, options, needs
):
    log = load_log(21).assign(point=lambda rows: rows.lower + 30, scale=40.0)
    sqlite_audit.ingest(on_days(log, 0, 20), group="weather")
    sqlite_audit.propose(method, **options)
    assert sqlite_audit.correction(1)["needs"] == needs
    new = on_days(log, 20, 21).reset_index(drop=True)
    for name in ("point", "scale", "weather"):
        one_blank = new.assign(**{name: new[name].mask(new.index == 5)})
        if name in needs:
            with pytest.raises(InputError, match=f"each forecast's {name}, and 1 of 24"):
                sqlite_audit.apply_corrections(one_blank, correction=1)
        else:
            assert len(sqlite_audit.apply_corrections(one_blank, correction=1)) == 24


def test_the_sentence_leads_with_the_largest_change_and_says_where_the_band_narrows(sqlite_audit):
    """The band is 90 to 110. Actuals lie 2 outside it, but 8 inside it at noon."""
    stamps = pd.date_range("2024-01-01", periods=24 * 50, freq="h")
    side = np.where(stamps.day_of_year % 2, 1, -1)
    actual = 100.25 + side * np.where(stamps.hour == 12, 2, 12)
    log = {"target_time": stamps, "level": 0.9, "lower": 90.25, "upper": 110.25, "actual": actual}
    sqlite_audit.ingest(pd.DataFrame(log), unit="MW")
    assert only(sqlite_audit.recalibrate("cqr", by="hour")).suggestion == (
        "Narrow each side by 8 MW at 12:00. That is the largest change. The band narrows at "
        "12:00-13:00 (by 16 MW) and widens at 13:00-12:00 (by 4 MW on average). Over the last 28 "
        "days it would have taken the shortfall (actuals above the band) from 644 MWh to 0 MWh, "
        "and the surplus (below it) from 644 MWh to 0 MWh."
    )  # 14 days of 23 hours at 2 MW


def test_the_sentence_is_of_the_pending_forecasts_as_they_will_be_served(sqlite_audit):
    log = load_log(41, fall_from=20)
    log.loc[24 * 40 :, ["actual", "upper"]] += [np.nan, 300]  # tomorrow's band is unlike the others
    sqlite_audit.ingest(log, unit="MW")
    card = only(sqlite_audit.propose("normalized"))
    served = sqlite_audit.pending_bounds(correction=card.id)
    assert len(served) == 24
    assert card.suggestion.startswith(
        f"Widen each side by {served.served_upper[0] - served.upper[0]:.0f} MW."
    )


def test_the_best_method_keeps_the_promise_if_any_does():
    figures = {"a": (0.756, 700, True), "b": (0.825, 750, True), "c": (0.8, 600, False)}
    rows = [
        {
            "method": name,
            "level": 0.8,
            "picp_active_after": picp,
            "interval_score_after": score,
            "recommended": earned,
        }
        for name, (picp, score, earned) in figures.items()
    ]
    assert [row["method"] for row in mark_best(rows) if row["best"]] == ["b"]


def test_sets_and_tracks_without_pending_forecasts_have_no_pending_bounds(sqlite_audit):
    sqlite_audit.ingest(set_log(3))
    sqlite_audit.ingest(load_log(2))
    for series in ("roads", "north"):
        assert sqlite_audit.pending_bounds(where={"series": series}).empty


def test_the_route_refuses_as_the_command_does_and_takes_an_empty_list(sqlite_audit):
    log = load_log(21).assign(point=lambda rows: rows.lower + 30)
    sqlite_audit.ingest(on_days(log, 0, 20))
    sqlite_audit.propose("split")
    client, body = (
        client_of(sqlite_audit),
        on_days(log, 20, 21).drop(columns="point").to_csv(index=False),
    )
    for query, cause in (
        ("id=1", "Add `point`"),
        ("id=9", "no correction 9"),
        ("strict", "not a parameter"),
    ):
        answer = client.post(f"/api/v1/corrections/apply?{query}", content=body)
        assert (answer.status_code, cause in answer.json()["error"]) == (400, True)
    assert client.post("/api/v1/corrections/apply", json=[]).json() == []
    raw = client.post("/api/v1/corrections/apply", content=body).json()
    assert {(row["served_upper"] - row["upper"], row["correction"]) for row in raw} == {(0, None)}
