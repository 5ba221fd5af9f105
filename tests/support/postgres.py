"""A throwaway PostgreSQL server on loopback."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import sqlalchemy as sa
from machine import free_port


def binaries():
    """The folder that holds initdb and pg_ctl, or None."""
    on_path = shutil.which("initdb")
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [on_path]
    return Path(found[-1]).resolve().parent if found[-1] else None


class Postgres:
    def __init__(self, inside=None):
        self.folder = Path(tempfile.mkdtemp(prefix="covaudit-postgres-", dir=inside))
        self.port = free_port()
        self._names = itertools.count()
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run(
            "initdb", "-U", "covaudit", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"
        )
        self.start()

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} -F"
        self._run("pg_ctl", "start", "-w", "-l", str(self.folder / "log"), "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, database):
        return f"postgresql+psycopg://covaudit@127.0.0.1:{self.port}/{database}"

    def new_database(self, like=None, *, encoding="UTF8"):
        name = f"test_{next(self._names)}"
        engine = sa.create_engine(self.url("postgres"), isolation_level="AUTOCOMMIT")
        with engine.connect() as connection:
            template = sa.make_url(like).database if like else "template0"
            made = f"TEMPLATE {template} ENCODING '{encoding}'"
            connection.exec_driver_sql(f"CREATE DATABASE {name} {made}")
        engine.dispose()
        return self.url(name)

    def drop_databases(self):
        """While their files are still in memory. From a disk, deleting hundreds takes minutes."""
        engine = sa.create_engine(self.url("postgres"), isolation_level="AUTOCOMMIT")
        with engine.connect() as connection:
            query = sa.text("SELECT datname FROM pg_database WHERE starts_with(datname, 'test_')")
            for name in connection.scalars(query).all():
                connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
        engine.dispose()

    def _run(self, program, *arguments):
        command = [binaries() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, capture_output=True)
