"""The schema's version, and bringing a store up to the newest."""

from functools import cache
from importlib import resources

import sqlalchemy as sa

VERSION_TABLE = "covaudit_version"
_MIGRATIONS = "covaudit.migrations"


def version_of(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()


@cache
def revisions() -> list[str]:
    """Read from the scripts' names, since importing Alembic would slow every command."""
    scripts = resources.files(f"{_MIGRATIONS}.versions").iterdir()
    return sorted(script.name[:4] for script in scripts if script.name[:4].isdigit())


def migrate(connection: sa.Connection, until: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", f"{_MIGRATIONS}:.")
    command.upgrade(config, until)
