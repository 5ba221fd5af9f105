"""The Reports page: issue a report, download an issued one, and verify an upload."""

from datetime import date, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.errors import InputError
from covaudit.labels import TRACK_KEYS
from covaudit.text.export import records
from covaudit.text.numbers import counted

from ... import forms, links, picker, session, widgets, words
from ...parts import part

_LABELS = {
    "id": "No.",
    "since": "From",
    "until": "To",
    "selection": "Selection",
    "status": "Status",
    "delivered": "Delivered",
    "fell_short": "Fell short",
    "met": "Met",
    "not_met": "Not met",
    "inconclusive": "Inconclusive",
    "issued_at": "Issued",
    "preparer": "By",
    "signer": "Signing key",
    "countersigned_by": "Countersigned by",
    "superseded_by": "Superseded by",
}


def render() -> None:
    has_store = session.audit().has_store()
    issued = session.cached(Audit.reports) if has_store else pd.DataFrame()
    _headline(issued)
    if len(issued):
        with words.errors_shown():
            _download(issued)
    if has_store and len(tracks := session.cached(picker.track_names)):
        with words.errors_shown():
            _issue(tracks)
    with words.errors_shown():
        _verify()


def _headline(issued: pd.DataFrame) -> None:
    if issued.empty:
        words.headline(
            "No report has been issued",
            detail="A report is one zip that a regulator can verify without access to this store.",
        )
        return
    newest = issued.iloc[0]
    verdicts = "{met:,} met, {not_met:,} not met, {inconclusive:,} inconclusive".format_map(newest)
    detail = "The newest report covers {since} to {until}, and is {status}.".format_map(newest)
    if pd.isna(newest["delivered"]):  # format 1 had only verdicts
        words.headline(f"Report {newest['id']}: {verdicts}", detail=detail)
        return
    words.headline(
        "Report {id}: {delivered:,} delivered, {fell_short:,} fell short".format_map(newest),
        detail=f"{detail} Allowing for chance: {verdicts}.",
    )


def _download(issued: pd.DataFrame) -> None:
    times = pd.to_datetime(issued["issued_at"], utc=True)
    widgets.table(issued.assign(issued_at=times), labels=_LABELS)
    _chosen_report(issued)


@part
def _chosen_report(issued: pd.DataFrame) -> None:
    by_id = {str(report["id"]): report for report in records(issued)}
    titles = {n: "{id}: {since} to {until}, {status}".format_map(row) for n, row in by_id.items()}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        newest = next(iter(titles))
        chosen = links.select_box(
            "Report", "report", list(titles), newest, format_func=titles.get, width=340
        )
        audit, report = session.audit(), by_id[str(chosen)]
        stem = Path(audit.report_file_name(report["id"], report["since"], report["until"])).stem
        offers = [
            ("Download zip", audit.report_zip, "zip", "As issued, with any countersignature."),
            ("PDF alone", audit.report_pdf, "pdf", "For reading. Only the zip can be verified."),
        ]
        if signer := report["signer"]:
            hint = f"It verifies the signature. Its fingerprint is {signer}."
            offers.append(("Public key", audit.report_public_key, "pub", hint))
        for label, content, suffix, hint in offers:
            st.download_button(
                label,
                partial(content, report["id"]),
                file_name=f"{stem}.{suffix}",
                on_click="ignore",
                icon=":material/download:",
                help=hint,
            )


def _issue(tracks: pd.DataFrame) -> None:
    audit = session.audit()
    signing = (
        "It is signed with the key that the settings name."
        if audit.settings.reports.key_file
        else "It will be unsigned: name a key_file under [reports] in the settings to sign it."
    )
    words.section("Issue a report", detail=f"Every report is recorded for good. {signing}")
    first, last = picker.day_span(tracks)
    month_end = (last + timedelta(days=1)).replace(day=1) - timedelta(days=1)
    until = month_end if month_end >= first else last
    with forms.form("issue", forms.Subject("report"), border=True) as form:
        with st.container(horizontal=True):
            form.box("since", widgets.day_box, "First day", until.replace(day=1))
            form.box("until", widgets.day_box, "Last day", until)
        with st.container(horizontal=True):
            for key in TRACK_KEYS:
                form.box(key, picker.pick_several, tracks, key)
        form.button("Issue report", _report, ask=_ask_report, type="primary")


def _selection(since: date | None, until: date | None, **names: list[str]) -> dict[str, Any]:
    since, until = widgets.checked_days(since, until)
    return {"since": since, "until": until, "where": {k: v for k, v in names.items() if v}}


def _ask_report(audit: Audit, **boxes: Any) -> str:
    selection = _selection(**boxes)
    since, until, where = selection.values()
    tracks = audit.tracks(where=where)
    if tracks.empty:
        raise InputError("No track has all of these. Choose fewer.")
    first, last = picker.day_span(tracks)
    if since > last or until < first or not first.year <= since.year <= until.year <= last.year + 1:
        raise InputError(
            f"These tracks run from {first} to {last}, so no report was issued for {since} to "
            f"{until}. Choose days in those years."
        )
    figures = audit.coverage(**selection)
    return (
        f"Issue a report on {picker.selection_words(where)} from {since} to {until}? It holds "
        f"{counted(int(figures['n'].sum()), 'scored forecast')} on "
        f"{counted(len(figures), 'track')}, and is recorded for good."
    )


def _report(audit: Audit, **boxes: Any) -> str:
    with TemporaryDirectory() as folder:
        issued = audit.report(Path(folder, "report.zip"), **_selection(**boxes))
    return f"Report {issued['id'].iloc[0]} is issued. Download it below."


def _verify() -> None:
    words.section("Verify a report", detail="Any covaudit report, from this store or another.")
    left, right = st.columns(2)
    report = left.file_uploader("Report (zip)", type="zip")
    keys = right.file_uploader(
        "The issuer's public key, and any reviewer's", accept_multiple_files=True
    )
    if not st.button("Verify", disabled=report is None) or report is None:
        return
    with st.spinner("Recomputing the figures"):
        public_key = [key.getvalue() for key in keys]
        result = session.audit().verify_report(report, public_key=public_key)
    tone: words.Tone = "bad" if result.failed else "good" if result.authentic else "warning"
    words.notice(f"{report.name} says: {result.subject}", result.conclusion, tone=tone)
    rows = [(answer.question, answer.word, answer.detail) for answer in result.answers]
    widgets.plain_table(["Check", "Answer", "Detail"], rows)
