"""The bounds that go out. Commands, routes and pages all take them from here."""

from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Bools, Floats, Ints, Vector
from ..conformal.rule import BandRule
from ..conformal.sets import SetRule
from ..errors import InputError, Option, OptionError
from ..metrics.scoring import read_forecasts
from ..stats.nesting import nest, whole_numbers
from ..store import corrections as records
from ..store.catalog import INTERVAL, Catalog, Track
from ..store.corrections import APPROVED, Revision
from ..store.spans import FIRST_DAY, Spans
from ..times import DAY, day_and_hour
from .listing import get_correction, get_revision
from .track_log import TrackLog, TrackRows

# By track, the revision that it is served with. Any other track is served raw.
Rules = Mapping[int, Revision]
ROW_INPUTS = ("point", "scale")  # the other inputs that a rule can need are groups and features
_FORECAST = ("target_time", "issued_at", "case")


def rules_in_force(
    connection: sa.Connection,
    now: int,
    correction_id: int | None = None,
    revision: int | None = None,
) -> dict[int, Revision]:
    """With a correction named, as they would be if that one were approved."""
    approved = [c for c in records.read(connection, statuses=[APPROVED]) if c.in_force(now)]
    pairs = list(zip(approved, records.newest_revisions(connection, approved), strict=True))
    if correction_id is not None:
        named = get_correction(connection, correction_id)
        pairs.append((named, get_revision(connection, named, revision)))
    elif revision is not None:
        raise InputError("A revision belongs to a correction. Name that by its id.")
    pairs.sort(key=lambda pair: pair[0].pool is None)  # a track's own comes last, and so wins
    return {track: rule for correction, rule in pairs for track in correction.track_ids}


def family(track: Track) -> tuple[int, str, str]:
    """What the levels of one forecast have in common."""
    return track.series_id, track.model, track.horizon


def serve_pending(
    connection: sa.Connection, catalog: Catalog, tracks: Sequence[Track], rules: Rules
) -> pd.DataFrame:
    """`serve` on the tracks' logged bands whose target is past their series' newest actual."""

    def newest_actual(ids: Vector) -> Ints:
        return catalog.per_track(ids, lambda t: catalog.owner(t).last_actual or FIRST_DAY * DAY)

    families = set(map(family, tracks))
    levels = [t for t in catalog.audited_tracks() if t.kind == INTERVAL and family(t) in families]
    spans = Spans.of(catalog, levels)
    spans = Spans(
        spans.owner, spans.first.clip(min=newest_actual(spans.owner) // DAY - 1), spans.last
    )
    rows = read_forecasts(connection, catalog, spans.take(spans.first <= spans.last), details=True)
    rows = frames.keep(rows, rows["target_time"] > newest_actual(rows["track"]))
    served = serve(catalog, rows, rules, "the pending forecasts")
    return frames.keep(served, served["track"].isin([track.id for track in tracks]))


def serve(catalog: Catalog, rows: pd.DataFrame, rules: Rules, source: str) -> pd.DataFrame:
    """The forecasts with `served_lower`, `served_upper` and `correction`, or their sets corrected.

    A band that has no correction, but was moved for another level's, names that one.
    """
    rows = frames.with_columns(rows, "lower", "upper")
    raw = rows[["lower", "upper"]].to_numpy().T
    bounds, tags, counts = raw.copy(), np.full(len(rows), None), np.zeros(len(rows), bool)
    sets = rows["prediction_set"].to_numpy(object, copy=True) if "prediction_set" in rows else None
    for revision, log, at in _by_revision(catalog, rows, rules):
        _refuse_without_inputs(log, revision, source)
        tags[at] = revision.tag
        if sets is not None and log.has_sets:
            set_rule = SetRule(**revision.rule)
            raw_sets = log.sets(*filter(None, [set_rule.key]))
            sets[at] = raw_sets.texts(set_rule.apply(raw_sets))
        else:
            rule = BandRule.from_json(revision.rule)
            bounds[:, at] = rule.apply(
                log.bands(*filter(None, [rule.margin_by])), log["target_time"]
            )
            counts[at] = rule.decimals == 0
    bounds, named = nested(catalog, rows, bounds, pd.notna(tags), counts)
    served = {"served_lower": bounds[0], "served_upper": bounds[1]}
    served["correction"] = pd.array(np.append(tags, [None])[named], "str")
    return frames.assign(rows, served | ({} if sets is None else {"prediction_set": sets}))


def nested(
    catalog: Catalog, rows: pd.DataFrame, bounds: Floats, has_rule: Bools, counts: Bools
) -> tuple[Floats, Ints]:
    """`bounds` with each forecast's levels nested, and whole where one of them is of `counts`.

    Also gives each row the position of the row whose rule decided its bounds, or -1.
    A forecast none of whose levels has a rule stays as it is.
    """
    raw, track = rows[["lower", "upper"]].to_numpy().T, rows["track"]
    forecast, is_band = _forecast_numbers(catalog, rows), ~catalog.are_sets(track)
    decided_by = np.full(len(rows), -1)
    decided_by[forecast[has_rule & is_band]] = np.flatnonzero(has_rule & is_band)
    decided_by = np.where(is_band, decided_by[forecast], -1)
    at, bounds = np.flatnonzero(decided_by >= 0), bounds.copy()
    corrected, whole = (bounds != raw).any(axis=0), at[counts[decided_by[at]]]
    bounds[:, whole] = whole_numbers(bounds[:, whole])
    ends = catalog.per_track(track.iloc[at], attrgetter("lower_quantile", "upper_quantile"), float)
    bounds[:, at] = nest(forecast[at], ends.reshape(-1, 2).T, bounds[:, at], corrected[at])
    moved = np.where((bounds != raw).any(axis=0), decided_by, -1)
    return bounds, np.where(has_rule, np.arange(len(rows)), moved)


def _forecast_numbers(catalog: Catalog, rows: pd.DataFrame) -> Ints:
    """The same number for the levels of one forecast. A repeated row starts another forecast."""
    numbers: dict[tuple[int, str, str], int] = {}
    of_track = catalog.per_track(
        rows["track"], lambda t: numbers.setdefault(family(t), len(numbers))
    )
    keys = frames.only(rows, *_FORECAST)
    repeat = rows.groupby(["track", *keys]).cumcount()
    keys = keys.assign(family=of_track, repeat=repeat)
    return np.asarray(keys.groupby(list(keys)).ngroup())


def _by_revision(
    catalog: Catalog, rows: pd.DataFrame, rules: Rules
) -> Iterator[tuple[Revision, TrackLog, Ints]]:
    """Each revision with its rows and their positions. A pool's first track speaks for all."""
    tags = list(dict.fromkeys(revision.tag for revision in rules.values()))
    number = dict(zip(tags, range(len(tags)), strict=True))
    of_row = catalog.per_track(
        rows["track"], lambda track: number[rules[track.id].tag] if track.id in rules else -1
    )
    order = np.argsort(of_row, kind="stable")
    day, hour = day_and_hour(catalog.track_calendars(rows["track"]).wall(rows["target_time"]))
    batch = TrackRows(frames.assign(rows, {"day": day, "hour": hour}).take(order))
    edges = np.searchsorted(of_row[order], np.arange(len(tags) + 1))
    for part in map(slice, edges[:-1], edges[1:]):
        if part.stop > part.start:
            track = catalog.tracks[batch["track"][part.start]]
            log = TrackLog(catalog, [track], batch.at(part))
            yield rules[track.id], log, order[part]


def features_of(revision: Revision) -> set[str]:
    is_band = revision.rule["kind"] == BandRule.kind
    return {*BandRule.from_json(revision.rule).features} if is_band else set()


def lacks(log: TrackLog, name: str) -> Bools:
    """The rows without this input: their `point`, their `scale`, a feature or a group."""
    if name in log.rows.features:
        return ~np.isfinite(log.rows.features[name])
    return ~np.isfinite(log[name]) if name in ROW_INPUTS else log.key(name).codes < 0


def _refuse_without_inputs(log: TrackLog, revision: Revision, source: str) -> None:
    """Standing in for an input would serve other bounds than the replay showed."""
    correction = f"Correction {revision.correction_id}"
    if log.has_sets and pd.isna(log["probabilities"]).all():
        raise InputError(f"Sets are corrected from `probabilities`. Add them to {source}.")
    key = SetRule(**revision.rule).key if log.has_sets else revision.rule["margin_by"]
    absent = [("group", key)] if key and lacks(log, key).all() else []
    if not log.has_sets and log.bands().correctable.any():
        absent += [("feature", name) for name in features_of(revision) - log.rows.features.keys()]
    for option, name in sorted(absent):
        raise OptionError(
            f"{correction} goes by {name}, which {source} does not give.",
            "Add that column, and {}.",
            Option(option, value=name),
        )
    for name in revision.needs:
        if lacking := (lacks(log, name) & log.bands().correctable).sum():
            raise InputError(
                f"{correction} was learned with each forecast's {name}, and {lacking:,} of "
                f"{len(log.rows):,} in {source} have none. Nothing was corrected. Add `{name}`."
            )
