"""Replays for the lifecycle. They run on a snapshot, and their drafts are written afterwards."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
from ..store.corrections import PROPOSED, Correction
from .backtest import Trial
from .changes import has_moved, needed_inputs
from .listing import get_revision, live_tracks
from .log_reader import data_faults, read_logs, stretches_of
from .requests import ALL, replay_requests
from .summaries import Summaries

# A wider selection is taken for a sweep, in which nobody has looked at each track.
MOST_UNEARNED = 20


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
    def of(trial: Trial, seq: int) -> "Draft":
        log, rule = trial.log, trial.result.rule
        words = {"suggestion": trial.suggestion, "reason": trial.suggestion}
        rule_json, needs = rule.to_json() if rule else None, needed_inputs([trial], rule)
        return Draft([log.track.id], trial.recipe, log.lead, seq, words, rule_json, needs)

    def withdraws(self, proposal: Correction) -> bool:
        """What a person proposed against the verdict stays, marked as not recommended."""
        lost = proposal.evidence["recommended"] and not self.evidence["recommended"]
        return self.rule is None or bool(lost)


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
    """By correction id, new figures for those whose rows have changed since their last.

    A waiting proposal is judged again too.
    """
    due, seq = _changed(connection, catalog, corrections), events.head(connection)[0]
    drafts = {}
    for waiting in (False, True):  # a track may have one of each
        of_track = {c.track_id: c for c in due if (c.status == PROPOSED) == waiting}
        wanted = {}
        for correction in of_track.values():
            (track,) = live_tracks(catalog, correction)
            stretches = stretches_of(catalog, track, correction.recipe["window"])
            wanted[track] = stretches.for_verdict() if waiting else stretches.for_rule()
        summaries, judged = Summaries(), []
        for log in read_logs(connection, catalog, wanted):
            correction = of_track[log.track.id]
            trial = Trial(replace(log, lead=correction.lead), Recipe(**correction.recipe))
            try:
                drafts[correction.id] = Draft.of(trial, seq)
            except InputError as error:  # such as new rows without their weight
                evidence = {"reason": str(error), "recommended": False}
                drafts[correction.id] = Draft([], trial.recipe, None, seq, evidence, rule=None)
                continue
            if waiting:
                summaries.add(trial)
                rule, shown = trial.result.rule, get_revision(connection, correction).rule
                judged.append((correction.id, bool(rule and has_moved([trial], rule, shown))))
        for (id_, moved), row in zip(judged, summaries.rows(), strict=True):
            drafts[id_] = replace(drafts[id_], evidence=row, moved=moved)
    return drafts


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
