import json
import os
import sys
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pytest
from machine import unavailable
from mariadb_server import MariaDB
from postgres import Postgres, binaries
from reading import UserDatabase

from covaudit.actions.audit import Audit
from covaudit.cli.main import main
from covaudit.store import engine, migrating

pytest_plugins = ["browser", "pages"]

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

NO_REAL_DATA = "COVAUDIT_TEST_DATA does not name a folder of public forecast logs"


def pytest_terminal_summary(terminalreporter):
    """The logs are not in the repository, so a run without them passes, but not quietly."""
    skipped = terminalreporter.stats.get("skipped", ())
    if untried := [test.nodeid for test in skipped if NO_REAL_DATA in str(test.longrepr)]:
        title = f"WARNING: {len(untried)} tests on real logs did NOT run"
        terminalreporter.section(title, "!", red=True, bold=True)
        terminalreporter.line("\n".join([*untried, f"{NO_REAL_DATA}. See docs/development.md."]))


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """No test sees the developer's store or settings."""
    monkeypatch.chdir(tmp_path)
    # Streamlit's AppTest leaves its script as __main__, which new processes would then run.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.delenv("COVAUDIT_STORE", raising=False)
    monkeypatch.delenv("COVAUDIT_CONFIG", raising=False)
    monkeypatch.delenv("COLUMNS", raising=False)  # readline hands it to the workers


@pytest.fixture(scope="session", autouse=True)
def _migrate_once():
    """A new SQLite store gets a copy of the schema that the migrations made for the first one."""
    statements = []

    def migrate(connection):
        if connection.dialect.name != "sqlite" or migrating.version_of(connection):
            migrating.migrate(connection)
        elif statements:
            for statement in statements:
                connection.exec_driver_sql(statement)
        else:
            migrating.migrate(connection)
            statements.extend(list(connection.connection.iterdump())[1:-1])  # no BEGIN and COMMIT

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine, "migrate", migrate)
        yield


@pytest.fixture(scope="session")
def real_data(pytestconfig):
    folder = os.environ.get("COVAUDIT_TEST_DATA")
    if not folder:
        pytest.skip(NO_REAL_DATA)
    return (pytestconfig.invocation_params.dir / folder).resolve(strict=True)


@pytest.fixture(scope="session")
def postgres_server():
    if binaries() is None:
        unavailable("PostgreSQL is not installed")
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture
def postgres(postgres_server):
    yield postgres_server
    postgres_server.drop_databases()


@pytest.fixture(scope="session")
def mariadb():
    with MariaDB() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store_url(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "store.db")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """A source to load from."""
    if request.param == "sqlite":
        return UserDatabase(f"sqlite:///{tmp_path}/user.db")
    return UserDatabase(request.getfixturevalue("postgres").new_database())


class Clock:
    def __init__(self):
        self.set("2030-01-01")

    def set(self, moment):
        parsed = datetime.fromisoformat(moment)
        self.now = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def audit(store_url, clock):
    with Audit(store_url, clock=clock) as opened:
        yield opened


@pytest.fixture
def sqlite_audit(tmp_path, clock):
    """For what does not depend on the store's engine."""
    with Audit(tmp_path / "store.db", clock=clock) as opened:
        yield opened


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, in the test's own folder."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main(
                [str(part) if isinstance(part, Path | int | float) else part for part in arguments]
            )
        return Ran(ended.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def same_examples(monkeypatch):
    """Hypothesis draws on the constants of whichever modules earlier tests happened to import."""
    from hypothesis.internal.conjecture import providers

    monkeypatch.setattr(providers, "_get_local_constants", providers.Constants)
    monkeypatch.setattr(providers, "CONSTANTS_CACHE", {})
