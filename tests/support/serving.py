"""The HTTP routes in this process, settings with sign-in, and a store with something to show."""

import re
from pathlib import Path

import pandas as pd
from drifting import load_log
from starlette.testclient import TestClient

from covaudit.dashboard.api.routes import create_api

SECRETS = {"OIDC_SECRET": "known to the provider", "COOKIE_SECRET": "0123456789abcdef" * 2}
ELSEWHERE = re.compile(r"^https?://(?!127\.0\.0\.1:)")
APPROVER_OID = "aaaaaaaa-0000-1111-2222-bbbbbbbbbbbb"
AWKWARD = 'south "2" \\ <b>é</b>'


def client_of(audit):
    return TestClient(create_api(audit), raise_server_exceptions=False)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def sign_in_settings(url="http://127.0.0.1:8501", issuer="http://127.0.0.1:9"):
    path = Path("sign-in.toml").absolute()
    path.write_text(f"""
        dashboard_url = "{url}"
        [access]
        viewers = ["*@regulator.example"]
        operators = ["group:operations", "role:Operator"]
        approvers = ["approver@utility.example", "id:{APPROVER_OID}"]
        [access.oidc]
        issuer = "{issuer}"
        client_id = "covaudit"
        client_secret_env = "OIDC_SECRET"
        cookie_secret_env = "COOKIE_SECRET"
    """)
    return path


def fill(audit):
    """Two tracks. North has alert 1 open, and correction 1 proposed for it."""
    audit.clock = lambda: pd.Timestamp("2024-04-10T06:00Z").timestamp()
    audit.ingest(
        pd.concat([load_log(100, fall_from=80), load_log(100, series=AWKWARD, seed=1)]),
        group="weather",
    )
    audit.check()
    return audit
