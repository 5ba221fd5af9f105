"""Issuing a report, and rebuilding one. The file and its record come together or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import sqlalchemy as sa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from .. import times
from ..actors import Actor
from ..errors import InputError
from ..legacy import history
from ..legacy.keys import Selection
from ..legacy.listing import in_order
from ..memory import release_memory
from ..settings.reports import ReportPolicy
from ..store import events, reports
from ..store.catalog import Catalog
from ..store.engine import Store
from ..store.events import Event
from ..store.locks import turn
from ..store.reports import Report
from .data import audit_trail as conduct
from .data import scope
from .data.restatement import Previous, restate
from .data.results import Results, compute
from .data.rows import write_rows
from .data.snapshot import Snapshot
from .data.terms import Terms, names_of, title_of
from .render.rendering import compose, render
from .seal import bundle, signing
from .seal.bundle import MANIFEST, RESULTS, ROWS, SEALED, SIGNATURE
from .seal.json_files import differences, read_json, unpacked, write_json
from .seal.manifest import Manifest, Record, Restatement, installed_software

_MOST_EXAMPLES, _MOST_SOURCES = 10, 3
_PACKED = "packed.zip"


@dataclass(frozen=True)
class Issuer:
    store: Store
    policy: ReportPolicy
    actor: Actor
    now: int
    key: Ed25519PrivateKey | None = None

    def issue(self, selection: Selection, out: Path, *, scheduled: bool = False) -> Report:
        with self.store.read():  # says so if there is no store, before a lock is left beside it
            pass
        with turn(self.store, "report"), self._workshop(out) as folder:
            results, record = self._draft(selection, folder)
            _seal(folder, results, record, self.key)
            report = Report(
                id=record.number,
                seq=record.seq,
                issued_at=self.now,
                preparer=self.actor.name,
                since=results["terms"]["since"],
                until=results["terms"]["until"],
                selection=results["terms"]["where"],
                verdicts=results["verdicts"],
                final=record.final,
                scheduled=scheduled,
                supersedes=record.restatement.report if record.restatement else None,
                signer=record.public_key and signing.fingerprint(record.public_key),
                manifest_sha256=bundle.sha256(folder / MANIFEST),
            )
            del results, record  # for a large fleet, hundreds of MB
            release_memory()
            self._publish(report, folder, out)
        return report

    def rebuild(self, report_id: int, out: Path) -> None:
        """The rows and the results come afresh from the store as it stood, and must agree with
        those issued. The documents and the signature are the ones issued."""
        with self._workshop(out) as folder:
            with self.store.read() as connection:
                kept = reports.files_of(connection, report_id)
                kept.extractall(folder)
                stated = read_json(folder / RESULTS)
                (report,) = reports.reports.get(connection, [report_id])
                catalog, terms = (
                    history.catalog_at(connection, report.seq),
                    Terms.model_validate(stated["terms"]),
                )
                snapshot = Snapshot(connection, catalog, terms, report.seq)
                _, results = _figure(snapshot, folder)
            if fault := next(differences(stated, results), None):
                raise InputError(
                    f"Report {report_id} no longer follows from the store. {fault} "
                    "Run `covaudit store check`: rows may have been changed outside covaudit."
                )
            bundle.pack(folder, folder / _PACKED, like=kept)
            (folder / _PACKED).replace(out)

    def _draft(self, selection: Selection, folder: Path) -> tuple[Results, Record]:
        """Write rows.csv. All that is read of the store is read here, as of one instant."""
        with self.store.read() as connection:
            catalog = Catalog.read(connection)
            terms = scope.settle(connection, catalog, selection, self.policy, self.now)
            report = reports.newest_of(connection, terms.since, terms.until, terms.where)
            previous = Previous.read(connection, report) if report else None
            snapshot, results = _figure(Snapshot(connection, catalog, terms), folder)
            restatement = restate(snapshot, results, previous) if previous else None
            return results, self._record(snapshot, selection, results, restatement)

    def _unlogged_policy(self, connection: sa.Connection) -> Event | None:
        """The policy is logged with the report, so that a failed report leaves no event."""
        if reports.policy_is_logged(connection, self.policy.judging):
            return None
        who = self.actor.name, self.actor.verified
        return Event(0, self.now, reports.POLICY_EVENT, *who, {"policy": self.policy.judging}, "")

    @contextmanager
    def _workshop(self, out: Path) -> Iterator[Path]:
        """A folder beside `out`, from which the finished zip can be moved in one step."""
        if out.suffix.lower() != ".zip":
            raise InputError(
                f"A report is a zip file. Name it so, as in --out {out.stem or 'report'}.zip."
            )
        try:
            if out.exists() and out.stat().st_size and not self._can_rebuild(out):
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

    def _can_rebuild(self, path: Path) -> bool:
        digest, table = bundle.manifest_digest(path), reports.reports
        with self.store.read() as connection:
            return bool(table.read(connection, table.c.manifest_sha256 == digest))

    def _publish(self, report: Report, folder: Path, out: Path) -> None:
        """Recorded first: a recorded report can be rebuilt, but a stray one cannot be traced."""
        kept = bundle.kept_copy(folder)
        with self.store.write() as connection:
            reports.log_policy(connection, self.policy.judging, actor=self.actor, now=self.now)
            reports.add(connection, report, kept, actor=self.actor)
        (folder / _PACKED).replace(out)

    def _record(
        self,
        snapshot: Snapshot,
        selection: Selection,
        results: Results,
        restatement: Restatement | None,
    ) -> Record:
        connection, catalog, terms = snapshot.connection, snapshot.catalog, snapshot.terms
        start, end = scope.period_instants(catalog, snapshot.tracks, terms.first, terms.last)
        selected = {track.id for track in selection.tracks(catalog)}
        others = [t for t in catalog.audited_tracks() if names_of(catalog, t) not in terms.numbers]
        unselected, idle = (
            [
                title_of(names_of(catalog, t))
                for t in in_order(catalog, others)
                if (t.id in selected) == chosen
            ]
            for chosen in (False, True)
        )
        alerts = conduct.period_alerts(snapshot)
        alert_ids = {alert["id"] for alert in alerts}
        corrections = conduct.period_corrections(snapshot, alert_ids, start, end)
        input_rows, loads = conduct.input_rows(snapshot)
        sources = conduct.sources(snapshot)
        checks, gaps = conduct.monitoring_gaps(snapshot, start, min(end, self.now))
        settled = end + times.parse_duration(self.policy.final_after)
        seq, head = events.head(connection)
        return Record(
            number=reports.reports.next_id(connection),
            issued_at=self.now,
            preparer=self.actor.name,
            preparer_verified=self.actor.verified,
            organisation=self.policy.organisation,
            software=installed_software(),
            public_key=signing.spelled(self.key.public_key()) if self.key else None,
            seq=seq,
            event_head=head,
            period_ends_at=end,
            final=self.now >= (settled if _awaits_rows(snapshot, results, end) else end),
            unselected=len(unselected),
            unselected_examples=unselected[:_MOST_EXAMPLES],
            idle=len(idle),
            idle_examples=idle[:_MOST_EXAMPLES],
            filtered_out=snapshot.filtered_out,
            policy=self.policy.judging,
            policy_changes=conduct.policy_changes(snapshot, self._unlogged_policy(connection)),
            sources=len(sources),
            source_examples=sources[:_MOST_SOURCES],
            input_rows=input_rows,
            loads=loads,
            exclusions=conduct.exclusion_register(snapshot),
            alerts=alerts,
            actions=conduct.actions(snapshot, alert_ids, {one["id"] for one in corrections}, start),
            corrections=corrections,
            checks=checks,
            gaps=gaps,
            restatement=restatement,
        )


def _awaits_rows(snapshot: Snapshot, results: Results, end: int) -> bool:
    """An export that lags leaves the period's last targets missing, and none of them pending."""
    if not results["totals"]["missing"]:
        return bool(results["totals"]["pending"])
    tracks = snapshot.catalog.of_tracks(np.array([track.id for track in snapshot.tracks]))
    stops_short = tracks.period_end(tracks(lambda track: track.last_target)) < end
    return any(
        found["pending"] or (found["missing"] and short)
        for short, found in zip(stops_short, map(unpacked, results["tracks"]), strict=True)
    )


def _figure(snapshot: Snapshot, folder: Path) -> tuple[Snapshot, Results]:
    """Write rows.csv, and compute the results from that file as a verifier will."""
    write_rows(folder / ROWS, snapshot.terms, snapshot.catalog, snapshot.all_rows())
    if not snapshot.present:
        raise scope.NothingDueError(
            "No forecast of that period meets the selection. Change --where, --since or --until."
        )
    snapshot = snapshot.without_idle_tracks()
    results, faults = compute(folder / ROWS, snapshot.terms, snapshot.recall)
    if faults:
        raise RuntimeError(f"rows.csv does not give back the store's rows. {faults[0]}")
    return snapshot, results


def _seal(folder: Path, results: Results, record: Record, key: Ed25519PrivateKey | None) -> None:
    """Write all but the rows, and pack the zip."""
    write_json(folder / RESULTS, results)
    for name, content in render(compose(results, record)).items():
        (folder / name).write_bytes(content)
    files = {name: bundle.sha256(folder / name) for name in SEALED}
    write_json(folder / MANIFEST, Manifest(files=files, record=record).content())
    if key:
        (folder / SIGNATURE).write_bytes(key.sign((folder / MANIFEST).read_bytes()))
    bundle.pack(folder, folder / _PACKED)
