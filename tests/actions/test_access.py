import inspect
import os
from pathlib import Path

import pytest
from drifting import load_log, set_log
from logs import only
from serving import fill

from covaudit.actions.audit import Audit
from covaudit.actors import Actor, Role
from covaudit.errors import ForbiddenError, InputError
from covaudit.report.seal.signing import generate
from covaudit.settings.load_options import LoadOptions
from covaudit.store.engine import Store

NORTH = {"series": "north"}
FOR_OPERATORS = {
    *("ingest", "load", "undo", "pull", "sync", "exclude", "revoke_exclusion", "rebuild_store"),
    *("load_upload", "undo_reach", "set_series", "note_post", "retire", "reinstate", "rename"),
    *("check", "run_check", "deliver", "send_test", "propose", "report"),
    *("acknowledge", "resolve", "silence", "unsilence", "discard", "explain", "countersign"),
}
FOR_APPROVERS = {"approve", "decline", "revoke", "create_token", "revoke_token"}
ACTIONS = [name for name, _ in inspect.getmembers(Audit, inspect.isfunction) if name[0] != "_"]
# What to pass for each parameter that has no default.
ARGUMENTS = {
    **dict.fromkeys(
        ("load", "exclusion", "correction", "silence", "token", "report", "version"), 1
    ),
    **dict.fromkeys(("since", "until"), "2024-02-01"),
    **dict.fromkeys(("reason", "name", "secret", "note", "route", "old", "new"), "text"),
    "outcome": InputError("refused"),
    "actor": Actor("someone"),
    "source": load_log(1).drop(columns="actual"),
    "sources": [],
    "options": LoadOptions.parse(),
    "data": b"target_time,actual\n2024-01-01,1\n",
    "sets": False,
    "where": NORTH,
    "track": 3,  # the one with prediction sets
    "level": 0.9,
    "key": "hour",
    "out": "report.zip",
    "ends": {},
}


class WroteError(Exception):
    pass


@pytest.fixture(scope="module")
def busy_store(tmp_path_factory):
    with Audit(tmp_path_factory.mktemp("roles") / "store.db", config=os.devnull) as audit:
        fill(audit).approve(1)
        audit.ingest(set_log(3))
        audit.exclude(since="2024-01-05", until="2024-01-05", reason="outage")
        generate(key := audit.store.path.with_name("key"))
        audit.report(key.with_name("report.zip"), where=NORTH, since="2024-04-09", key=key)
        yield audit


def attempt(audit, name, role, monkeypatch):
    def write(_):
        raise WroteError

    monkeypatch.setattr(Store, "write", write)
    action = getattr(audit.acting_as(Actor("someone", role, verified=True)), name)
    parameters = inspect.signature(action).parameters.values()
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    needed = [p.name for p in parameters if p.default is p.empty and p.kind not in variadic]
    extra = {"where": NORTH} if any(p.name == "where" for p in parameters) else {}
    extra |= {"where": NORTH | {"level": 0.9}} if name == "backtest_rows" else {}
    extra |= {"lasts": "1d"} if name == "silence" else {}
    extra |= {"report": audit.store.path.with_name("report.zip")} if name == "verify_report" else {}
    result = action(**{one: ARGUMENTS[one] for one in needed} | extra)
    return list(result) if inspect.isgenerator(result) else result


@pytest.mark.parametrize("name", ACTIONS)
def test_a_viewer_can_read_everything_and_change_nothing(busy_store, name, monkeypatch):
    if name in FOR_OPERATORS | FOR_APPROVERS:
        with pytest.raises(ForbiddenError, match="someone has the viewer role"):
            attempt(busy_store, name, Role.VIEWER, monkeypatch)
    else:
        attempt(busy_store, name, Role.VIEWER, monkeypatch)


@pytest.mark.parametrize("name", sorted(FOR_APPROVERS))
def test_an_operator_cannot_do_what_takes_an_approver(busy_store, name, monkeypatch):
    with pytest.raises(ForbiddenError, match="takes the approver role"):
        attempt(busy_store, name, Role.OPERATOR, monkeypatch)
    with pytest.raises(WroteError):
        attempt(busy_store, name, Role.APPROVER, monkeypatch)


def test_a_token_is_stored_only_as_a_digest(sqlite_audit):
    secret = sqlite_audit.create_token("service", scopes=["actuals", "read"])
    assert sqlite_audit.authenticate(secret).scopes == ["read", "actuals"]
    assert sqlite_audit.authenticate(secret[:-1]) is None
    assert sqlite_audit.authenticate(sqlite_audit.authenticate(secret).digest) is None
    stored = b"".join(path.read_bytes() for path in Path().glob("store.db*"))
    assert b"service" in stored
    assert secret[-32:].encode() not in stored


def test_a_token_ends_when_it_expires_or_is_revoked(audit, clock):
    brief, lasting = audit.create_token("a", lasts="1d"), audit.create_token("b")
    clock.set("2030-01-01T23:59:59")
    assert audit.authenticate(brief)
    clock.set("2030-01-02")
    assert audit.authenticate(lasting)
    audit.revoke_token("b")
    assert audit.authenticate(brief) is audit.authenticate(lasting) is None
    assert audit.tokens()["status"].tolist() == ["expired", "revoked"]


def test_a_name_that_two_tokens_share_revokes_neither(sqlite_audit):
    old, new = sqlite_audit.create_token("service"), sqlite_audit.create_token("service")
    with pytest.raises(InputError, match="Give an id"):
        sqlite_audit.revoke_token("service")
    sqlite_audit.revoke_token(1)
    assert [bool(sqlite_audit.authenticate(one)) for one in (old, new)] == [False, True]


def test_the_commands_make_list_and_revoke(cli):
    made = cli("tokens", "create", "meter feed", "--scope", "actuals,read", "--for", "90d")
    (listed,) = cli("tokens", "list", "--format", "json").json
    assert (listed["name"], listed["scopes"]) == ("meter feed", "read,actuals")
    with Audit() as audit:
        assert audit.authenticate(made.out.strip())
        assert cli("tokens", "revoke", 1).code == 0
        assert not audit.authenticate(made.out.strip())
        assert only(audit.events(kinds=["token.revoked"]))["identity"] == "self-declared"


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        (["x", "--scope", "admin"], "Choose from read"),
        (["7"], "starts with a letter"),
        (["x", "--for", "0d"], "from 1s"),
    ],
)
def test_a_faulty_token_is_refused_before_a_store_is_made(cli, arguments, cure):
    assert cure in cli("tokens", "create", *arguments).err
    assert not list(Path().iterdir())
