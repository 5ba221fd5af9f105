"""Issuing a report. The file and its record come together or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from .. import times
from ..actors import Actor
from ..errors import InputError, Message
from ..memory import release_memory
from ..metrics.rows import in_order
from ..metrics.selection import Selection
from ..settings.reports import ReportPolicy
from ..store import events, reports
from ..store.catalog import Catalog
from ..store.engine import Store
from ..store.locks import job_lock
from ..store.monitors import checks
from ..store.reports import Report
from ..store.schedules import schedule_of
from .data import audit_trail, scope
from .data.compute import compute
from .data.discretion import Discretion
from .data.record import LONGEST_PAUSE, Manifest, MonitoringGap, ReportRecord
from .data.restatement import restate
from .data.results import Results, later_metrics
from .data.rows import write_rows
from .data.snapshot import Snapshot
from .data.terms import key_of, title_of
from .render.rendering import compose, extra_font, installed_software, render
from .seal import bundle, signing
from .seal.bundle import MANIFEST, RESULTS, ROWS, SEALED, SIGNATURE
from .seal.json_files import write_json

_MOST_EXAMPLES = 10
STAGED_ZIP = "report.zip"


@dataclass(frozen=True)
class Issuer:
    store: Store
    policy: ReportPolicy
    actor: Actor
    now: int
    key: Ed25519PrivateKey | None = None
    font: Path | None = None

    def issue(self, selection: Selection, out: Path, *, scheduled: bool = False) -> Report:
        """Write a report on the selection to `out`, and enter it in the store's register."""
        with self.store.read():  # says so if there is no store, before a lock is left beside it
            pass
        with job_lock(self.store, "report"), staging_folder(self.store, out) as folder:
            results, record = self._draft(selection, folder)
            self._seal(folder, results, record)
            report = Report(
                id=record.number,
                seq=record.seq,
                issued_at=self.now,
                preparer=self.actor.name,
                since=results.terms.since,
                until=results.terms.until,
                selection=results.terms.where,
                verdicts=results.verdicts | results.deliveries,
                final=record.final,
                scheduled=scheduled,
                supersedes=record.restatement.report if record.restatement else None,
                signer=record.public_key and signing.fingerprint(record.public_key),
                manifest_sha256=bundle.sha256(folder / MANIFEST),
            )
            del results  # a fleet's make room for the store's copy of the zip
            release_memory()
            files = bundle.pack_with_stored_copy(folder, folder / STAGED_ZIP)
            # Recorded first: a recorded report can be rebuilt, but a stray one cannot be traced.
            with self.store.write() as connection:
                reports.log_policy(connection, self.policy.judging, actor=self.actor, now=self.now)
                reports.add(connection, report, files, actor=self.actor)
            (folder / STAGED_ZIP).replace(out)
        return report

    def _draft(self, selection: Selection, folder: Path) -> tuple[Results, ReportRecord]:
        """Write rows.csv. All that is read of the store is read here, as of one instant."""
        with self.store.read() as connection:
            catalog = Catalog.read(connection)
            terms = scope.settle(connection, catalog, selection, self.policy, self.now)
            snapshot = Snapshot(connection, catalog, terms)
            snapshot, results = _rows_and_results(snapshot, folder)
            return results, self._record(snapshot, selection, results)

    def _record(self, snapshot: Snapshot, selection: Selection, results: Results) -> ReportRecord:
        connection, catalog, terms = snapshot.connection, snapshot.catalog, snapshot.terms
        start, end = scope.period_instants(catalog, snapshot.tracks, *terms.days)
        discretion = Discretion(catalog, selected := selection.tracks(catalog))
        keys = (key_of(catalog, track) for track in in_order(catalog, selected))
        idle = [title_of(key) for key in keys if key not in terms.numbers]
        alerts = audit_trail.period_alerts(snapshot, discretion)
        alert_ids = {alert.id for alert in alerts}
        corrections = audit_trail.period_corrections(snapshot, alert_ids, start, end)
        acts = audit_trail.actions(
            connection, discretion, alert_ids, {c.id for c in corrections}, start
        )
        acts += audit_trail.retirements(snapshot, discretion)
        ran = checks.read(connection, checks.c.started_at.between(start, min(end, self.now)))
        pauses = pairwise([start, *sorted(check.started_at for check in ran), min(end, self.now)])
        previous = reports.newest_of(connection, terms.since, terms.until, terms.where)
        policy = discretion.policy(self.policy.judging)
        wait = times.parse_duration(self.policy.final_after)
        seq, head = events.head(connection)
        return ReportRecord(
            number=reports.reports.next_id(connection),
            issued_at=self.now,
            preparer=self.actor.name,
            preparer_verified=self.actor.verified,
            organisation=self.policy.organisation,
            software=installed_software(),
            public_key=signing.as_hex(self.key.public_key()) if self.key else None,
            seq=seq,
            event_head=head,
            period_ends_at=end,
            final=self.now >= end + (wait if _awaits_rows(snapshot, results, end) else 0),
            unselected=len(discretion.others),
            idle=len(idle),
            idle_examples=idle[:_MOST_EXAMPLES],
            filtered_out=snapshot.filtered_out,
            policy=policy,
            policy_changes=audit_trail.policy_changes(
                connection, discretion, policy, self.actor, self.now
            ),
            **audit_trail.input_record(connection, discretion),
            exclusions=audit_trail.exclusion_register(snapshot, discretion),
            alerts=alerts,
            actions=sorted(acts, key=lambda act: act.at),
            corrections=corrections,
            checks=len(ran),
            gaps=[MonitoringGap(from_=a, to=b) for a, b in pauses if b - a > LONGEST_PAUSE],
            restatement=restate(snapshot, results, previous, discretion) if previous else None,
            explanations=audit_trail.period_explanations(snapshot, start, end),
            clock_offsets=_clock_offsets(snapshot, start, self.now),
        )

    def _seal(self, folder: Path, results: Results, record: ReportRecord) -> None:
        """Write every file but the rows."""
        write_json(folder / RESULTS, results)
        document = compose(results, record)
        font = extra_font(document, self.font)
        record = record.model_copy(update={"software": installed_software(font)})
        for name, content in render(document, font).items():
            (folder / name).write_bytes(content)
        files = {name: bundle.sha256(folder / name) for name in SEALED if name != ROWS}
        files[ROWS] = results.rows_sha256
        write_json(folder / MANIFEST, Manifest(files=files, record=record))
        if self.key:
            (folder / SIGNATURE).write_bytes(self.key.sign((folder / MANIFEST).read_bytes()))


@contextmanager
def staging_folder(store: Store, out: Path) -> Iterator[Path]:
    """A folder beside `out`, from which the finished zip can be moved in one step."""
    if out.suffix.lower() != ".zip":
        name = out.stem or "report"
        raise InputError(f"A report is a zip file. Name it so, as in --out {name}.zip.")
    try:
        if out.exists() and out.stat().st_size and not _can_rebuild(store, out):
            raise InputError(
                f"{out} exists, and is not a report that this store could rebuild. "
                "Choose another name, or move it away."
            )
        with TemporaryDirectory(prefix=".covaudit-", dir=out.parent) as folder:
            yield Path(folder)
    except OSError as error:
        raise InputError(
            f"{out} cannot be written: {error.strerror or error}. Check that its folder "
            "exists, can be written to and has room."
        ) from None


def _can_rebuild(store: Store, path: Path) -> bool:
    digest, register = bundle.manifest_digest(path), reports.reports
    with store.read() as connection:
        return bool(register.read(connection, register.c.manifest_sha256 == digest))


def _rows_and_results(snapshot: Snapshot, folder: Path) -> tuple[Snapshot, Results]:
    """Write rows.csv, and compute the results from that file as a verifier will."""
    write_rows(folder / ROWS, snapshot.terms, snapshot.catalog, snapshot.all_rows())
    if not snapshot.tracks_with_rows:
        raise scope.NothingDueError(
            Message(
                "No forecast of that period meets the selection. "
                "Change {where}, {since} or {until}."
            )
        )
    snapshot = snapshot.without_idle_tracks()
    results, faults = compute(folder / ROWS, snapshot.terms, snapshot.read_history, later_metrics())
    if faults:
        raise RuntimeError(f"rows.csv does not give back the store's rows. {faults[0]}")
    return snapshot, results


def _clock_offsets(snapshot: Snapshot, start: int, now: int) -> list[list[int]]:
    """For every time that the record holds."""
    oldest = next(events.read(snapshot.connection, upto=1)).at
    first, last = (end(start, oldest, now) // times.DAY for end in (min, max))
    return times.offset_changes(times.zone(snapshot.terms.clock_zone), first, last)


def _awaits_rows(snapshot: Snapshot, results: Results, end: int) -> bool:
    """An export that lags leaves the period's last targets missing, and none of them pending."""
    if results.totals.pending or not results.totals.missing:
        return bool(results.totals.pending)
    pairs = zip(snapshot.tracks, results.tracks, strict=True)
    gappy = [track for track, result in pairs if result.missing]
    calendars = snapshot.catalog.track_calendars(pd.Series([track.id for track in gappy]))
    lasts = pd.Series([schedule_of(snapshot.catalog, track).last for track in gappy])
    return bool((calendars.period_end(lasts) < end).any())
