"""PgBouncer on loopback, in transaction mode before a PostgreSQL server."""

import sqlalchemy as sa
from servers import Server, program


class PgBouncer(Server):
    def __init__(self, postgres):
        self._postgres = postgres

    def command(self):
        (self.folder / "users").write_text('"covaudit" ""\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\npool_mode = transaction\n"
            "server_round_robin = 1\n"  # so that a client seldom gets the same session twice
        )
        return [program("pgbouncer"), "pgbouncer.ini"]

    def new_database(self):
        return sa.make_url(self._postgres.new_database()).set(port=self.port).render_as_string()
