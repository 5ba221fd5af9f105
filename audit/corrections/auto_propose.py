"""What each `check` does for corrections: expire, revise, and propose for tracks in trouble.

Replays run on a snapshot, outside the writer's lock. Each write looks again at what it changes, so
two checks at once, or one that is killed and rerun, do the work once.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, chain, compress

import sqlalchemy as sa

from ..actors import Actor
from ..conformal.recipe import Recipe
from ..conformal.stretches import Stretches
from ..errors import InputError
from ..monitoring.monitors import track_labels
from ..settings.corrections import Corrections
from ..store import corrections as records
from ..store import events
from ..store.catalog import Catalog, Track
from ..store.corrections import (
    APPROVED,
    DECLINED,
    EXPIRED,
    PROPOSED,
    REVOKED,
    STANDING,
    Attempt,
    Correction,
)
from ..store.engine import Store
from ..store.monitors import State, states
from ..store.retirements import retired_tracks
from ..times import DAY, WEEK
from .candidates import best_candidate, if_wider
from .drafts import Draft, drafts_with_figures, revision_drafts
from .lifecycle import Lifecycle
from .listing import live_tracks
from .log_reader import read_logs, spans_of, stretches_of
from .pool_requests import requested_pools
from .pools import PooledTrial, pools_of

POLICY = Actor("policy")
RETRY_AFTER = 0.9 * DAY  # a day, but loads and timers are not punctual


def upkeep(store: Store, settings: Corrections, *, now: int) -> None:
    with store.read() as connection:
        troubled = _troubled(connection, settings)
        standing = records.read(connection, statuses=STANDING)
        if not standing and not troubled:
            return
        catalog, seq = Catalog.read(connection), events.head(connection)[0]
        retired = retired_tracks(catalog, now)
        lasting = [
            correction
            for correction in standing
            if correction.status_at(now) != EXPIRED
            and any(track.id not in retired for track in live_tracks(catalog, correction))
        ]
        ended = {*map(_expiry_state, standing)} - {*map(_expiry_state, lasting)}
        revisions = revision_drafts(connection, catalog, lasting)
        kept = [correction for correction in lasting if not _withdrawn(correction, revisions)]
        taken = {id_ for c in kept if not _is_partial(c) for id_ in c.track_ids}
        confined = {
            (id_, bool(c.pool)): Recipe(**c.recipe)
            for c in filter(_is_partial, kept)
            for id_ in c.track_ids
        }
        free = [t for t in catalog.audited_tracks() if t.id not in taken and t.id not in retired]
        track_triggers, pool_triggers = _triggers(
            connection, catalog, free, troubled, settings, now
        )
        due = _due(
            connection, catalog, track_triggers | pool_triggers, now, settings.rows_per_check
        )
        triggered = pools_of(catalog, map(catalog.tracks.__getitem__, pool_triggers)).values()
        # A pool is replayed if any of its members is due.
        due_pools = [members for members in triggered if any(track in due for track in members)]
        drafts = []
        for members in due_pools:
            pools = _earned_pools(connection, catalog, members, settings, confined)
            drafts += drafts_with_figures(pools, seq)
        pooled = {track_id for draft in drafts for track_id in draft.track_ids}
        alone = {
            t: parts for t, parts in due.items() if t.id in track_triggers and t.id not in pooled
        }
        logs = read_logs(connection, catalog, alone)
        trials = (
            best_candidate(
                connection,
                log,
                track_triggers[log.track.id],
                settings,
                confined.get((log.track.id, False)),
            )
            for log in logs
        )
        drafts += drafts_with_figures(((None, t) for t in trials if t), seq)
        proposals = [draft for draft in drafts if draft.rule]
    if not (ended or revisions or due):
        return
    with store.write() as connection:
        lifecycle = Lifecycle(connection, Catalog.read(connection), settings, POLICY, now)
        for correction in records.read(connection, statuses=STANDING):
            if _expiry_state(correction) in ended:
                lifecycle.close(correction, EXPIRED)
        for correction_id, draft in revisions.items():
            lifecycle.revise(lifecycle.get(correction_id), draft)
        for draft in proposals:
            triggers = pool_triggers if draft.pool else track_triggers
            _propose(lifecycle, draft, triggers[draft.track_ids[0]])
        proposed = {track_id for draft in proposals for track_id in draft.track_ids}
        tried = {*due, *(track for track in chain(*due_pools) if track.id not in track_triggers)}
        attempts = [Attempt(t.id, seq, now, catalog.owner(t).last_actual or 0) for t in tried]
        records.attempts.save(connection, [a for a in attempts if a.track_id not in proposed])


def _propose(lifecycle: Lifecycle, draft: Draft, state: State) -> None:
    standing = lifecycle.standing(draft.track_ids, pooled=bool(draft.pool))
    if all(map(_is_partial, standing)):
        proposal = lifecycle.propose(draft, origin=state.state, alert_id=state.alert_id)
        # The policy does not overrule the slices that a person chose, nor leave a track bare.
        may_replace = all(
            c.approved_by == POLICY.name and {*c.track_ids} <= {*draft.track_ids} for c in standing
        )
        if may_replace and all(rules.auto_approve for rules in lifecycle.rules(draft.track_ids)):
            lifecycle.approve(proposal)


def _is_partial(correction: Correction) -> bool:
    """Whether it is in force for some slices only, so that a wider one may be proposed."""
    return correction.status == APPROVED and bool(correction.recipe.get("only"))


def _withdrawn(correction: Correction, revisions: Mapping[int, Draft]) -> bool:
    draft = revisions.get(correction.id)
    return bool(draft and correction.status == PROPOSED and draft.withdraws(correction))


def _expiry_state(correction: Correction) -> tuple[int, str, int | None]:
    """What must be as it was in the snapshot for an expiry to hold."""
    return correction.id, correction.status, correction.expires_at


def _troubled(connection: sa.Connection, settings: Corrections) -> list[State]:
    """The states of tracks and pooled monitors that may call for a proposal, worst first."""
    wanted = {state for rules in (settings, *settings.overrides) for state in rules.propose_on}
    troubled = states.read(connection, states.c.state.in_(wanted))
    return sorted(troubled, key=lambda state: (state.state != "alert", -(state.surprise or 0)))


def _triggers(
    connection: sa.Connection,
    catalog: Catalog,
    free: Sequence[Track],
    troubled: Sequence[State],
    settings: Corrections,
    now: int,
) -> tuple[dict[int, State], dict[int, State]]:
    """By track, the state that triggers a proposal for it alone, and for its pool."""
    if not troubled:
        return {}, {}
    refusals = records.read(connection, statuses=[DECLINED, REVOKED])
    refused = {(id_, bool(c.pool)): c for c in refusals for id_ in c.track_ids}

    def is_wanted(track: Track, state: State) -> bool:
        labels = track_labels(catalog, track, state.groups)
        return state.state in settings.rules(labels).propose_on

    track_triggers: dict[int, State] = {}
    pool_triggers: dict[int, State] = {}
    by_id = {track.id: track for track in free}
    for state in troubled:
        if not (track := by_id.get(state.track_id or 0)) or not is_wanted(track, state):
            continue
        if not _still_refused(refused.get((track.id, False)), [state], now):
            track_triggers[track.id] = state
    monitors = [state for state in troubled if state.pool]
    for members in pools_of(catalog, free).values():
        first = members[0]
        causes = [
            state
            for state in monitors
            if state.level == first.level
            and state.model in (None, first.model)
            and state.horizon in (None, first.horizon)
        ] + [track_triggers[track.id] for track in members if track.id in track_triggers]
        earlier = {c.id: c for track in members if (c := refused.get((track.id, True)))}
        if causes and not any(_still_refused(c, causes, now) for c in earlier.values()):
            pool_triggers |= {
                track.id: causes[0] for track in members if is_wanted(track, causes[0])
            }
    return track_triggers, pool_triggers


def _still_refused(refused: Correction | None, causes: Sequence[State], now: int) -> bool:
    """A person's refusal holds until another alert, or without alerts for a week."""
    if refused is None:
        return False
    alert_ids = {state.alert_id for state in causes} - {None}
    if refused.alert_id is None or not alert_ids:
        return now < (refused.closed_at or 0) + WEEK
    return refused.alert_id in alert_ids


def _due(
    connection: sa.Connection,
    catalog: Catalog,
    triggered: Mapping[int, State],
    now: int,
    most_rows: int,
) -> dict[Track, Stretches]:
    """The tracks to replay now, up to `most_rows`, with the stretches that a verdict needs."""
    if not triggered:
        return {}
    attempts = {a.track_id: a for a in records.attempts.read(connection) if a.track_id in triggered}
    first_seq = min((attempt.seq for attempt in attempts.values()), default=None)
    changed_at = {} if first_seq is None else records.last_changes(connection, first_seq)
    due = {}
    # Those never tried come first, so that a backlog cannot starve them.
    for track_id in sorted(triggered, key=attempts.__contains__):
        track = catalog.tracks[track_id]
        if attempt := attempts.get(track_id):  # it earned nothing, and waits for a day's new data
            last_actual = catalog.owner(track).last_actual or 0
            passed = max(last_actual - attempt.last_actual, now - attempt.at)
            if changed_at.get(track_id, 0) <= attempt.seq or passed < RETRY_AFTER:
                continue
        due[track] = stretches_of(catalog, track).for_verdict()
    if not due:
        return {}
    spans = spans_of(catalog, due)
    sizes = dict(zip(spans.owner.tolist(), spans.sizes(catalog).tolist(), strict=True))
    rows_before = accumulate((sizes[track.id] for track in due), initial=0)
    return dict(compress(due.items(), (rows < most_rows for rows in rows_before)))


def _earned_pools(
    connection: sa.Connection,
    catalog: Catalog,
    members: Sequence[Track],
    settings: Corrections,
    confined: Mapping[tuple[int, bool], Recipe],
) -> Iterator[tuple[str, PooledTrial]]:
    with suppress(InputError):  # one that cannot be replayed must not stop the rest
        turns = requested_pools(connection, catalog, settings, members, None, {})
        for name, trial in chain.from_iterable(turns):
            in_force = (confined.get((track.id, True)) for track in trial.members)
            wider = if_wider(trial, next(filter(None, in_force), None))
            if wider and wider.verdict.recommended:
                yield name, wider
