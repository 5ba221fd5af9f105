"""Running a long job in one process at a time, without holding up the store's writers."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from ..errors import UnreachableError
from .engine import Store

_WAIT_SECONDS = 3600


@contextmanager
def job_lock(store: Store, job: str) -> Iterator[None]:
    """Wait until no other process is doing the job. A killed process frees its lock at once."""
    if store.path is None:
        with store.read() as connection:
            # The lock lasts as long as this otherwise idle transaction.
            connection.execute(sa.text("SET LOCAL idle_in_transaction_session_timeout = 0"))
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(job.encode()))))
            yield
        return
    from filelock import FileLock

    lock = FileLock(f"{store.path.resolve()}-{job}", timeout=_WAIT_SECONDS)
    try:
        acquired = lock.acquire()
    except OSError as error:
        raise UnreachableError(
            f"{lock.lock_file} could not be locked: {error}. Check that its folder can be written "
            "to and that no other `covaudit check` is stuck."
        ) from None
    with acquired:
        yield
