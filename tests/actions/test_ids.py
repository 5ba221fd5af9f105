"""An id taken from a returned table, which is a numpy integer, serves in every action."""

import json

from logs import hourly_log, only


def test_ids_from_tables(audit, clock):
    clock.set("2024-02-20")
    audit.ingest(hourly_log(50, misses=[*range(0, 960, 10), *range(960, 1200, 2)]))
    audit.check()
    alert = audit.alerts(where={"kind": "coverage"})["id"][0]
    audit.acknowledge(alert, note="seen")
    audit.silence(alert, reason="known", lasts="1d")
    audit.unsilence(audit.silences()["id"][0])
    audit.resolve(alert, note="done")
    assert audit.alerts(where={"kind": "coverage"}).empty

    correction = audit.propose("aci")["id"][0]
    revision = audit.approve(correction)["revision"][0]
    assert json.dumps(audit.correction(correction, revision=revision))
    assert len(audit.receipts(correction)) == 1
    assert only(audit.revoke(correction))["status"] == "revoked"

    audit.rebuild_report(audit.report("first.zip")["id"][0], "again.zip")
    audit.create_token("service")
    audit.revoke_token(audit.tokens()["id"][0])
    assert only(audit.tokens())["status"] == "revoked"
