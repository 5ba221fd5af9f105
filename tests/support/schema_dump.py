"""Writes `sqlite.sql`, from which a new SQLite store is made without the wait for Alembic."""

import sqlalchemy as sa

from covaudit.store.migrating import VERSION_TABLE, run_scripts


def dump() -> str:
    engine = sa.create_engine("sqlite://")
    with engine.connect() as connection:
        run_scripts(connection)
        made = "SELECT sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY rowid"
        statements = list(connection.exec_driver_sql(made).scalars())
        version = connection.exec_driver_sql(f"SELECT * FROM {VERSION_TABLE}").scalar()
    engine.dispose()
    statements.append(f"INSERT INTO {VERSION_TABLE} VALUES ('{version}')")
    tidy = (
        "\n".join(line.rstrip() for line in one.splitlines() if line.strip()) for one in statements
    )
    return "-- Written by `make schema` from the migrations. Do not edit.\n" + ";\n\n".join(tidy)


if __name__ == "__main__":
    print(dump())
