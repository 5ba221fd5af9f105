import os
import re
import shutil

import jsonschema
import pandas as pd
import pytest
from drifting import load_log
from serving import AWKWARD, bearer, client_of, fill, sign_in_settings

from covaudit.actions.audit import Audit
from covaudit.dashboard.api import reading
from covaudit.text.export import records

V1 = "/api/v1"
# A route, the command that must print the same, and the same from Python.
QUESTIONS = [
    ("status", "status", lambda a: a.status()),
    ("status?day=2024-03-01", "status --day 2024-03-01", lambda a: a.status(day="2024-03-01")),
    ("coverage", "coverage", lambda a: a.coverage()),
    (
        "coverage?by=series,hour&where=weather=hot&since=2024-02-01&until=2024-03-01",
        "coverage --by series,hour --where weather=hot --since 2024-02-01 --until 2024-03-01",
        lambda a: a.coverage(
            "series,hour", where={"weather": "hot"}, since="2024-02-01", until="2024-03-01"
        ),
    ),
    (
        "coverage?series=north&as-of=2024-02-01&ignore-exclusions",
        "coverage --where series=north --as-of 2024-02-01 --ignore-exclusions",
        lambda a: a.coverage(where={"series": "north"}, as_of="2024-02-01"),
    ),
    ("rolling?window=3d", "rolling --window 3d", lambda a: a.rolling("3d")),
    ("compare?common=true", "compare --common", lambda a: a.compare(common=True)),
    (
        "quantiles?by=series&raw",
        "quantiles --by series --raw",
        lambda a: a.quantiles("series", raw=True),
    ),
    (
        "reserve?reliability=0.95&by=hour",
        "reserve --reliability 95% --by hour",
        lambda a: a.reserve(0.95, "hour"),
    ),
    ("review?period=2024-03", "review 2024-03", lambda a: a.review("2024-03")),
    (
        "outlook?replay&series=north&since=2024-04-01",
        "outlook --replay --where series=north --since 2024-04-01",
        lambda a: a.outlook(replay=True, where={"series": "north"}, since="2024-04-01"),
    ),
    ("alerts?all", "alerts list --all", lambda a: a.alerts(all=True)),
    ("corrections", "corrections list", lambda a: a.corrections()),
]


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """Its store is only to be copied."""
    with Audit(tmp_path_factory.mktemp("filled") / "store.db", config=os.devnull) as audit:
        return fill(audit)


@pytest.fixture
def client(filled, sqlite_audit):
    shutil.copy(filled.store.path, sqlite_audit.store.path)
    sqlite_audit.clock = filled.clock
    return client_of(sqlite_audit)


def check_against_description(client, path, body):
    document = client.get(f"{V1}/openapi.json").json()
    described = document["paths"][f"{V1}/{path}"]["get"]
    schema = described["responses"]["200"]["content"]["application/json"]["schema"]
    assert schema["type"]
    jsonschema.validate(body, schema | {"components": document["components"]})


def test_http_the_commands_and_python_give_the_same_figures(audit, store_url, cli):
    fill(audit)
    with Audit(store_url) as present:  # the commands run on the real clock
        client = client_of(present)
        for route, command, call in QUESTIONS:
            body = client.get(f"{V1}/{route}").json()
            assert body, route
            assert body == cli(*command.split(), "--format", "json", "--store", store_url).json
            assert body == records(call(present))
            check_against_description(client, route.partition("?")[0], body)
        printed = cli("coverage", "--format", "csv", "--store", store_url).out
        assert client.get(f"{V1}/coverage?format=csv").text == printed


def test_the_figures_are_those_of_a_plain_count(client):
    log = load_log(100, series=AWKWARD, seed=1)
    (row,) = client.get(f"{V1}/coverage", params={"series": AWKWARD}).json()
    assert (row["n"], row["covered"]) == (2400, log.eval("lower <= actual <= upper").sum())


def test_pages_add_up_to_the_whole(client):
    whole = client.get(f"{V1}/coverage?by=series&by=hour")
    assert "link" not in whole.headers
    rows, address = [], f"{V1}/coverage?by=series&by=hour&limit=20"
    while address:
        page = client.get(address)
        assert page.headers["x-total-count"] == "48"
        assert 0 < len(page.json()) <= 20
        rows += page.json()
        address = page.links.get("next", {}).get("url")
    assert rows == whole.json()


def test_a_page_may_span_the_pieces_of_a_long_table():
    table = pd.DataFrame({"n": range(9)})
    answer = reading.PagedTable([table[:4], table[4:4], table[4:6], table[6:]])
    for start, stop in [(0, 9), (3, 7), (4, 6), (8, 20), (9, 20)]:
        assert answer.rows(start, stop)["n"].tolist() == list(range(9))[start:stop]
    assert answer.snapshot == reading.PagedTable([table]).snapshot


def test_pages_of_different_answers_are_never_mixed(client, sqlite_audit):
    following = client.get(f"{V1}/coverage?limit=1").links["next"]["url"]
    sqlite_audit.create_token("changes the store but not the answer")
    assert client.get(following).status_code == 200
    sqlite_audit.ingest(load_log(2, series="east"))
    assert client.get(following).status_code == 409


def test_an_answer_too_long_for_one_response_is_refused_and_not_cut(client, monkeypatch):
    monkeypatch.setattr(reading, "MOST_ROWS", 23)
    refused = client.get(f"{V1}/coverage?by=hour")
    assert refused.status_code == 400
    assert "24 rows" in refused.json()["error"]


def test_a_remembered_status_gives_way_to_a_check_that_logs_no_event(client, sqlite_audit):
    before, version, now = (
        client.get(f"{V1}/status").json(),
        sqlite_audit.version(),
        sqlite_audit.now(),
    )
    sqlite_audit.clock = lambda: now + 60
    sqlite_audit.check()
    assert sqlite_audit.version() == version
    assert client.get(f"{V1}/status").json()[0]["checked_at"] > before[0]["checked_at"]


def test_a_service_can_poll_for_its_correction(client, sqlite_audit):
    address = f"{V1}/corrections/current?series=north&level=90"
    nothing = client.get(address)
    assert nothing.json() == []
    unchanged = {"If-None-Match": nothing.headers["etag"]}
    assert client.get(address, headers=unchanged).status_code == 304
    sqlite_audit.approve(1)
    (current,) = client.get(address, headers=unchanged).json()
    assert [current] == sqlite_audit.current_corrections()
    assert client.get(f"{V1}/corrections/1").json() == current
    check_against_description(client, "corrections/current", [current])
    sqlite_audit.revoke(1)
    assert client.get(address).json() == []


def test_every_error_is_json_with_its_cause(client):
    for method, path, status, cause in [
        ("GET", "coverage?by=colour", 400, "no key 'colour'"),
        ("GET", "coverage?sinse=2024-01-01", 400, "sinse is not a parameter"),
        ("GET", "coverage?since=yesterday", 400, "yesterday"),
        ("GET", "coverage?series=nort", 400, "for example: north"),
        ("GET", "coverage?series=%00", 400, "No series"),
        ("GET", "status?limit=0", 400, "limit"),
        ("GET", "status?store=other.db", 400, "store is not a parameter"),
        ("GET", "corrections/99999999999999999999", 404, "no correction"),
        ("GET", "corrections/one", 400, "number"),
        ("GET", "nothing", 404, "openapi.json"),
        ("DELETE", "alerts", 405, "no DELETE"),
    ]:
        answer = client.request(method, f"{V1}/{path}")
        assert answer.status_code == status, path
        assert cause in answer.json()["error"]


def test_a_fault_of_ours_shows_no_detail(client, monkeypatch):
    monkeypatch.setattr(Audit, "alerts", lambda *_, **__: 1 / 0)
    answer = client.get(f"{V1}/alerts")
    assert (answer.status_code, *answer.json().values()) == (
        500,
        "The server failed. Its log says why.",
    )


def test_no_store_and_no_check_do_not_pass_for_a_healthy_fleet(sqlite_audit):
    client = client_of(sqlite_audit)
    assert client.get("/healthz").json() == {"status": "ok"}
    assert client.get(f"{V1}/status").status_code == 503
    sqlite_audit.ingest(load_log(2))
    unchecked = client.get(f"{V1}/status").json()
    assert {row["checked_at"] for row in unchecked} == {None}
    assert [row["state"] for row in unchecked] == sqlite_audit.check()["state"].tolist()


def test_a_fleet_that_was_never_checked_falls_stale_by_the_clock_alone(sqlite_audit):
    client = client_of(sqlite_audit)
    sqlite_audit.clock = lambda: pd.Timestamp("2024-04-10T06:00Z").timestamp()
    sqlite_audit.ingest(load_log(100))
    assert [row["stale"] for row in client.get(f"{V1}/status").json()] == [False]
    sqlite_audit.clock = lambda: pd.Timestamp("2024-05-10T06:00Z").timestamp()
    assert [row["stale"] for row in client.get(f"{V1}/status").json()] == [True]


def test_an_unreachable_store_is_not_named_to_a_stranger(tmp_path):
    (tmp_path / "private.db").write_text("no database" * 100)
    with Audit("private.db", config=sign_in_settings()) as audit:
        for path in ("/healthz", f"{V1}/status"):
            answer = client_of(audit).get(path, headers=bearer("guess"))
            assert (answer.status_code, "private" in answer.text) == (503, False)


def test_with_sign_in_every_route_but_healthz_needs_a_token(client, sqlite_audit):
    tokens = {s: bearer(sqlite_audit.create_token(s, scopes=s)) for s in ("read", "metrics")}
    with Audit("store.db", config=sign_in_settings()) as audit:
        client = client_of(audit)
        paths = client.get(f"{V1}/openapi.json", headers=tokens["read"]).json()["paths"]
        assert client.get("/healthz").status_code == 200
        assert len(paths) > 10
        for path in paths.keys() - {"/healthz"}:
            (method,) = paths[path]
            codes = [
                client.request(method, re.sub("{.*}", "1", path), headers=headers).status_code
                for headers in ({}, bearer("guess"), tokens["metrics"], tokens["read"])
            ]
            allowed = [200 if path == "/metrics" else 403, 200 if method == "get" else 403]
            if path.endswith("/apply"):  # it only reads, and was sent no rows
                allowed[1] = 400
            assert codes == [401, 401, *allowed], path
        sqlite_audit.revoke_token("read")
        assert client.get(f"{V1}/status", headers=tokens["read"]).status_code == 401
