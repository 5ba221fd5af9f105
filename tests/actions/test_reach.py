import pytest
from logs import hourly_log

from covaudit.actions.base import Subject
from covaudit.errors import ChangedError


def test_asking_counts_the_rows_and_changes_nothing(audit):
    audit.ingest(hourly_log(3, misses=[1, 30]))
    audit.ingest(hourly_log(1))  # the first day again, whose one miss is revised
    version = audit.version()
    assert audit.undo_reach(1)[0] == 48
    assert audit.exclusion_reach(since="2024-01-02", until="2024-01-02T11:00") == (12, 1, 1)
    assert (audit.version(), audit.coverage()["n"].tolist()) == (version, [72])


def test_a_guard_is_checked_inside_the_write(audit):
    audit.ingest(hourly_log(1))
    guarded = audit.unless_changed(audit.version(), Subject("exclusion"))
    audit.exclude(since="2024-01-01", until="2024-01-01", reason="outage")
    with pytest.raises(ChangedError, match="Exclusion 1 has changed"):
        guarded.undo(1)
    assert audit.loads()["status"].tolist() == ["standing"]
