"""Zone rules, discretion, limits and countersignatures."""

import pickle
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from bundles import Bundle, daily_log, issue, noisy_log

from covaudit import times, zones
from covaudit.actions.audit import Audit
from covaudit.actors import Actor
from covaudit.errors import InputError
from covaudit.report.data import format_1
from covaudit.report.data.terms import Terms
from covaudit.report.seal import signing
from covaudit.report.verification import verify

pytestmark = pytest.mark.usefixtures("undrawn")

VANCOUVER = "America/Vancouver"


@pytest.fixture
def update_tzdata(monkeypatch):
    """As if Vancouver had never changed its clocks."""
    rules = zones.rules

    def forget():
        times.zone.cache_clear()
        times._block_offsets.cache_clear()
        times._offset_table.cache_clear()

    def update():
        monkeypatch.setattr(
            zones, "rules", lambda n: rules("America/Phoenix" if n == VANCOUVER else n)
        )
        forget()

    yield update
    forget()


@pytest.mark.parametrize("name", ["Europe/Brussels", "Australia/Lord_Howe", "America/Sao_Paulo"])
def test_offsets_are_those_of_zoneinfo_also_once_sealed(name):
    instants = np.append(np.arange(1_500_000_000, 1_560_000_000, 1800), 2_500_000_000)
    stamps = pd.to_datetime(instants, unit="s")
    expected = stamps.tz_localize("UTC").tz_convert(ZoneInfo(name)).tz_localize(None) - stamps
    sealed = zones.sealed(name, times.offset_changes(times.zone(name), 17_000, 29_000))
    for zone in (name, sealed):
        assert (times.offsets(instants, zone) == expected.total_seconds()).all()
    assert pickle.loads(pickle.dumps(times.zone(name))).key == name


def test_a_report_and_its_store_survive_an_update_of_tzdata(store_url, clock, update_tzdata):
    with Audit(store_url, clock=clock) as audit:
        audit.ingest(noisy_log(80), timezone=VANCOUVER)
        audit.exclude(since="2024-02-03", until="2024-02-03", reason="outage")
        made = issue(audit, since="2024-02-01", until="2024-03-15")
        assert [1710064800, -7 * 3600] in made.results["terms"]["offsets"][VANCOUVER]
        first_day = audit.coverage("day")["n"][0]
    update_tzdata()
    checked = verify("report.zip")
    assert checked.sound
    assert "own offsets for America/Vancouver" in checked.figures.detail
    with Audit(store_url, clock=clock) as audit:
        assert audit.check_store()["ok"].all()
        assert (first_day, audit.coverage("day")["n"][0]) == (8, 7)
        audit.rebuild_report(1, "again.zip")
    assert Path("again.zip").read_bytes() == Path("report.zip").read_bytes()


def test_format_1_is_counted_by_the_offsets_that_its_rows_show(sqlite_audit, update_tzdata):
    sqlite_audit.ingest(noisy_log(80), timezone=VANCOUVER)
    made = issue(sqlite_audit)
    (rows := Path("rows.csv")).write_bytes(made.files["rows.csv"])
    terms = Terms.model_validate(made.results["terms"] | {"offsets": {}})
    assert format_1.with_offsets_of_rows(terms, rows).offsets == {}
    update_tzdata()
    offsets = [[1704067200, -8 * 3600], [1710064800, -7 * 3600]]
    assert format_1.with_offsets_of_rows(terms, rows).offsets == {VANCOUVER: offsets}


def test_a_report_on_one_series_counts_the_others_and_names_none(clock):
    Path("covaudit.toml").write_text(
        '[[reports.overrides]]\nmatch = {series = ["north", "secret"]}\ntolerance = 0.04\n'
        '[[policy.overrides]]\nmatch = {series = "secret"}\nwindow = 9\n'
    )
    both = {"series": ["north", "secret"]}
    daily_log(90, series="secret", misses=range(50, 90)).to_csv("secret.csv", index=False)
    with Audit("store.db", clock=clock) as audit:
        audit.ingest(daily_log(90, misses=range(50, 90)))
        audit.ingest("secret.csv")
        audit.check()
        audit.silence(where={"series": "secret"}, lasts="1d", reason="secret is down")
        audit.exclude(since="2024-01-03", until="2024-01-03", reason="outage", where=both)
        audit.retire(where=both, on="2024-03-28")
        made = issue(audit, where={"series": "north"})
    assert "1 track that the selection does not match." in made.text
    assert [name for name, content in made.files.items() if b"secret" in content] == []
    assert verify("report.zip").sound


def test_too_many_rows_are_refused_before_any_is_read(sqlite_audit):
    stamps = pd.date_range("2024-01-01", periods=600, freq="s")
    sqlite_audit.ingest(daily_log(600, target_time=stamps))
    with pytest.raises(InputError, match=r"About 31,622,400 .* 3,000,000 of one track"):
        sqlite_audit.report("report.zip", since="2024-01-01", until="2024-12-31")
    assert issue(sqlite_audit).track["due"] == 600


@pytest.fixture
def countersigned(audit):
    for name in ("key", "reviewer", "stranger"):
        signing.generate(Path(name))
    audit.ingest(daily_log(20))
    audit.report("report.zip", key="key")
    reviewer = audit.acting_as(Actor("validator"))
    reviewer.countersign(1, key="reviewer", note="agreed", out="both.zip")
    return audit


def test_a_countersignature_is_recorded_rebuilt_and_verified(countersigned, cli):
    assert countersigned.reports()["countersigned_by"].tolist() == ["validator"]
    assert countersigned.report_zip(1) == Path("both.zip").read_bytes()
    assert Bundle("report.zip").files.items() < Bundle("both.zip").files.items()
    ran = cli("verify", "both.zip", "--public-key", "key.pub", "--public-key", "reviewer.pub")
    assert (ran.code, "yes. By 'validator'" in ran.out) == (0, True)
    checked = verify("both.zip", public_key="key.pub")
    assert (checked.authentic, checked.countersignatures.passed) == (True, None)
    assert not verify("both.zip", public_key=["key.pub", "stranger.pub"]).authentic
    assert not verify("report.zip", public_key=["key.pub", "reviewer.pub"]).authentic
    for key, says in (("key", "key of their own"), ("reviewer", "already")):
        with pytest.raises(InputError, match=says):
            countersigned.countersign(1, key=key)


@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)  # verifying needs no store
def test_a_countersignature_cannot_be_reworded_or_moved(countersigned):
    reworded = Bundle("both.zip").replace("countersignatures.json", b"agreed", b"praised")
    moved = issue(countersigned, "second.zip", key="key")
    moved.files["countersignatures.json"] = Bundle("both.zip").files["countersignatures.json"]
    for made in (reworded, moved):
        checked = verify(made.save(), public_key="key.pub")
        assert (checked.authentic, checked.countersignatures.passed) == (False, False)
