"""What the pages say of real logs."""

import re
from pathlib import Path

import pytest
from pages import text_of

pytestmark = pytest.mark.slow


def test_victorias_hot_hours_are_named_over_the_whole_log(open_page, sqlite_audit, real_data):
    sqlite_audit.ingest(real_data / "victoria_load/day_ahead.csv", group="weather")
    text = text_of(open_page(sqlite_audit.store.path, "track", model="cqr", last="all"))
    assert "Lowest where weather=hot: 70.5% of" in text


def test_elias_misses_at_dusk_are_not_hidden_by_zero_width(open_page, sqlite_audit, real_data):
    sqlite_audit.ingest(real_data / "elia")
    track = {"horizon": "day-ahead", "last": "all"}
    text = text_of(open_page(sqlite_audit.store.path, "track", **track))
    assert "Left out: 14,822 zero-width rows" in text
    assert "of them at 22:00-23:00" in text
    where = {"horizon": "day-ahead"}
    cells = sqlite_audit.judged_cells("hour", where=where, zero_width=True).set_index("value")
    assert cells["picp_active"][["7", "23"]].tolist() == pytest.approx([0.6912, 1], abs=5e-5)
    assert cells["n"]["22"] - cells["covered"]["22"] == 201


def test_a_hubs_tile_counts_the_pools_that_its_headline_does(open_page, sqlite_audit, real_data):
    # One season is too little evidence for the default budget of 1,576 tracks: its pools only slip.
    Path("covaudit.toml").write_text("[policy]\nfleet_false_alerts_per_year = 2000")
    hub = real_data / "flu_metrocast"
    sqlite_audit.ingest(hub / "model-output")
    sqlite_audit.ingest(hub / "target-data/oracle-output.csv")
    text = text_of(open_page(sqlite_audit.store.path))
    pools = re.search(r"overage has dropped on (\d+) pooled monitors", text)[1]
    assert f"{pools} ▲ alert Pooled monitors; no track by itself" in text
    listed = text_of(open_page(sqlite_audit.store.path, state="alert"))
    assert "Pooled monitors Series counted together" in listed
    assert "No track matches" not in listed
