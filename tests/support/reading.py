"""Reading a source to the end, for tests of the readers."""

from dataclasses import dataclass

import pandas as pd
import sqlalchemy as sa

from covaudit.ingest.parsed import Reading
from covaudit.ingest.sources import bytes_source
from covaudit.settings.load_options import LoadOptions


@dataclass
class Read:
    rows: int
    skipped: int
    forecasts: pd.DataFrame
    actuals: pd.DataFrame
    rejected: pd.DataFrame
    reading: Reading

    def forecast(self, *columns):
        return list(self.forecasts[list(columns)].itertuples(index=False, name=None))

    def values(self):
        """What would be stored, whichever line it came from."""
        return [
            table.drop(columns=["line", "other_line"], errors="ignore").astype(str).to_dict("list")
            for table in (self.forecasts, self.actuals)
        ]


def drain(source):
    chunks = list(source.chunks)
    tables = [
        pd.concat([getattr(chunk, name) for chunk in chunks], ignore_index=True)
        for name in ("forecasts", "actuals", "rejected")
    ]
    counts = sum(chunk.rows for chunk in chunks), sum(chunk.skipped for chunk in chunks)
    return Read(*counts, *tables, source.reading)


def read(content, name="log.csv", **options):
    data = content.encode() if isinstance(content, str) else content
    return drain(bytes_source(data, name, LoadOptions(**options)))


def seconds(stamp):
    return int(pd.Timestamp(stamp).timestamp())


class UserDatabase:
    """A database that is not ours: the place where a forecasting service keeps its log."""

    def __init__(self, url):
        self.url = url
        self.engine = sa.create_engine(self.url, poolclass=sa.NullPool)

    def run(self, *statements):
        with self.engine.begin() as connection:
            for statement in statements:
                connection.execution_options(no_parameters=True).exec_driver_sql(statement)

    def save(self, frame, table="log"):
        frame.to_sql(table, self.engine, index=False, if_exists="append")
