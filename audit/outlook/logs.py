"""Each track's rows as arrays, with their features and with when each outcome was known."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Array, Bools, Floats, Ints
from ..metrics import features, scoring
from ..metrics.definitions import SUMS
from ..stats import outcomes
from ..store import exclusions
from ..store.catalog import Catalog, Track
from ..store.rows import ACTUAL_KEY, FORECAST_KEY
from ..store.spans import Spans
from ..times import DAY, NO_TIME

FOREVER = 2**62
_LOG_COLUMNS = ("day", "target_time", "issued", "known", "revised", "missed")


@dataclass(frozen=True)
class TrackLog:
    """Rows that count or will, in order of time: one for each version of a forecast's actual."""

    track: Track
    day: Ints
    target_time: Ints
    issued: Ints
    known: Ints  # FOREVER while it is pending
    revised: Ints  # when the next version became known, or FOREVER
    missed: Bools
    built_in: dict[str, Floats]
    logged: dict[str, Floats]

    @property
    def alpha(self) -> float:
        return 1 - self.track.level

    def features(self, rows: Array | slice) -> dict[str, Floats]:
        return {name: values[rows] for name, values in (self.built_in | self.logged).items()}

    def known_since(self, day: int, instant: int) -> Ints:
        """The rows from a day on whose outcomes stood at an instant."""
        first, end = self.day.searchsorted([day, instant // DAY + 2]).tolist()
        stood = (self.known[first:end] <= instant) & (instant < self.revised[first:end])
        return np.asarray(first + np.flatnonzero(stood))


def cycles_among(logged: "pd.DataFrame | dict[str, Floats]") -> dict[str, int]:
    """A logged feature takes the place of a built-in one of its name."""
    return {name: len(values) for name, values in features.CYCLES.items() if name not in logged}


def as_arrays(table: pd.DataFrame) -> dict[str, Floats]:
    return {str(name): column.to_numpy() for name, column in table.items()}


def given(columns: dict[str, Floats], rows: Array | slice) -> dict[str, Floats]:
    """Some rows of the features that any of those rows has."""
    parts = {name: values[rows] for name, values in columns.items()}
    return {name: values for name, values in parts.items() if not np.isnan(values).all()}


def runs_of(rows: Ints, keys: Ints) -> list[Ints]:
    """The rows, cut wherever their key changes."""
    cuts = (1 + (keys[1:] != keys[:-1]).nonzero()[0]).tolist()
    return [rows[a:b] for a, b in pairwise([0, *cuts, len(rows)]) if a < b]


def read_logs(connection: sa.Connection, catalog: Catalog, spans: Spans) -> Iterator[TrackLog]:
    for batch in features.with_lead_in(catalog, spans).in_whole_tracks(catalog):
        rows, built_in, logged = _read(connection, catalog, batch)
        track, day, row = rows["track"], rows["day"], rows["row"]
        kept = (rows["counts"] & spans.holds(track, day)).nonzero()[0]
        for of_track in runs_of(kept, track[kept]):
            yield TrackLog(
                catalog.tracks[int(track[of_track[0]])],
                **{name: rows[name][of_track] for name in _LOG_COLUMNS},
                built_in=given(built_in, row[of_track]),
                logged=given(logged, row[of_track]),
            )


def _read(connection: sa.Connection, catalog: Catalog, spans: Spans) -> list[dict[str, Array]]:
    """The columns of each version, and the built-in and logged features of each forecast `row`."""
    forecasts = scoring.read_forecasts(connection, catalog, spans, also=["features"])
    versions = scoring.actual_versions(connection, catalog, spans.by_series(catalog))
    in_force = exclusions.standing(connection)
    newest = scoring.score(catalog, forecasts, versions, in_force).drop(columns=[*SUMS])
    rows = _with_earlier_versions(catalog, newest, versions)
    row, outcome = rows["row"].to_numpy(), rows["outcome"].to_numpy()
    columns = {name: newest[name].to_numpy()[row] for name in ("track", "day", "target_time")} | {
        "row": row,
        "counts": (outcome < outcomes.LATE) & ((outcome & outcomes.SHAPE) != outcomes.ZERO_WIDTH),
        "issued": _issue_times(catalog, newest)[row],
        "known": rows["known"].where(outcomes.is_scored(outcome), FOREVER).to_numpy(),
        "revised": rows["revised"].to_numpy(),
        "missed": outcomes.is_miss(outcome),
    }
    return [columns, *map(as_arrays, (features.built_in(catalog, newest), features.logged(newest)))]


def _with_earlier_versions(
    catalog: Catalog, newest: pd.DataFrame, versions: pd.DataFrame
) -> pd.DataFrame:
    """The `outcome` of each `row` under each version, from `known` until `revised`."""
    rows = newest.assign(row=newest.index, revised=FOREVER)
    parts = [rows]
    while (is_earlier := np.roll(frames.repeats_previous(versions, ACTUAL_KEY), -1)).any():
        versions, later = frames.keep(versions, is_earlier), rows
        bands = ("lower", "upper", "served_lower", "served_upper", "prediction_set")
        forecasts = frames.only(later, *FORECAST_KEY, *bands, "row").assign(revised=later["known"])
        rows = scoring.score(catalog, forecasts, versions)
        rows["outcome"] |= later["outcome"] & outcomes.EXCLUDED
        parts.append(rows := frames.keep(rows, rows["known"] != NO_TIME))
    columns = ("row", "outcome", "known", "revised")
    return frames.sort_by(frames.concat(frames.only(part, *columns) for part in parts), ["row"])


def _issue_times(catalog: Catalog, rows: pd.DataFrame) -> Ints:
    """Where none is logged, a day before the target, and as many periods more as its horizon."""

    def lead(track: Track) -> int:
        periods = int(track.horizon[:5]) if track.horizon.isdecimal() else 0
        return DAY + periods * catalog.period_of(track).seconds

    issued, target = frames.values(rows, "issued_at"), rows["target_time"].to_numpy()
    return np.where(issued == NO_TIME, target - catalog.per_track(rows["track"], lead), issued)
