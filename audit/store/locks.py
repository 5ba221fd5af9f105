"""Taking turns at a long job without holding up the store's writers."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager

import sqlalchemy as sa

from ..errors import UnreachableError
from .engine import Store

_WAIT_SECONDS = 3600


@contextmanager
def turn(store: Store, job: str) -> Iterator[None]:
    """Wait until no other process is doing the job. A killed process gives up its turn at once."""
    if store.path is None:
        with store.read() as connection:
            # The turn lasts as long as this otherwise idle transaction.
            connection.execute(sa.text("SET LOCAL idle_in_transaction_session_timeout = 0"))
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(job.encode()))))
            yield
        return
    # An empty database beside the store gives a file lock on every operating system.
    path = f"{store.path.resolve()}-{job}"
    try:
        lock = sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        raise UnreachableError(
            f"{path} could not be locked: {error}. Check that its folder can be written to and "
            "that no other `covaudit check` is stuck."
        ) from None
    with closing(lock):
        yield
