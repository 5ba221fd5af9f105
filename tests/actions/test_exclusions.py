import pandas as pd
import pytest
from logs import hourly_log, only

from covaudit import InputError


def test_an_exclusion_removes_hits_as_well_as_misses_and_can_be_revoked(audit):
    audit.ingest(pd.concat([hourly_log(3, misses=[24, 25]), hourly_log(3, series="south")]))
    audit.exclude(
        where={"series": "north"}, since="2024-01-02", until="2024-01-02", reason="outage"
    )
    figures = ["n", "covered", "excluded"]
    assert audit.coverage()[figures].to_numpy().tolist() == [[48, 48, 24], [72, 72, 0]]
    assert audit.coverage(ignore_exclusions=True)[figures].iloc[0].tolist() == [72, 70, 0]
    audit.revoke_exclusion(1)
    assert audit.coverage()[figures].iloc[0].tolist() == [72, 70, 0]
    assert only(audit.exclusions())[["scope", "reason", "status"]].tolist() == [
        "series=north",
        "outage",
        "revoked",
    ]


def test_it_is_local_to_each_series_and_covers_rows_loaded_later(audit):
    audit.ingest(hourly_log(3))
    audit.exclude(since="2024-01-02T06:00", until="2024-01-02T08:00", reason="curtailment")
    audit.ingest(hourly_log(3, series="tokyo"), timezone="Asia/Tokyo")
    excluded = audit.coverage("series,hour").query("excluded > 0")
    assert excluded.groupby("series")["hour"].agg(list).tolist() == [[6, 7, 8]] * 2


def test_it_can_select_on_a_group(audit):
    audit.ingest(hourly_log(1, weather=["hot"] * 5 + ["mild"] * 19), group="weather")
    audit.exclude(where=["weather=hot"], since="2024-01-01", until="2024-01-01", reason="sensor")
    assert only(audit.coverage())[["n", "excluded"]].tolist() == [19, 5]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reason": " "}, "needs a reason"),
        ({"since": "2024-02-01"}, "is after"),
        ({"until": "tomorrow"}, "is not a time"),
        ({"where": {"series": "nroth"}}, "for example: north"),
        ({"where": {"hour": 3}}, "cannot select on hour"),
    ],
)
def test_a_mistaken_exclusion_is_refused(sqlite_audit, change, message):
    sqlite_audit.ingest(hourly_log(1))
    with pytest.raises(InputError, match=message):
        sqlite_audit.exclude(
            **{"since": "2024-01-01", "until": "2024-01-01", "reason": "x"} | change
        )
    assert sqlite_audit.exclusions().empty


def test_a_day_whose_last_hour_repeats_is_excluded_whole(sqlite_audit):
    sqlite_audit.ingest(hourly_log(4, start="2018-02-16"), timezone="America/Sao_Paulo")
    sqlite_audit.exclude(since="2018-02-17", until="2018-02-17", reason="Outage")
    assert only(sqlite_audit.coverage())["excluded"] == 25
