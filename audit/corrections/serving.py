"""The bounds that go out. Commands, routes and pages all take them from here."""

from collections.abc import Iterator, Mapping, Sequence
from math import nan
from operator import attrgetter

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Bools, Floats, Ints, Vector
from ..conformal.rule import BandRule
from ..conformal.sets import SetRule
from ..errors import InputError, Option, OptionError
from ..metrics.scoring import read_forecasts
from ..stats.nesting import nest_served
from ..store import corrections as records
from ..store.catalog import INTERVAL, SET, Catalog, Track
from ..store.corrections import APPROVED, Revision
from ..store.spans import FIRST_DAY, Spans
from ..times import DAY, day_and_hour
from .listing import get_correction, get_revision
from .track_log import TrackLog, TrackRows, is_given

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
    bounds = rows[["lower", "upper"]].to_numpy().T.copy()
    sets = rows["prediction_set"].to_numpy(object, copy=True) if "prediction_set" in rows else None
    for revision, log, at in _by_revision(catalog, rows, rules):
        _refuse_without_inputs(log, revision, source)
        if sets is not None and log.has_sets:
            set_rule = SetRule(**revision.rule)
            raw_sets = log.sets(*filter(None, [set_rule.key]))
            sets[at] = raw_sets.texts(set_rule.apply(raw_sets))
        else:
            rule = BandRule.from_json(revision.rule)
            bounds[:, at] = rule.apply(
                log.bands(*filter(None, [rule.margin_by])), log["target_time"]
            )
    tag_of = {track: revision.tag for track, revision in rules.items()}
    tags = catalog.per_track(rows["track"], lambda track: tag_of.get(track.id), object)
    for_counts = [track for track, revision in rules.items() if revision.rule.get("decimals") == 0]
    counts = rows["track"].isin(for_counts).to_numpy()
    bounds, named = nested(catalog, rows, bounds, pd.notna(tags), counts)
    served = {"served_lower": bounds[0], "served_upper": bounds[1]}
    served["correction"] = pd.array(tags, "str").take(named, allow_fill=True)
    return frames.assign(rows, served | ({} if sets is None else {"prediction_set": sets}))


def nested(
    catalog: Catalog, rows: pd.DataFrame, bounds: Floats, has_rule: Bools, counts: Bools
) -> tuple[Floats, Ints]:
    """`nest_served` on the rows of a log."""
    ends = attrgetter("lower_quantile", "upper_quantile")
    quantiles = catalog.per_track(
        rows["track"], lambda track: (nan, nan) if track.kind == SET else ends(track), float
    )
    logged = quantiles.reshape(-1, 2).T, rows[["lower", "upper"]].to_numpy().T
    forecast = _forecast_numbers(catalog, rows)
    return nest_served(forecast, *logged, bounds, has_rule=has_rule, counts=counts)


def _forecast_numbers(catalog: Catalog, rows: pd.DataFrame) -> Ints:
    """The same number for the levels of one forecast. A repeated row starts another forecast."""
    numbers: dict[tuple[int, str, str], int] = {}
    of_track = catalog.per_track(
        rows["track"], lambda t: numbers.setdefault(family(t), len(numbers))
    )
    keys = frames.only(rows, *_FORECAST)
    repeat = rows.groupby(["track", *keys]).cumcount()
    keys = keys.assign(family=of_track, repeat=repeat)
    return frames.values(keys.assign(number=keys.groupby(list(keys)).ngroup()), "number")


def _by_revision(
    catalog: Catalog, rows: pd.DataFrame, rules: Rules
) -> Iterator[tuple[Revision, TrackLog, Ints]]:
    """Each revision with its rows and their positions. A pool's first track speaks for all."""
    tags = list(dict.fromkeys(revision.tag for revision in rules.values()))
    number = dict(zip(tags, range(len(tags)), strict=True))
    of_row = catalog.per_track(
        rows["track"], lambda track: number[rules[track.id].tag] if track.id in rules else -1
    )
    order = of_row.argsort(kind="stable")
    day, hour = day_and_hour(catalog.track_calendars(rows["track"]).wall(rows["target_time"]))
    batch = TrackRows(frames.assign(rows, {"day": day, "hour": hour}).take(order))
    edges = of_row[order].searchsorted(range(len(tags) + 1))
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
        return ~is_given(log.rows.features[name])
    return ~is_given(log[name]) if name in ROW_INPUTS else log.key(name).codes < 0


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
