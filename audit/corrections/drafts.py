"""Replays for the lifecycle. They run on a snapshot, and their drafts are written afterwards."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import sqlalchemy as sa

from ..conformal.recipe import Recipe
from ..errors import InputError
from ..metrics.groups import series_group_keys
from ..metrics.selection import Selection
from ..settings.corrections import Corrections
from ..store import corrections as records
from ..store import events
from ..store.catalog import Catalog, Track
from ..store.corrections import PROPOSED, Correction, Revision
from ..store.retirements import retired_tracks
from .backtest import Trial
from .changes import has_moved, needed_inputs
from .listing import get_revision, live_tracks
from .log_reader import data_faults, read_logs, stretches_of
from .pool_requests import requested_pools, stored_pool
from .pools import PooledTrial
from .requests import ALL, alert_labels, replay_requests
from .summaries import Summaries

# A wider selection is taken for a sweep, in which nobody has looked at each track.
MOST_UNEARNED = 20
RETIRED_REFUSAL = "A retired track takes no correction. Reinstate it first."


@dataclass(frozen=True)
class Draft:
    """A replay's result, kept without its rows so that it can wait for the writer's lock."""

    track_ids: list[int]
    recipe: Recipe
    lead: int | None
    seq: int  # of the snapshot
    evidence: dict[str, Any]  # the row that `recalibrate` prints; once approved, only its words
    rule: dict[str, Any] | None
    needs: list[str] = field(default_factory=list)
    pool: str | None = None
    moved: bool = False  # it would serve other bounds than the waiting revision says

    @staticmethod
    def of(
        replay: Trial | PooledTrial,
        seq: int,
        pool: str | None = None,
        shown: Revision | None = None,
    ) -> "Draft":
        """`shown` is the waiting revision that it would follow."""
        trials, rule = replay.parts, replay.rule
        return Draft(
            [track.id for track in replay.members],
            replay.recipe,
            replay.representative.lead,
            seq,
            evidence={"suggestion": replay.suggestion, "reason": replay.suggestion},
            rule=rule.to_json() if rule else None,
            needs=needed_inputs(trials, rule),
            pool=pool,
            moved=bool(rule and shown and has_moved(trials, rule, shown.rule)),
        )

    def withdraws(self, proposal: Correction) -> bool:
        """What a person proposed against the verdict stays, marked as not recommended."""
        lost = proposal.evidence["recommended"] and not self.evidence["recommended"]
        return self.rule is None or bool(lost)


def drafts_with_figures(
    replays: Iterable[tuple[str | None, Trial | PooledTrial]], seq: int
) -> list[Draft]:
    """Of replays, each after the name of its pool, if it has one."""
    drafts, summaries = [], Summaries()
    for pool, replay in replays:
        drafts.append(Draft.of(replay, seq, pool))
        _summarise(replay, summaries)
    rows = summaries.rows()
    return [replace(draft, evidence=row) for draft, row in zip(drafts, rows, strict=True)]


def _summarise(replay: Trial | PooledTrial, summaries: Summaries) -> None:
    if isinstance(replay, PooledTrial):
        summaries.add_pool(replay)
    else:
        summaries.add(replay)


def _whole_tracks(connection: sa.Connection, catalog: Catalog, selection: Selection) -> list[Track]:
    """A group can choose tracks if each has had one value of it, as alerts then name it too."""
    tracks = selection.tracks(catalog)
    keys = sorted(set(selection.row_keys) - series_group_keys(catalog))
    labels = alert_labels(connection, catalog, tracks) if keys else {}
    for key in keys:
        if any(key not in labels[track.id] for track in tracks):
            raise InputError(
                "A correction covers a whole track, so --where can choose only by a group that "
                f"the last `check` found constant in each. To give each {key} its own margin, "
                f"use --by {key}."
            )
        tracks = [t for t in tracks if labels[t.id][key] in selection.where.values[key]]
    return tracks


def proposal_drafts(
    connection: sa.Connection,
    catalog: Catalog,
    settings: Corrections,
    selection: Selection,
    method: str | None,
    options: Mapping[str, Any],
    *,
    now: int,
) -> list[Draft]:
    """A person's proposal for each selected pool or track that has a rule; in a sweep, if it earns
    one. The members of a pool that is proposed get none of their own."""
    if method == ALL:
        raise InputError("A correction has one method. Compare them with `recalibrate`.")
    tracks, seq = _whole_tracks(connection, catalog, selection), events.head(connection)[0]
    retired = retired_tracks(catalog, now)
    if tracks and not (tracks := [track for track in tracks if track.id not in retired]):
        raise InputError(RETIRED_REFUSAL)
    requests = replay_requests(connection, catalog, settings, tracks, method, options)
    turns = requested_pools(connection, catalog, settings, tracks, method, options)
    drafts = [*chain.from_iterable(map(partial(drafts_with_figures, seq=seq), turns))]
    pooled = {track_id for draft in drafts for track_id in draft.track_ids}
    alone = (
        [] if options.get("pooled") else [r for r in requests.values() if r.track.id not in pooled]
    )
    logs = read_logs(
        connection, catalog, {r.track: r.stretches(catalog).for_verdict() for r in alone}
    )
    trials = ((None, trial) for log in logs for trial in requests[log.track.id].trials(log))
    drafts += drafts_with_figures(trials, seq)
    usable = [draft for draft in drafts if draft.rule]
    if len(drafts) > MOST_UNEARNED:
        return [draft for draft in usable if draft.evidence["recommended"]]
    if not usable:
        why = drafts[0].evidence["suggestion"] if drafts else "These tracks' settings differ."
        raise InputError(f"Nothing was proposed. {why}")
    return usable


def revision_drafts(
    connection: sa.Connection, catalog: Catalog, corrections: Sequence[Correction]
) -> dict[int, Draft]:
    """By correction id, new figures for those whose rows have changed since their last.

    A waiting proposal is judged again too.
    """
    due, seq = _changed(connection, catalog, corrections), events.head(connection)[0]
    drafts = {}
    for waiting in (False, True):  # a track may have one of each
        summaries, judged = Summaries(), []
        alike = [correction for correction in due if (correction.status == PROPOSED) == waiting]
        for correction, replay in _replays(connection, catalog, alike):
            shown = get_revision(connection, correction) if waiting else None
            try:
                drafts[correction.id] = Draft.of(replay, seq, correction.pool, shown)
            except InputError as error:  # such as new rows without their weight
                evidence = {"reason": str(error), "recommended": False}
                drafts[correction.id] = Draft([], replay.recipe, None, seq, evidence, rule=None)
            else:
                if waiting:
                    _summarise(replay, summaries)
                    judged.append(correction.id)
            del replay  # before the next pool is read
        for id_, row in zip(judged, summaries.rows(), strict=True):
            drafts[id_] = replace(drafts[id_], evidence=row)
    return drafts


def _replays(
    connection: sa.Connection, catalog: Catalog, corrections: Sequence[Correction]
) -> Iterator[tuple[Correction, Trial | PooledTrial]]:
    """Each on the rows that its rule needs, and a proposal on those that its verdict needs."""
    of_track, wanted = {}, {}
    for correction in corrections:
        if correction.track_id is None:
            yield correction, stored_pool(connection, catalog, correction)
            continue
        track, of_track[correction.track_id] = catalog.tracks[correction.track_id], correction
        parts = stretches_of(catalog, track, correction.recipe["window"])
        wanted[track] = parts.for_verdict() if correction.status == PROPOSED else parts.for_rule()
    for log in read_logs(connection, catalog, wanted):
        correction = of_track[log.track.id]
        yield correction, Trial.of_stored(log, correction)


def _changed(
    connection: sa.Connection, catalog: Catalog, corrections: Sequence[Correction]
) -> list[Correction]:
    """No rule is learned from data that looks faulty, but a recommendation can fall with it."""
    if not corrections:
        return []
    changed_at = records.last_changes(connection, min(c.checked_seq for c in corrections))
    faulty = data_faults(connection)
    return [
        c
        for c in corrections
        if any(changed_at.get(track.id, 0) > c.checked_seq for track in live_tracks(catalog, c))
        and (c.track_id not in faulty or (c.status == PROPOSED and c.evidence["recommended"]))
    ]
