import json
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from drifting import load_log
from machine import free_port, unavailable
from prometheus_client.parser import text_string_to_metric_families
from serving import AWKWARD, client_of, fill

from covaudit.actions.audit import Audit

RULES = Path(__file__).parents[3] / "examples" / "deployment" / "covaudit.rules.yml"


def promtool(*arguments, text=None):
    if not shutil.which("promtool"):
        unavailable("promtool is not installed")
    ran = subprocess.run(["promtool", *arguments], input=text, text=True, capture_output=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def samples(text):
    return [one for family in text_string_to_metric_families(text) for one in family.samples]


def value(text, name, **labels):
    named = (one for one in samples(text) if one.name == f"covaudit_{name}")
    (found,) = (one.value for one in named if labels.items() <= one.labels.items())
    return found


@pytest.fixture
def troubled():
    """The metrics of a store with an alert, and a webhook on which nothing listens."""
    hook = f"http://127.0.0.1:{free_port()}/"
    Path("covaudit.toml").write_text(f'[[routes]]\nname = "pager"\nwebhook = "{hook}"')
    with Audit() as audit:
        yield client_of(fill(audit)).get("/metrics").text


def test_the_figures_are_those_of_the_log(troubled):
    week = load_log(100, fall_from=80)[-168:]
    expected = week.eval("lower <= actual <= upper").mean()
    assert value(troubled, "track_coverage_ratio", series="north") == pytest.approx(expected)
    assert value(troubled, "track_state", series="north", level="0.9", state="alert") == 1
    assert value(troubled, "track_stale", series=AWKWARD) == 0
    newest = value(troubled, "track_newest_actual_timestamp_seconds", series="north")
    assert newest == week["target_time"].max().timestamp()
    assert [value(troubled, "tracks", state=state) for state in ("alert", "thin")] == [1, 0]
    assert value(troubled, "open_alerts", kind="coverage", status="firing") == 1
    checked = value(troubled, "last_check_timestamp_seconds")
    assert checked == pd.Timestamp("2024-04-10T06:00Z").timestamp()
    assert value(troubled, "failed_deliveries", route="pager") >= 1
    assert value(troubled, "last_check_problems") == value(troubled, "proposed_corrections") == 1


def test_a_store_that_was_never_checked_says_so(sqlite_audit):
    sqlite_audit.ingest(load_log(2))
    text = client_of(sqlite_audit).get("/metrics").text
    assert value(text, "last_check_timestamp_seconds") == 0


def test_promtool_accepts_the_metrics_and_the_rules(troubled):
    promtool("check", "metrics", text=troubled)
    promtool("check", "rules", RULES)
    assert set(re.findall(r"covaudit_\w+", RULES.read_text())) <= {*re.findall(r"\w+", troubled)}


def test_the_rules_fire_on_the_real_metrics(troubled):
    def series(sample):
        labels = sample.labels | {"job": "covaudit"}
        written = ",".join(f"{name}={json.dumps(text)}" for name, text in labels.items())
        # promtool's clock starts at 0, so the last check is put there.
        start = 0 if "last_check_timestamp" in sample.name else sample.value
        return {"series": f"{sample.name}{{{written}}}", "values": f"{start}+0x90"}

    def firing(minute, *names):
        return {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": f'{{alertname="Covaudit{n}"}}', "value": 1} for n in names],
        }

    lasting = ("CoverageDropped", "CheckProblems", "DeliveryFailing")
    scraped = {"series": 'up{job="covaudit"}', "values": "1+0x70 0+0x20"}
    case = {
        "interval": "1m",
        "input_series": [scraped, *map(series, samples(troubled))],
        "promql_expr_test": [
            firing(1, "CoverageDropped"),
            firing(40, *lasting),
            firing(80, *lasting, "CheckOverdue", "Down"),
        ],
    }
    Path("test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [case]}))
    promtool("test", "rules", "test.yml")
