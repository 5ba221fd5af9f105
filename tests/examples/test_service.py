"""The whole loop, through the example service: drift, alert, approval, recovery."""

import base64
import json
import runpy
import threading
from pathlib import Path

import httpx
import pytest
from drifting import load_log, on_days
from logs import only

from covaudit.actions.audit import Audit

EXAMPLES = Path(__file__).parents[2] / "examples"
SECRET = "whsec_" + base64.b64encode(b"a secret for this test only").decode()


@pytest.fixture
def service(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    example = runpy.run_path(str(EXAMPLES / "service.py"))
    server = example["server"](example["Service"](SECRET, "served.csv"), 0)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with httpx.Client(base_url=f"http://127.0.0.1:{server.server_port}", trust_env=False) as client:
        yield client
    server.shutdown()
    server.server_close()


@pytest.mark.slow
def test_drift_alert_approval_and_recovery(service, clock):
    route = f'webhook = "{service.base_url}/hook"\nsecret_env = "HOOK_SECRET"'
    Path("covaudit.toml").write_text(f"[[routes]]\n{route}\n")
    log = load_log(96, fall_from=60)

    def run_days(audit, first, stop):
        days = on_days(log, first, stop)
        raw = json.loads(days.drop(columns="actual").to_json(orient="records", date_format="iso"))
        served = service.post("/serve", json=raw).json()
        clock.set(days.target_time.max().isoformat())
        audit.ingest("served.csv")
        audit.ingest(days[["series", "target_time", "actual"]])
        return only(audit.check()).state, {row["correction"] for row in served}

    with Audit("store.db", clock=clock) as audit:
        assert run_days(audit, 0, 60)[0] != "alert"
        assert run_days(audit, 60, 68) == ("alert", {""})
        assert only(audit.corrections()).status == "proposed"
        assert run_days(audit, 68, 69) == ("alert", {""})  # a proposal changes nothing

        forged = {"type": "correction.approved", "data": audit.correction(1)}
        assert service.post("/hook", json=forged).status_code == 401

        audit.approve(1)
        for day in range(69, 95, 2):
            newest = audit.correction(1)
            state, tags = run_days(audit, day, day + 2)
            assert tags == {newest["tag"]}
        assert newest["revision"] > 6
        assert state == "ok"
        assert audit.alerts().query("kind == 'coverage'").empty

        receipt = only(audit.receipts())
        assert (receipt.basis, receipt.applied_share, receipt.n) == ("served", 1, 26 * 24)
        assert receipt.picp_before < 0.65
        assert receipt.picp_after > 0.86
        assert receipt.interval_score_after < 0.85 * receipt.interval_score_before

        audit.revoke(1)
        assert run_days(audit, 95, 96)[1] == {""}
