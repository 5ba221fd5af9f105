"""One approval for many short series."""

import numpy as np
import pandas as pd
import pytest
from drifting import short_series
from logs import only

from covaudit.errors import InputError

SERIES = 40


def monthly(months, first=0):
    """Series of very different sizes, whose 90% bands cover 75%."""
    sizes, noise = np.geomspace(10, 1e4, SERIES), np.random.default_rng(0).normal(size=(60, SERIES))
    month, number = np.mgrid[first:months, :SERIES].reshape(2, -1)
    size = sizes[number]
    return pd.DataFrame(
        {
            "series": [f"shop {n:02}" for n in number],
            "model": "ets",
            "horizon": 1,
            "level": 0.9,
            "target_time": pd.date_range("2027-01", periods=60, freq="MS")[month],
            "lower": size * (1 - 0.115),
            "upper": size * (1 + 0.115),
            "actual": size * (1 + 0.1 * noise[month, number]),
        }
    )


def served_months(audit, first, stop):
    served = audit.apply_corrections(monthly(stop, first))
    return served, served.actual.between(served.served_lower, served.served_upper).mean()


def test_a_check_proposes_one_correction_that_one_approval_serves_to_all(audit):
    audit.ingest(monthly(36))
    audit.check()
    card = only(audit.corrections())
    assert (card.series, card.model, card.tracks, card.recommended) == (None, "ets", SERIES, True)
    assert "of the band's width" in card.suggestion
    assert only(audit.corrections(where={"series": "shop 17"})).id == 1
    assert card.reason == only(audit.recalibrate(pooled=True)).reason

    audit.approve(1, revision=1)
    (document,) = audit.current_corrections()
    assert len({track["series"] for track in document["tracks"]}) == SERIES
    served, covered = served_months(audit, 36, 48)
    assert set(served.correction) == {"1r1"}
    assert 0.86 < covered < 0.94

    audit.ingest(served.drop(columns="line"))
    audit.check()
    assert only(audit.corrections()).revision == 2
    receipt = only(audit.receipts())
    assert (receipt.basis, receipt.n, receipt.picp_after) == ("served", 12 * SERIES, covered)
    assert receipt.picp_before == served.actual.between(served.lower, served.upper).mean()


def test_a_tracks_own_correction_comes_before_its_pools(sqlite_audit):
    sqlite_audit.ingest(monthly(36))
    sqlite_audit.approve(only(sqlite_audit.propose("cqr", where={"series": "shop 00"})).id)
    sqlite_audit.approve(only(sqlite_audit.propose()).id)
    tags = served_months(sqlite_audit, 36, 37)[0].correction.tolist()
    assert tags == ["1r1"] + ["2r1"] * (SERIES - 1)
    sqlite_audit.revoke(1)
    assert set(served_months(sqlite_audit, 36, 37)[0].correction) == {"2r1"}

    sqlite_audit.ingest(monthly(40, 36))
    receipt = only(sqlite_audit.receipts(2))
    assert (receipt.basis, receipt.n) == ("replayed", 4 * SERIES)


def test_a_pool_that_is_sampled_serves_and_accounts_for_every_member(sqlite_audit, monkeypatch):
    for name in ("MOST_POOLED_ROWS", "SAMPLE_ROWS"):
        monkeypatch.setattr(f"covaudit.corrections.pool_samples.{name}", 30 * 36)
    sqlite_audit.ingest(monthly(36))
    proposal = only(sqlite_audit.propose(pooled=True))
    assert proposal.tracks == SERIES
    assert proposal.reason.endswith("a sample of 30 of the 40 tracks.")
    sqlite_audit.approve(1)

    sqlite_audit.ingest(later := monthly(40, 36))
    receipt = only(sqlite_audit.receipts())
    assert (receipt.basis, receipt.n) == ("replayed", 4 * SERIES)
    assert receipt.picp_before == later.actual.between(later.lower, later.upper).mean()

    served, _ = served_months(sqlite_audit, 40, 48)
    assert set(served.correction) == {"1r1"}
    sqlite_audit.ingest(served.drop(columns="line"))
    receipt = only(sqlite_audit.receipts())
    assert (receipt.basis, receipt.n) == ("served", 12 * SERIES)
    assert receipt.applied_share == pytest.approx(8 / 12)


def test_a_smaller_pool_does_not_leave_tracks_uncorrected_unasked(sqlite_audit):
    sqlite_audit.ingest(monthly(36))
    assert only(sqlite_audit.propose(where={"series": "shop 00"}, pooled=True)).tracks == SERIES
    sqlite_audit.approve(1)
    sqlite_audit.propose(where={"series": [f"shop {n:02}" for n in range(30)]}, pooled=True)
    with pytest.raises(InputError, match="leave 10 tracks of that one uncorrected"):
        sqlite_audit.approve(2)
    sqlite_audit.approve(only(sqlite_audit.propose("normalized", pooled=True)).id)
    assert sqlite_audit.corrections().status.tolist() == ["superseded", "superseded", "approved"]
    with pytest.raises(InputError, match="nothing to pool"):
        sqlite_audit.propose(where={"series": ["shop 00", "shop 01"]}, pooled=True)


def test_a_declined_pool_is_not_proposed_again_for_the_same_alert(sqlite_audit):
    sqlite_audit.ingest(monthly(36))
    sqlite_audit.check()
    sqlite_audit.decline(1)
    sqlite_audit.ingest(monthly(37, 36))
    sqlite_audit.check()
    assert only(sqlite_audit.corrections().query("tracks > 1")).status == "declined"


def test_counts_among_other_series_get_whole_bounds_even_before_a_first_sale(sqlite_audit):
    log = monthly(37)
    counts, unsold = log.series >= "shop 20", log.series == "shop 39"
    log["actual"] = log.actual.mask(counts, log.actual.round()).mask(unsold, 0)
    log.loc[unsold, ["lower", "upper"]] = 0, 1.4
    is_past = log.target_time < "2030"
    sqlite_audit.ingest(log[is_past])
    sqlite_audit.propose()
    for id_ in sqlite_audit.corrections().id:
        sqlite_audit.approve(id_)
    served = sqlite_audit.apply_corrections(log[~is_past])
    whole = (served[["served_lower", "served_upper"]] % 1 == 0).all(axis=1)
    assert served.correction.notna().all()
    assert list(whole) == list(served.series >= "shop 20")


def test_a_pool_takes_its_models_new_name(sqlite_audit):
    sqlite_audit.ingest(monthly(36))
    sqlite_audit.propose()
    sqlite_audit.approve(1)
    sqlite_audit.rename("ets", "theta", model=True)
    assert only(sqlite_audit.corrections()).pool == "theta, horizon 1, 90%"
    assert sqlite_audit.current_corrections()[0]["pool"] == "theta, horizon 1, 90%"


def test_a_group_that_came_with_the_rows_confines_a_pool_to_the_series_that_fail(sqlite_audit):
    log = pd.concat(
        short_series(20, coverage=coverage, seed=seed, department=name)
        for seed, (name, coverage) in enumerate([("fresh", 0.5), ("dry", 0.9)])
    )
    sqlite_audit.ingest(log, group="department")
    sqlite_audit.check()
    sqlite_audit.approve(only(sqlite_audit.corrections()).id)
    served = sqlite_audit.apply_corrections(log[log.target_time == "2023-12-01"])
    assert list(served.served_upper > served.upper) == list(served.department == "fresh")


@pytest.mark.parametrize("failing", ["dry", "fresh"])
def test_each_series_of_a_pool_is_served_by_its_own_label(sqlite_audit, failing):
    log = pd.concat(
        short_series(20, coverage=0.5 if name == failing else 0.9, seed=seed, department=name)
        for seed, name in enumerate(["dry", "fresh"])
    )
    named = {"series": "department,series"}
    sqlite_audit.ingest(log, map=named)
    sqlite_audit.approve(only(sqlite_audit.propose()).id)
    served = sqlite_audit.apply_corrections(log[log.target_time == "2023-12-01"], map=named)
    assert list(served.served_upper > served.upper) == list(served.series.str.startswith(failing))


def test_a_group_that_is_constant_in_each_track_chooses_a_pool(sqlite_audit):
    log = monthly(36)
    log["department"] = np.where(log["series"] < "shop 25", "fresh", "dry")
    sqlite_audit.ingest(log, group="department")
    sqlite_audit.check()
    assert only(sqlite_audit.propose(where={"department": "fresh"})).tracks == 25
