"""A metric that is added to the table of metrics needs no other edit to be shown."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

# The table is read at import, so this runs in a process of its own.
PROGRAM = """
import importlib.util, json, pathlib, sys

spec = importlib.util.find_spec("covaudit.metrics.definitions")
added = '''_TABLE = (
    RowMetric("headroom", "Mean headroom", "Upper minus actual.", lambda r, _: r.upper - r.actual),
    RowMetric("used", "Band used", "Actual over upper.", lambda r, _: r.actual / r.upper,
        format=Format.SHARE),
'''
sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
exec(pathlib.Path(spec.origin).read_text().replace("_TABLE = (", added), vars(module))

from logs import hourly_log
from pages import run_page, text_of
from serving import client_of

import covaudit
from covaudit.cli.main import app

with covaudit.open() as audit:
    audit.ingest(hourly_log(2).assign(lower=80, actual=100, upper=125), unit="MW")
    client = client_of(audit)
    seen = {name: client.get(f"/api/v1/{name}").json() for name in ("coverage", "openapi.json")}
app(["coverage"], standalone_mode=False)
print(json.dumps(seen | {"page": text_of(run_page("track"))}))
"""


@pytest.mark.slow
def test_it_is_in_the_command_the_api_and_the_track_page():
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1] / "support")}
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    header, line, rest = printed.splitlines()
    assert {"headroom", "used"} <= {*header.split()}
    assert {"25.00", "80.0%"} <= {*line.split()}

    seen = json.loads(rest)
    assert seen["coverage"][0]["headroom"] == 25
    for row in ("CoverageRow", "RollingRow"):
        described = seen["openapi.json"]["components"]["schemas"][row]["properties"]["headroom"]
        assert described["description"] == "Upper minus actual."
    assert "Mean headroom 25 MW" in seen["page"]
    assert "Band used 80.0%" in seen["page"]
