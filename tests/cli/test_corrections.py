import json

import pandas as pd
from drifting import load_log, on_days


def test_the_commands_from_replay_to_receipt(cli):
    log = load_log(80, fall_from=55, series="=north")
    on_days(log, 0, 78).to_csv("log.csv", index=False)
    on_days(log, 79, 80).drop(columns="actual").to_csv("new.csv", index=False)
    assert cli("ingest", "log.csv", "--unit", "MW").code == 0

    shown = cli("recalibrate", "--method", "aci", "--gamma", "0.05", "--rows", "rows.csv")
    assert "Widen each side by" in shown.err
    assert "picp_after" in shown.out
    assert pd.read_csv("rows.csv").series[0] == "'=north"  # not a formula in a spreadsheet
    (figures,) = cli("recalibrate", "--format", "json").json
    assert (figures["method"], figures["recommended"]) == ("adaptive", True)
    assert len(cli("recalibrate", "--method", "all", "--format", "json").json) == 7

    assert cli("corrections", "list", "--format", "json").json == []
    assert cli("corrections", "propose", "--method", "aci", "--author", "analyst").code == 0
    assert cli("corrections", "approve", 1).code == 0
    (current,) = json.loads(cli("corrections", "current").out)
    assert current == json.loads(cli("corrections", "show", 1).out)

    assert "24 of 24" in cli("corrections", "apply", "new.csv", "--out", "served.csv").err
    served = pd.read_csv("served.csv")
    assert ((served.served_upper - served.upper - current["rule"]["margin"][1]).abs() < 1e-8).all()
    assert cli("corrections", "receipt", "--format", "json").json[0]["basis"] == "replayed"
    assert cli("corrections", "revoke", 1, "--note", "refitted").code == 0
    (listed,) = cli("corrections", "list", "--format", "json").json
    assert (listed["status"], listed["proposed_by"]) == ("revoked", "analyst")

    refused = cli("corrections", "approve", 1)
    assert (refused.code, "is revoked" in refused.err) == (2, True)
    assert cli("recalibrate", "--method", "magic").code == 2
