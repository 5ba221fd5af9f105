"""Each track's rows as arrays, with their features and with when each outcome was known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Array, Bools, Floats, Ints
from ..metrics import features, scoring
from ..metrics.definitions import SUMS
from ..metrics.versions import is_superseded
from ..stats import outcomes
from ..store import exclusions
from ..store.catalog import Catalog, Track
from ..store.rows import FORECAST_KEY
from ..store.spans import Spans
from ..times import DAY, NO_TIME

FOREVER = 2**62
_LOG_COLUMNS = ("day", "target_time", "issued", "known", "revised", "missed")


@dataclass(frozen=True)
class OutcomeLog:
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
        first, end = self.day.searchsorted((day, instant // DAY + 2)).tolist()
        stood = (self.known[first:end] <= instant) & (instant < self.revised[first:end])
        rows: Ints = first + stood.nonzero()[0]
        return rows


def cycles_among(logged: "pd.DataFrame | dict[str, Floats]") -> dict[str, int]:
    """A logged feature takes the place of a built-in one of its name."""
    return {name: len(values) for name, values in features.CYCLES.items() if name not in logged}


def as_arrays(table: pd.DataFrame) -> dict[str, Floats]:
    return {str(name): column.to_numpy() for name, column in table.items()}


def given(columns: dict[str, Floats], rows: Array | slice) -> dict[str, Floats]:
    """Some rows of the features that any of those rows has."""
    parts = {name: values[rows] for name, values in columns.items()}
    return {name: values for name, values in parts.items() if not pd.isna(values).all()}


def runs_of(rows: Ints, keys: Ints) -> list[Ints]:
    """The rows, cut wherever their key changes."""
    cuts = (1 + (keys[1:] != keys[:-1]).nonzero()[0]).tolist()
    return [rows[a:b] for a, b in pairwise([0, *cuts, len(rows)]) if a < b]


def read_logs(connection: sa.Connection, catalog: Catalog, spans: Spans) -> Iterator[OutcomeLog]:
    for tracks in spans.in_whole_tracks(catalog):
        # A long track is scored in batches, of which only the log's own columns are held.
        batches = (_read(connection, catalog, batch) for batch in tracks.in_batches(catalog))
        rows, built_in, logged = map(_joined, zip(*batches, strict=True))
        logged = dict(sorted(logged.items()))  # as if from one batch
        order = rows["track"].argsort(kind="stable")
        for of_track in runs_of(order, rows["track"][order]):
            yield OutcomeLog(
                catalog.tracks[int(rows["track"][of_track[0]])],
                **{name: rows[name][_as_slice(of_track)] for name in _LOG_COLUMNS},
                built_in=given(built_in, _as_slice(of_track)),
                logged=given(logged, _as_slice(of_track)),
            )


def _joined(batches: Sequence[pd.DataFrame]) -> dict[str, Array]:
    return as_arrays(pd.concat(batches))


def _as_slice(rows: Ints) -> Ints | slice:
    """Rising positions that leave no gap, so that their rows are not copied."""
    return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows


def _read(connection: sa.Connection, catalog: Catalog, spans: Spans) -> list[pd.DataFrame]:
    """For each version that counts or will: its columns, its built-in and its logged features."""
    wider = features.with_lead_in(catalog, spans)
    forecasts = scoring.read_forecasts(connection, catalog, wider, also=["features"])
    versions = scoring.actual_versions(connection, catalog, scoring.actual_days(catalog, wider))
    in_force = exclusions.standing(connection)
    newest = scoring.score(catalog, forecasts, versions, in_force).drop(columns=[*SUMS])
    rows = _with_earlier_versions(catalog, newest, versions)
    outcome, is_wanted = rows["outcome"], spans.holds(newest["track"], newest["day"])
    counts = (outcome < outcomes.LATE) & ((outcome & outcomes.SHAPE) != outcomes.ZERO_WIDTH)
    rows = frames.keep(rows, counts & is_wanted[rows["row"]])
    row, outcome = rows["row"].to_numpy(), rows["outcome"]
    columns = {name: newest[name].to_numpy()[row] for name in ("track", "day", "target_time")} | {
        "issued": _issue_times(catalog, newest)[row],
        "known": rows["known"].where(outcomes.is_scored(outcome), FOREVER).to_numpy(),
        "revised": rows["revised"].to_numpy(),
        "missed": outcomes.is_miss(outcome),
    }
    kinds = features.built_in(catalog, newest), features.logged(newest)
    return [pd.DataFrame(columns, copy=False), *(kind.take(row) for kind in kinds)]


def _with_earlier_versions(
    catalog: Catalog, newest: pd.DataFrame, versions: pd.DataFrame
) -> pd.DataFrame:
    """The `outcome` of each `row` under each version, from `known` until `revised`."""
    rows = newest.assign(row=newest.index, revised=FOREVER)
    parts = [rows]
    while (is_earlier := is_superseded(versions)).any():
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

    issued = frames.select(rows, "issued_at")["issued_at"]
    assumed = rows["target_time"] - catalog.per_track(rows["track"], lead)
    return issued.mask(issued == NO_TIME, assumed).to_numpy()
