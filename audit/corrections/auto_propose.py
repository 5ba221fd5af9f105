"""What each `check` does for corrections: expire, revise, and propose for tracks in trouble.

Replays run on a snapshot, outside the writer's lock. Each write looks again at what it changes, so
two checks at once, or one that is killed and rerun, do the work once.
"""

from dataclasses import replace
from itertools import accumulate, compress

import sqlalchemy as sa

from ..actors import Actor
from ..conformal.methods import PLAIN_ACI
from ..conformal.sets import BY_CLASS
from ..conformal.stretches import Stretches
from ..errors import InputError
from ..monitoring.monitors import track_labels
from ..settings.corrections import Corrections
from ..store import corrections as records
from ..store import events
from ..store.alerts import alerts
from ..store.catalog import Catalog, Track
from ..store.corrections import DECLINED, EXPIRED, PROPOSED, REVOKED, STANDING, Attempt, Correction
from ..store.engine import Store
from ..store.monitors import State, states
from ..times import DAY, WEEK
from .backtest import Trial
from .drafts import drafts_with_figures, revision_drafts
from .lifecycle import Lifecycle
from .listing import live_tracks
from .log_reader import read_logs, spans_of, stretches_of
from .requests import default_lead, default_recipe
from .track_log import TrackLog

POLICY = Actor("policy")
RETRY_AFTER = 0.9 * DAY  # a day, but loads and timers are not punctual


def upkeep(store: Store, settings: Corrections, *, now: int) -> None:
    with store.read() as connection:
        troubled = _troubled(connection, settings)
        standing = records.read(connection, statuses=STANDING)
        if not standing and not troubled:
            return
        catalog = Catalog.read(connection)
        lasting = [
            correction
            for correction in standing
            if correction.status_at(now) != EXPIRED and live_tracks(catalog, correction)
        ]
        ended = {*map(_term, standing)} - {*map(_term, lasting)}
        revisions = revision_drafts(connection, catalog, lasting)
        for correction in lasting:
            draft = revisions.get(correction.id)
            if not (correction.status == PROPOSED and draft and draft.withdraws(correction)):
                for track_id in correction.track_ids:
                    troubled.pop(track_id, None)
        due = _due(connection, catalog, troubled, settings, now)
        seq = events.head(connection)[0]
        trials = (
            _earned(connection, log, troubled[log.track.id], settings)
            for log in read_logs(connection, catalog, due)
        )
        proposals = drafts_with_figures((t for t in trials if t and t.result.rule), seq)
    if not (ended or revisions or due):
        return
    with store.write() as connection:
        lifecycle = Lifecycle(connection, Catalog.read(connection), settings, POLICY, now)
        for correction in records.read(connection, statuses=STANDING):
            if _term(correction) in ended:
                lifecycle.close(correction, EXPIRED)
        for correction_id, draft in revisions.items():
            lifecycle.revise(lifecycle.get(correction_id), draft)
        for draft in proposals:
            if not lifecycle.standing(draft.track_ids, pooled=bool(draft.pool)):
                state = troubled[draft.track_ids[0]]
                proposal = lifecycle.propose(draft, origin=state.state, alert_id=state.alert_id)
                if all(rules.auto_approve for rules in lifecycle.rules(draft.track_ids)):
                    lifecycle.approve(proposal)
        earned = {track_id for draft in proposals for track_id in draft.track_ids}
        attempts = [Attempt(t.id, seq, now, catalog.owner(t).last_actual or 0) for t in due]
        records.attempts.save(connection, [a for a in attempts if a.track_id not in earned])


def _term(correction: Correction) -> tuple[int, str, int | None]:
    """What must be as it was in the snapshot for an expiry to hold."""
    return correction.id, correction.status, correction.expires_at


def _troubled(connection: sa.Connection, settings: Corrections) -> dict[int, State]:
    """By track, the states that may call for a proposal, worst first."""
    wanted = {state for rules in (settings, *settings.overrides) for state in rules.propose_on}
    troubled = states.read(connection, states.c.state.in_(wanted), states.c.track_id.is_not(None))
    troubled.sort(key=lambda state: (state.state != "alert", -(state.surprise or 0)))
    return {state.track_id or 0: state for state in troubled}


def _due(
    connection: sa.Connection,
    catalog: Catalog,
    troubled: dict[int, State],
    settings: Corrections,
    now: int,
) -> dict[Track, Stretches]:
    """The tracks to replay now, up to `rows_per_check`, with the stretches that a verdict needs."""
    if not troubled:
        return {}
    attempts = {a.track_id: a for a in records.attempts.read(connection) if a.track_id in troubled}
    first_seq = min((attempt.seq for attempt in attempts.values()), default=None)
    changed_at = {} if first_seq is None else records.last_changes(connection, first_seq)
    revoked = {c.track_id: c for c in records.read(connection, statuses=[DECLINED, REVOKED])}
    due = {}
    # Those never tried come first, so that a backlog cannot starve them.
    for track_id in sorted(troubled, key=attempts.__contains__):
        track, state = catalog.tracks[track_id], troubled[track_id]
        wanted = settings.rules(track_labels(catalog, track, state.groups)).propose_on
        if state.state not in wanted or not track.live:
            continue
        if track_id in revoked and _still_refused(revoked[track_id], state, now):
            continue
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
    return dict(compress(due.items(), (rows < settings.rows_per_check for rows in rows_before)))


def _still_refused(revoked: Correction, state: State, now: int) -> bool:
    """A person's revocation holds until another alert, or without alerts for a week."""
    if None in (state.alert_id, revoked.alert_id):
        return now < (revoked.closed_at or 0) + WEEK
    return state.alert_id == revoked.alert_id


def _earned(
    connection: sa.Connection, log: TrackLog, state: State, settings: Corrections
) -> Trial | None:
    """The first recipe whose replay restores coverage, else the first to sharpen a band.

    A failing hour, group or class may need a margin of its own, and plain ACI reacts sooner than
    the default method.
    """
    sets, rules = log.has_sets, settings.rules(track_labels(log.catalog, log.track, state.groups))
    named = alerts.get(connection, [state.alert_id]) if state.alert_id else []
    slices = [part for alert in named for part in alert.failing_slices]
    failing_keys = [part.key for part in slices if part.value is not None]
    log = replace(log, lead=default_lead(rules))
    usual = replace(default_recipe(log.track, rules), aci=sets)
    keys = [k for k in dict.fromkeys(failing_keys) if k != "set_size" and log.key(k).names][:2]
    if sets and BY_CLASS in failing_keys:
        keys.append(BY_CLASS)
    recipes = [*(replace(usual, by=key) for key in keys if not rules.by), usual]
    if not sets and not rules.method:
        recipes.append(replace(usual, method=PLAIN_ACI))
    sharper = None
    try:
        for trial in (Trial(log, recipe) for recipe in recipes):
            if trial.verdict.outcome == "restores":
                return trial
            if trial.verdict.recommended and not sets:
                sharper = sharper or trial
    except InputError:  # a log too large to replay must not stop the proposals for the rest
        return None
    return sharper
