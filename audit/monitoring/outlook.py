"""The outlook's step of `check`: keep its models fitted, and announce each day at risk once."""

import pandas as pd

from ..alerts.listing import silence_of
from ..alerts.silencing import muting
from ..errors import CovauditError
from ..outlook.days import outlook, watched
from ..outlook.models import Models
from ..store import outbox
from ..store.catalog import Catalog, Track
from ..store.engine import Store
from ..store.outbox import Notice
from ..store.outlook import Announced, announced
from ..text.names import subject_name
from ..text.outlook import days_words, expectation_words, worst_first


def keep_outlook(store: Store, now: int, *, announce: bool) -> list[CovauditError]:
    """Returns the error of a source that could not give its rows, which stops nothing else."""
    try:
        with store.read() as connection:
            catalog = Catalog.read(connection)
            spans, models = watched(catalog), Models(connection, catalog)
            days = outlook(connection, catalog, spans, models, now, only_at_risk=True)
    except CovauditError as error:
        return [error]
    with store.write() as connection:
        models.save(connection)
        if announce:
            told = {entry.track_id: entry.days for entry in announced.read(connection)}
            silences, notices = muting(connection, now), []
            for _, flagged in worst_first(days).groupby("track_id", sort=False):
                track = catalog.tracks[flagged["track_id"].iloc[0]]
                new = flagged[~flagged["day"].isin(told.get(track.id, []))]
                if len(new) and not silence_of([catalog.labels(track)], silences):
                    notices.append(_notice(catalog, track, new))
                    announced.save(connection, [Announced(track.id, flagged["day"].tolist())])
            outbox.post(connection, notices, now=now)  # together, so that they make one message
    return []


def _notice(catalog: Catalog, track: Track, days: pd.DataFrame) -> Notice:
    """About the worst of the days, which comes first."""
    labels, worst = catalog.labels(track), days[:1].to_dict("records")[0]
    name, dates = subject_name(labels), sorted(days["day"])
    why = expectation_words(worst["expected_coverage"], track.level, worst["reason"])
    told = ("day", "expected_coverage", "reason")
    data = {key: None if pd.isna(worst[key]) else worst[key] for key in told}
    data = {"name": name, **catalog.track_keys(track), **data, "days": dates}
    return Notice(
        "outlook.at_risk", f"{name} is at risk on {days_words(dates)}. {why}", data, [labels]
    )
