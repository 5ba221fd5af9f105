"""Opening the store: connections and transactions."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from ..errors import InputError, NoStoreError, UnreachableError
from ..paths import user_path
from . import zone_rules
from .migrating import migrate, revisions, version_of

if TYPE_CHECKING:
    from ..settings.costs import Cost
    from .row_source import InPlaceSource

_WRITER_LOCK = 0x636F7661  # any number that all writers share
# A writer waits out the longest load instead of failing.
_BUSY_SECONDS = 3600
# A pooler such as PgBouncer gives each transaction another session, so nothing is prepared. And
# without an encoding, a SQL_ASCII database would answer in bytes.
PSYCOPG_ARGUMENTS = {"connect_timeout": 10, "prepare_threshold": None, "client_encoding": "utf8"}
_CURES = {  # by SQLSTATE
    "22P05": "Its encoding lacks that character. Move it to a database made with ENCODING 'UTF8'.",
    "25006": "Name the primary server, and a login whose transactions may write.",
    "42501": "Give the login the right to create and change tables in its schema.",
}
_USUAL_CURE = (
    "Check --store, that the database is up, that its disk has room and, for a file, "
    "that you may write to it and to its folder."
)


class Store:
    """A SQLite or PostgreSQL store. Writers take turns; each reader sees one snapshot."""

    def __init__(self, location: str | Path) -> None:
        self.url = _url(str(location))
        self.path = Path(self.url.database or "") if self.is_sqlite else None
        self.name = str(self.path or self.url.set(query={}).render_as_string(hide_password=True))
        self._engine = self._create_engine()
        self._current = False
        # Derives what a migration cannot, or an update of tzdata has outdated.
        self.after_migration: Callable[[sa.Connection], None] = lambda connection: None

    @property
    def is_sqlite(self) -> bool:
        return self.url.get_backend_name() == "sqlite"

    def exists(self) -> bool:
        if self.path and not self.path.exists():
            return False
        with self._transaction(writes=False) as connection:
            return version_of(connection) is not None

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        if not self._current and not self.exists():
            raise NoStoreError(
                f"There is no store at {self.name}. Load a log with `covaudit ingest`, "
                "or name another store with --store."
            )
        self._upgrade()
        with self._transaction(writes=False) as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction that holds the one writer's lock. Creates the store if there is none."""
        is_new = self.path is not None and not self.path.exists()
        self._upgrade()
        try:
            with self._transaction(writes=True) as connection:
                yield connection
                zone_rules.note(connection)
        except InputError:
            if is_new:
                self._remove_if_unused()
            raise

    @contextmanager
    def rehearse(self) -> Iterator[sa.Connection]:
        """A write that is rolled back, and that creates no store."""
        if not self.exists():
            scratch = sa.create_engine("sqlite://", connect_args={"check_same_thread": False})
            with scratch.connect() as connection:
                migrate(connection)
                yield connection
            scratch.dispose()
            return
        self._upgrade()
        with self._transaction(writes=True) as connection:
            yield connection
            connection.rollback()

    def fetch_rows_with(self, open_source: Callable[[str], "InPlaceSource"]) -> None:
        """Say how a source that is audited in place is opened, given its name."""
        self._engine.update_execution_options(in_place_sources=open_source)

    def price_with(self, costs: Callable[[], Sequence["Cost"]]) -> None:
        """Say where the prices of `[[costs]]` come from."""
        self._engine.update_execution_options(costs=costs)

    def close(self) -> None:
        self._engine.dispose()

    def _remove_if_unused(self) -> None:
        """A refused first write leaves no empty store behind, unless another process is in it."""
        self.close()
        self._current = False
        with suppress(sqlite3.Error, OSError), closing(sqlite3.connect(self.name, 0)) as file:
            if file.execute("SELECT 1 FROM events LIMIT 1").fetchone():
                return
            # This fails while anyone else has the file open.
            file.execute("PRAGMA journal_mode = DELETE")
            file.execute("BEGIN EXCLUSIVE")
            if not file.execute("SELECT 1 FROM events LIMIT 1").fetchone():
                Path(self.name).unlink()

    def _create_engine(self) -> sa.Engine:
        if self.is_sqlite:
            engine = sa.create_engine(self.url, connect_args={"timeout": _BUSY_SECONDS})
            sa.event.listen(engine, "connect", _prepare_sqlite)
            return engine
        try:
            return sa.create_engine(
                self.url,
                pool_pre_ping=True,
                max_overflow=50,
                connect_args=PSYCOPG_ARGUMENTS,
                # Whatever the server's default: a writer must see what the one before it wrote,
                # and a snapshot would be taken before the wait for the lock.
                isolation_level="READ COMMITTED",
            )
        except ImportError:
            raise InputError(
                "A PostgreSQL store needs its driver. Install covaudit with the `postgres` extra."
            ) from None

    @contextmanager
    def _transaction(self, *, writes: bool) -> Iterator[sa.Connection]:
        driver = self._engine.dialect.loaded_dbapi
        try:
            with self._engine.connect() as connection:
                connection.exec_driver_sql(self._opening_statement(writes=writes))
                yield connection
                connection.commit()
        except (sa.exc.DBAPIError, driver.Error) as error:
            cause = getattr(error, "orig", error)
            broken = (driver.OperationalError, driver.InterfaceError)
            cure = _CURES.get(getattr(cause, "sqlstate", ""))
            if not (cure or isinstance(cause, broken) or type(cause) is sqlite3.DatabaseError):
                raise
            detail = str(cause).strip().splitlines()[0]
            raise UnreachableError(
                f"The store at {self.name} could not be used: {detail}. Nothing was changed. "
                f"{cure or _USUAL_CURE}"
            ) from None

    def _opening_statement(self, *, writes: bool) -> str:
        if self.is_sqlite:
            # A deferred transaction that later writes fails at once if another writer came first.
            return "BEGIN IMMEDIATE" if writes else "BEGIN"
        if writes:
            return f"SELECT pg_advisory_xact_lock({_WRITER_LOCK})"
        return "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"

    def _upgrade(self) -> None:
        if self._current:
            return
        with self._transaction(writes=False) as connection:
            version = version_of(connection)
            is_current = version == revisions()[-1] and not zone_rules.outdated(connection)
            if version is None and sa.inspect(connection).get_table_names():
                raise InputError(
                    f"{self.name} holds other tables and is not a covaudit store. Give --store a "
                    "new file, or an empty database or schema; to load from this one, use `ingest`."
                )
        if version is not None and version not in revisions():
            raise InputError(
                f"The store at {self.name} was made by a newer covaudit (schema {version}; this "
                f"one knows up to {revisions()[-1]}). Upgrade covaudit. The store is unchanged."
            )
        if version is None and self.is_sqlite:
            self._use_write_ahead_log()
        if not is_current:
            with self._transaction(writes=True) as connection:
                migrate(connection)
                if version is not None:
                    self.after_migration(connection)
                    zone_rules.note(connection)
        self._current = True

    def _use_write_ahead_log(self) -> None:
        """Readers and the writer then never block each other. The mode stays with the file."""
        while True:
            try:
                with self._engine.connect() as connection:
                    connection.exec_driver_sql("PRAGMA page_size = 16384")
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                return
            except sa.exc.OperationalError as error:
                # SQLite does not wait for this lock when two processes create a store at once.
                if getattr(error.orig, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
                    raise UnreachableError(
                        f"A store could not be created at {self.name}: {error.orig}. "
                        "Check that the folder can be written to and that its disk has room."
                    ) from None


def read_url(text: str, refusal: str) -> sa.URL:
    """The text is never quoted, since it may hold a password."""
    with suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(text)
        # After an unescaped @, the rest of a password would be shown as the host's name.
        if url.password is None or text.split(":", 2)[2].count("@") == 1:
            return url
    raise InputError(f"{refusal}, with any @ in the password or after the host as %40.")


def _url(location: str) -> sa.URL:
    if "://" not in location:
        url = sa.URL.create("sqlite", database=str(user_path(location)))
    else:
        url = read_url(
            location, "The store's URL cannot be read. Write it as postgresql://user@host/database"
        )
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ".", ":memory:"):
        raise InputError(
            "The store must be a SQLite file or a PostgreSQL database. "
            "Other databases can be loaded from, with `ingest URL --table NAME`."
        )
    return url


def _prepare_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None  # transactions are begun explicitly
    connection.execute("PRAGMA cache_size = -16384")
    connection.execute("PRAGMA journal_size_limit = 67108864")
