"""Writing an issued report again, and countersigning it."""

from pathlib import Path

import sqlalchemy as sa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ..actors import Actor
from ..errors import InputError
from ..store import reports
from ..store.engine import Store
from ..store.reports import Report
from .data import format_1
from .data.rows import write_rows
from .data.snapshot import Snapshot
from .data.terms import Terms
from .issuing import STAGED_ZIP, staging_folder
from .seal import bundle, signing
from .seal.bundle import COUNTERSIGNATURES, MANIFEST, RESULTS, ROWS, SEALED
from .seal.countersigning import Countersignature
from .seal.json_files import read_json, read_results, write_json
from .verification import verify


def rebuild(store: Store, report_id: int, out: Path) -> None:
    """The rows come afresh from the store as it stood, and must be those that were sealed."""
    with staging_folder(store, out) as folder:
        _restore(store, report_id, folder)
        _pack(store, report_id, folder).replace(out)


def countersign(
    store: Store,
    report_id: int,
    key: Ed25519PrivateKey,
    note: str,
    out: Path,
    *,
    actor: Actor,
    now: int,
) -> None:
    """Record a reviewer's signature on a report that verifies, and write its zip with that."""
    with staging_folder(store, out) as folder:
        report = _restore(store, report_id, folder)
        if (checked := verify(_pack(store, report_id, folder))).refuted:
            fault = next(answer.detail for answer in checked.answers if answer.passed is False)
            raise InputError(f"Report {report_id} does not verify, so it was not signed. {fault}")
        signed = Countersignature.of(report.manifest_sha256, key, note, actor=actor, now=now)
        with store.write() as connection:
            _refuse_repeat(connection, report, signed)
            reports.countersign(connection, report_id, signed.model_dump(), actor=actor, now=now)
        _pack(store, report_id, folder).replace(out)


def _refuse_repeat(connection: sa.Connection, report: Report, signed: Countersignature) -> None:
    earlier = reports.countersignatures(connection)[report.id]
    if signing.fingerprint(signed.public_key) == report.signer:
        raise InputError(
            f"That key issued report {report.id}. A reviewer signs with a key of their own: "
            "`covaudit keygen` makes one."
        )
    if any(other["public_key"] == signed.public_key for other in earlier):
        raise InputError(
            f"That key has countersigned report {report.id} already. "
            "`covaudit reports rebuild` writes the zip with its signatures."
        )


def _restore(store: Store, report_id: int, folder: Path) -> Report:
    with store.read() as connection:
        reports.files_of(connection, report_id).extractall(folder)
        (report,) = reports.reports.get(connection, [report_id])
        manifest = read_json(folder / MANIFEST)
        sealed = manifest["files"] | {MANIFEST: report.manifest_sha256}
        terms = Terms.model_validate(read_results(folder / RESULTS)["terms"])

        def restored(terms: Terms) -> bool:
            snapshot = Snapshot.at(connection, terms, report.seq)
            write_rows(folder / ROWS, terms, snapshot.catalog, snapshot.all_rows())
            return all(bundle.sha256(folder / name) == sealed[name] for name in (*SEALED, MANIFEST))

        is_old = manifest["format"] == format_1.FORMAT
        if restored(terms) or (is_old and restored(format_1.with_offsets_of_machine(terms))):
            return report
    raise InputError(
        f"Report {report_id} no longer follows from the store: its files are not those that were "
        "sealed. Run `covaudit store check`: rows may have been changed outside covaudit."
    )


def _pack(store: Store, report_id: int, folder: Path) -> Path:
    with store.read() as connection:
        if signatures := reports.countersignatures(connection)[report_id]:
            write_json(folder / COUNTERSIGNATURES, signatures)
        bundle.pack_again(folder, folder / STAGED_ZIP, reports.files_of(connection, report_id))
    return folder / STAGED_ZIP
