"""Replays for the lifecycle. They run on a snapshot, and their drafts are written afterwards."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from ..conformal.recipe import Recipe
from ..errors import InputError
from ..metrics.groups import series_group_keys
from ..metrics.selection import Selection
from ..settings.corrections import Corrections
from ..store import corrections as records
from ..store import events
from ..store.catalog import Catalog
from ..store.corrections import Correction
from .backtest import Trial
from .log_reader import data_faults, read_logs, stretches_of
from .requests import ALL, replay_requests
from .summaries import Summaries

# A wider selection is taken for a sweep, in which nobody has looked at each track.
MOST_UNEARNED = 20


@dataclass(frozen=True)
class Draft:
    """A replay's result, kept without its rows so that it can wait for the writer's lock."""

    track_id: int
    recipe: Recipe
    lead: int | None
    seq: int  # of the snapshot
    evidence: dict[str, Any]  # the row that `recalibrate` prints; for a revision, only its words
    rule: dict[str, Any] | None

    @staticmethod
    def of(trial: Trial, seq: int) -> "Draft":
        rule = trial.result.rule.to_json() if trial.result.rule else None
        evidence = {"suggestion": trial.suggestion, "reason": trial.reason}
        return Draft(trial.log.track.id, trial.recipe, trial.log.lead, seq, evidence, rule)


def drafts_with_figures(trials: Iterable[Trial], seq: int) -> list[Draft]:
    drafts, summaries = [], Summaries()
    for trial in trials:
        drafts.append(Draft.of(trial, seq))
        summaries.add(trial)
    rows = summaries.rows()
    return [replace(draft, evidence=row) for draft, row in zip(drafts, rows, strict=True)]


def proposal_drafts(
    connection: sa.Connection,
    catalog: Catalog,
    settings: Corrections,
    selection: Selection,
    method: str | None,
    options: Mapping[str, Any],
) -> list[Draft]:
    """A person's proposal for each selected track that has a rule; in a sweep, if it earns one."""
    if method == ALL:
        raise InputError("A correction has one method. Compare them with `recalibrate`.")
    tracks, seq = selection.tracks(catalog), events.head(connection)[0]
    for key in set(selection.row_keys) - series_group_keys(catalog):
        raise InputError(
            f"A correction covers a whole track, so --where cannot choose by {key}. "
            f"To give each {key} its own margin, use --by {key}."
        )
    requests = replay_requests(connection, catalog, settings, tracks, method, options)
    stretches = {r.track: r.stretches(catalog).for_verdict() for r in requests.values()}
    logs = read_logs(connection, catalog, stretches)
    trials = (trial for log in logs for trial in requests[log.track.id].trials(log))
    drafts = drafts_with_figures(trials, seq)
    usable = [draft for draft in drafts if draft.rule]
    if len(drafts) > MOST_UNEARNED:
        return [draft for draft in usable if draft.evidence["recommended"]]
    if not usable:
        raise InputError(f"Nothing was proposed. {drafts[0].evidence['suggestion']}")
    return usable


def revision_drafts(
    connection: sa.Connection, catalog: Catalog, corrections: Sequence[Correction]
) -> dict[int, Draft]:
    """By correction id, new figures for those whose track has changed since their last.

    A track whose data looks faulty keeps the figures that it has until that alert is resolved.
    """
    if not corrections:
        return {}
    changed_at = records.last_changes(connection, min(c.checked_seq for c in corrections))
    faulty, seq = data_faults(connection), events.head(connection)[0]
    due = {
        track: correction
        for correction in corrections
        if (track := catalog.tracks[correction.track_id]).live
        and track.id not in faulty
        and changed_at.get(track.id, 0) > correction.checked_seq
    }
    windows = {track: correction.recipe["window"] for track, correction in due.items()}
    stretches = {track: stretches_of(catalog, track, windows[track]).for_rule() for track in due}
    drafts = {}
    for log in read_logs(connection, catalog, stretches):
        correction = due[log.track]
        recipe = Recipe(**correction.recipe)
        try:
            drafts[correction.id] = Draft.of(Trial(replace(log, lead=correction.lead), recipe), seq)
        except InputError as error:  # such as new rows without their weight
            evidence = {"reason": str(error)}
            drafts[correction.id] = Draft(log.track.id, recipe, None, seq, evidence, rule=None)
    return drafts
