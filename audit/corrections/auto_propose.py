"""What each `check` does for corrections: expire, revise, and propose for tracks in trouble.

Replays run on a snapshot, outside the writer's lock. Each write looks again at what it changes, so
two checks at once, or one that is killed and rerun, do the work once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sqlalchemy as sa

from ..actors import Actor
from ..conformal.recipe import Recipe
from ..conformal.sets import BY_CLASS
from ..conformal.stretches import Stretches
from ..errors import InputError
from ..monitoring.monitors import track_labels
from ..settings.corrections import CorrectionRules, Corrections
from ..store import corrections as records
from ..store import events
from ..store.attempts import Attempt, attempts
from ..store.catalog import SET, Catalog, Track
from ..store.corrections import APPROVED, EXPIRED, REVOKED, STANDING, Correction
from ..store.engine import Store
from ..store.monitors import State, states
from ..times import WEEK, parse_duration
from .backtest import Trial
from .lifecycle import Draft, Ledger, find
from .retries import waiting
from .track_log import TrackLog, data_faults, read_logs, spans_of, stretches_of

POLICY = Actor("policy")


def default_recipe(track: Track, rules: CorrectionRules) -> Recipe:
    if track.kind == SET:
        return Recipe(method=rules.set_method, by=rules.by)
    method = rules.method or "adaptive"
    return Recipe(method=method, by=rules.by, minimum=rules.minimum, maximum=rules.maximum)


def default_lead(rules: CorrectionRules) -> int | None:
    return None if rules.lead is None else parse_duration(rules.lead)


def refreshed(
    connection: sa.Connection, catalog: Catalog, corrections: Sequence[Correction]
) -> Iterator[tuple[int, Draft]]:
    """New figures, by correction id, for those whose track has changed since their last.

    A track whose data looks faulty keeps the figures that it has until that alert is resolved.
    """
    if not corrections:
        return
    changed = records.last_changes(connection, min(one.checked_seq for one in corrections))
    changed |= {track: 0 for track in data_faults(connection) if track}
    due = {c.track_id: c for c in corrections if changed.get(c.track_id, 0) > c.checked_seq}
    seq = events.head(connection)[0]
    tracks = [catalog.tracks[track] for track in due if catalog.tracks[track].live]
    parts = {
        track.id: stretches_of(catalog, track, due[track.id].recipe["window"]).for_rule()
        for track in tracks
    }
    for log in read_logs(connection, catalog, tracks, parts):
        correction = due[log.track.id]
        trial = Trial(replace(log, lead=correction.lead), Recipe(**correction.recipe))
        try:
            yield correction.id, Draft.of(trial, seq)
        except InputError as error:  # such as new rows without their weight
            yield (
                correction.id,
                Draft(log.track.id, trial.recipe, None, seq, {"reason": str(error)}, None),
            )


def upkeep(store: Store, settings: Corrections, *, now: int) -> None:
    with store.read() as connection:
        troubles = _troubles(connection, settings)
        standing = records.read(connection, statuses=STANDING)
        if not standing and not troubles:
            return
        catalog = Catalog.read(connection)
        over = {
            one.id: (one.status, one.expires_at)
            for one in standing
            if one.status_at(now) == EXPIRED or not catalog.tracks[one.track_id].live
        }
        approved = [one for one in standing if one.status == APPROVED and one.id not in over]
        revisions = dict(refreshed(connection, catalog, approved))
        busy = {one.track_id for one in standing if one.id not in over}
        due = _due(
            connection, catalog, [t for t in troubles if t.track_id not in busy], settings, now
        )
        seq = events.head(connection)[0]
        proposals, in_vain = [], []
        tracks = [catalog.tracks[track] for track in due]
        for log in read_logs(connection, catalog, tracks, _judged(catalog, tracks)):
            trouble = due[log.track.id]
            rules = settings.rules(track_labels(catalog, log.track, trouble.groups))
            trial = _earned(log, rules, trouble.slice)
            if trial and trial.result.rule:
                proposals.append(Draft.of(trial, seq))
            else:
                in_vain.append(Attempt(log.track.id, seq, now, log.series.last_actual or 0))
    if not (over or revisions or due):
        return
    with store.write() as connection:
        ledger = Ledger(connection, Catalog.read(connection), settings, POLICY, now)
        for correction in records.read(connection, statuses=STANDING):
            if (
                correction.id in over
                and (correction.status, correction.expires_at) == over[correction.id]
            ):
                ledger.close(correction, EXPIRED)
        for correction_id, draft in revisions.items():
            ledger.revise(find(connection, correction_id), draft)
        for draft in proposals:
            if not ledger.standing(draft.track_id):
                trouble = due[draft.track_id]
                proposal = ledger.propose(draft, origin=trouble.state, alert_id=trouble.alert_id)
                if ledger.rules(draft.track_id).auto_approve:
                    ledger.approve(proposal)
        attempts.save(connection, in_vain)


def _judged(catalog: Catalog, tracks: Sequence[Track]) -> dict[int, Stretches]:
    return {track.id: stretches_of(catalog, track).for_verdict() for track in tracks}


def _troubles(connection: sa.Connection, settings: Corrections) -> list[State]:
    """The tracks in a state that calls for a proposal, worst first."""
    wanted = {state for rules in (settings, *settings.overrides) for state in rules.propose_on}
    found = states.read(connection, states.c.state.in_(wanted), states.c.track_id.is_not(None))
    return sorted(found, key=lambda one: (one.state != "alert", -(one.surprise or 0)))


def _due(
    connection: sa.Connection,
    catalog: Catalog,
    troubles: Sequence[State],
    settings: Corrections,
    now: int,
) -> dict[int, State]:
    """The tracks to replay now. One that earned nothing waits for news, and one whose correction
    a person revoked waits for another alert, or a week."""
    if not troubles:
        return {}
    tried = {one.track_id: one for one in attempts.read(connection)}
    not_yet = waiting(connection, catalog, troubles, tried, now)
    revoked = {one.track_id: one for one in records.read(connection, statuses=[REVOKED])}
    due, rows = {}, 0
    # Those never tried come first, so that a backlog cannot starve them.
    for trouble in sorted(troubles, key=lambda one: one.track_id in tried):
        track = catalog.tracks[trouble.track_id or 0]
        wanted = settings.rules(track_labels(catalog, track, trouble.groups)).propose_on
        if trouble.state not in wanted or not track.live or track.id in not_yet:
            continue
        if (refusal := revoked.get(track.id)) and (
            now < (refusal.closed_at or 0) + WEEK
            if None in (trouble.alert_id, refusal.alert_id)
            else trouble.alert_id == refusal.alert_id
        ):
            continue
        due[track.id] = trouble
        rows += spans_of(catalog, [track], _judged(catalog, [track])).sizes(catalog)[0]
        if rows >= settings.rows_per_check:
            break
    return due


def _earned(log: TrackLog, rules: CorrectionRules, failing: str | None) -> Trial | None:
    """The first method whose replay restores coverage, else the first to sharpen a band.

    Plain ACI reacts sooner than `adaptive`, and a `failing` group may need a margin of its own.
    """
    sets = log.track.kind == SET
    first = replace(default_recipe(log.track, rules), aci=sets)
    groups = [part.partition("=")[0] for part in (failing or "").split(", ") if "=" in part]
    known = [key for key in dict.fromkeys(groups) if key != "set_size" and log.key(key).names]
    apart = [] if rules.by else [*known[:2], *[BY_CLASS] * (sets and BY_CLASS in groups)]
    recipes = [*(replace(first, by=key) for key in apart), first]
    if not sets and not rules.method:
        recipes.append(replace(first, method="aci"))
    log, sharper = replace(log, lead=default_lead(rules)), None
    try:
        for trial in (Trial(log, recipe) for recipe in recipes):
            if trial.verdict.outcome == "restores":
                return trial
            if trial.verdict.recommended and not sets:
                sharper = sharper or trial
    except InputError:  # a log too large to replay must not stop the proposals for the rest
        return None
    return sharper
