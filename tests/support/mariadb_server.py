"""A throwaway MariaDB server on loopback."""

import itertools
import subprocess

import sqlalchemy as sa
from servers import Server, program


class MariaDB(Server):
    """Its own zone is +05:00, so that a stamp which depends on it shows."""

    def command(self):
        self._names = itertools.count()
        options = ["--no-defaults", f"--datadir={self.folder}/data", "--innodb-log-file-size=16M"]
        subprocess.run(
            [program("mariadb-install-db"), *options, "--auth-root-authentication-method=normal"],
            user=self.user,
            check=True,
            capture_output=True,
        )
        address = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/s"]
        return [program("mariadbd"), *options, *address, "--default-time-zone=+05:00"]

    def new_database(self):
        server, name = f"mysql+pymysql://root@127.0.0.1:{self.port}", f"test_{next(self._names)}"
        with sa.create_engine(server, poolclass=sa.NullPool).connect() as connection:
            connection.exec_driver_sql(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
        return f"{server}/{name}"
