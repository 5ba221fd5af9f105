"""Any settings file is refused with its cause, or else the commands can work with it."""

import contextlib
import json
import math
import shutil
import sqlite3
from datetime import date, datetime, time
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import pytest
from drifting import load_log
from hypothesis import given, settings
from hypothesis import strategies as st
from mutations import mutants
from receivers import SECRET

from covaudit.actions.audit import Audit
from covaudit.errors import CovauditError, InputError
from covaudit.report.render import charts, rendering
from covaudit.report.verification import verify
from covaudit.settings.file import read_settings

NOW = datetime.fromisoformat("2024-03-04T00:00Z").timestamp()
FUZZ = settings(deadline=None, derandomize=True)
MATCH = {"match": {"series": ["north"], "level": 0.9}}
RULES = {"floor": 0.85, "window": 7, "false_alerts_per_year": 1, "overdue": "36h"}
RECIPE = {"method": "aci", "by": "weather", "lead": "1h", "minimum": 0, "maximum": 5000}
EVERY_KEY = {
    "dashboard_url": "https://audit.invalid",
    "sources": [
        {"name": "meters", "url": "sqlite:///user.db", "table": "meters", "watermark": "at"}
        | {"overlap": "1h", "verify": True, "in_place": False, "group": ["site"], "unit": "MW"}
        | {"map": {"target_time": "at"}, "set": {"series": "north"}, "timezone": "UTC"}
        | {"utc": False, "period": "1h", "stamps": "start", "nowcasts": False, "strict": False}
        | {"date_order": "dmy", "decimal": ".", "password_env": "HOOK_SECRET"}
    ],
    "policy": RULES | {"remind": "1d", "overrides": [MATCH | RULES]},
    "routes": [
        {"name": "ops", "webhook": "http://hook.invalid/", "secret_env": "HOOK_SECRET"}
        | {"states": ["alert", "slip"], "types": ["alert.fired"], **MATCH}
    ],
    "heartbeat": {"url": "http://beat.invalid/"},
    "corrections": {"propose_on": ["alert"], "auto_approve": True, "set_method": "lac"}
    | {"proposals_last": "14d", "approvals_last": "30d", "rows_per_check": 10_000}
    | {"overrides": [MATCH | RECIPE]},
    "reports": {"organisation": "Grid", "key_file": "key", "tolerance": "3%", "least_scored": 0.8}
    | {"final_after": "30d", "backtest_hour": 12, "track_pages": 20}
    | {"overrides": [MATCH | {"tolerance": 0.01}]}
    | {"schedules": [{"folder": "out", "every": "month", "wait": "2d", "where": MATCH["match"]}]},
    "access": {"viewers": ["*@grid.invalid"], "operators": ["group:ops"], "approvers": ["lead"]}
    | {"hosts": ["audit.invalid"]}
    | {
        "oidc": {"issuer": "https://login.invalid", "client_id": "audit", "session_hours": 12}
        | {"client_secret_env": "A", "cookie_secret_env": "B", "require_verified_email": True}
    },
}
ODD = [
    *(date(2024, 1, 1), time(1), datetime(2024, 1, 1), "http://[", "http://a.invalid:99999"),
    *("http://a.invalid:x", "http://a .invalid", "http://\u2100.invalid"),
]
# Without the characters that would lead a path out of the test's folder.
VALUES = (
    st.sampled_from(ODD)
    | st.text(st.characters(codec="utf-8", exclude_characters="/~"), max_size=8)
    | st.integers()
    | st.floats()
)


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    if isinstance(value, date | time) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    return json.dumps(value, ensure_ascii=False)


def spelled(content):
    return "".join(f"{key} = {toml(value)}\n" for key, value in content.items()).encode()


def is_accepted(content):
    Path("covaudit.toml").write_bytes(content)
    try:
        read_settings(Path("covaudit.toml"))
    except InputError as refusal:
        message = str(refusal)
    else:
        return True
    assert message.startswith("covaudit.toml")
    assert len(message) < 2000
    assert not any(word in message for word in ("tuple", "dictionary", "instance", "convert"))
    return False


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A store whose next check syncs, alerts, corrects, notifies and reports. Nothing is sent."""
    from covaudit.report.seal.signing import generate

    folder, log = tmp_path_factory.mktemp("site"), load_log(62, fall_from=52)
    generate(folder / "key")
    with Audit(folder / "store.db", clock=lambda: NOW) as audit:
        audit.ingest(log, group="weather")
    with contextlib.closing(sqlite3.connect(folder / "user.db")) as database:
        meters = log[-3:].assign(at=log["target_time"].astype(str), site="a", actual=0)
        meters[["at", "site", "actual"]].to_sql("meters", database, index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOOK_SECRET", SECRET)
        patch.setattr(httpx.HTTPTransport, "handle_request", lambda *_: httpx.Response(200))
        patch.setattr(charts, "_svg", lambda *_: "<svg></svg>")
        patch.setattr(rendering, "_pdf", lambda *_: b"")
        yield folder


@contextlib.contextmanager
def copy_of(site):
    with (
        TemporaryDirectory(dir=".") as scratch,
        contextlib.chdir(shutil.copytree(site, Path(scratch, "site"))),
    ):
        yield


def use():
    """Returns the errors that the commands gave, all of which are for users to read."""
    with Audit("store.db", clock=lambda: NOW) as audit:
        errors = audit.run_check()
        for command in (
            audit.sync,
            audit.status,
            audit.rehearse,
            audit.recalibrate,
            audit.send_test,
        ):
            try:
                command()
            except CovauditError as error:
                errors.append(error)
        audit.settings.access.actor({"sub": "a", "email": "a"})
    assert all(verify(path).sound for path in Path().rglob("coverage-report-*.zip"))
    return errors


def test_the_unspoilt_settings_reach_every_step(site):
    with copy_of(site):
        assert is_accepted(spelled(EVERY_KEY))
        assert use() == []
        with Audit("store.db", clock=lambda: NOW) as audit:
            assert len(audit.loads()) == 2
            assert audit.corrections()["status"].tolist() == ["approved"]
            assert len(audit.deliveries()) == len(audit.reports()) == 1


@FUZZ
@given(st.binary(max_size=4), st.integers(0, len(spelled(EVERY_KEY))), st.integers(0, 9))
def test_bytes(patch, at, cut):
    content = spelled(EVERY_KEY)
    is_accepted(content[:at] + patch + content[at + cut :])


@FUZZ
@given(mutants(EVERY_KEY, VALUES))
def test_values(content):
    is_accepted(spelled(content))


@pytest.mark.slow
@settings(FUZZ, max_examples=settings.default.max_examples // 10)
@given(mutants(EVERY_KEY, VALUES))
def test_accepted_settings_work(site, content):
    with copy_of(site):
        if is_accepted(spelled(content)):
            use()
