"""Tables of states or alerts, read one incident at a time."""

from collections.abc import Iterator

import pandas as pd

from .numbers import counted
from .states import some_of


def by_incident(rows: pd.DataFrame, alert_id: str) -> Iterator[pd.DataFrame]:
    """The rows of each incident, its leader first, in the order in which incidents first appear.

    `alert_id` names the column of ids. A row without an incident stands alone.
    """
    rows = rows.reset_index(drop=True)
    follows = (rows[alert_id] != rows["incident"]).fillna(True)
    for _, members in rows.groupby(
        rows["incident"].fillna(-1 - rows.index.to_series()), sort=False
    ):
        yield members.loc[follows[members.index].sort_values(kind="stable").index]


def followers_words(followers: pd.DataFrame) -> str:
    """Such as "With it: 12 tracks (north, south) and 1 pool"."""
    series = followers["series"].dropna()
    parts = [f"{counted(len(series), 'track')} ({some_of([*series.unique()])})"] * (len(series) > 0)
    if pools := len(followers) - len(series):
        parts.append(counted(pools, "pool"))
    return f"With it: {' and '.join(parts)}."
