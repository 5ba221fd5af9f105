"""The Reports page: issue a report, download an issued one, and verify an upload."""

from datetime import date, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actors import Role
from covaudit.labels import TRACK_KEYS
from covaudit.text.export import records

from ... import picker, session, widgets, words

_LABELS = {
    "id": "No.",
    "since": "From",
    "until": "To",
    "selection": "Selection",
    "status": "Status",
    "met": "Met",
    "not_met": "Not met",
    "inconclusive": "Inconclusive",
    "issued_at": "Issued",
    "preparer": "By",
    "signer": "Signing key",
    "superseded_by": "Superseded by",
}


def render() -> None:
    has_store = session.audit().store.exists()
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
    words.headline(
        f"Report {newest['id']}: {newest['met']:,} met, {newest['not_met']:,} not met, "
        f"{newest['inconclusive']:,} inconclusive",
        detail=f"The newest report covers {newest['since']} to {newest['until']}, and is "
        f"{newest['status']}. Inconclusive means that the data cannot tell.",
    )


def _download(issued: pd.DataFrame) -> None:
    times = pd.to_datetime(issued["issued_at"], utc=True)
    widgets.table(issued.assign(issued_at=times), labels=_LABELS)
    by_id = {report["id"]: report for report in records(issued)}
    titles = {n: "{id}: {since} to {until}, {status}".format_map(row) for n, row in by_id.items()}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        report_id = st.selectbox("Report", titles, format_func=titles.__getitem__, width=380)
        audit, report = session.audit(), by_id[report_id]
        st.download_button(
            "Download zip",
            partial(audit.report_zip, report_id),
            file_name=audit.report_file_name(report_id, report["since"], report["until"]),
            mime="application/zip",
            on_click="ignore",
            icon=":material/download:",
            help="The report as it was issued, with its rows as they stood then.",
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
    limits = first.replace(month=1, day=1), date(last.year + 1, 12, 31)
    with st.form("issue"):
        left, right = st.columns(2)
        since = left.date_input("First day", until.replace(day=1), *limits, format="YYYY-MM-DD")
        until = right.date_input("Last day", until, *limits, format="YYYY-MM-DD")
        with st.container(horizontal=True):
            where = {key: picker.pick_several(tracks, key) for key in TRACK_KEYS}
        disabled = not session.has_role(Role.OPERATOR)
        hint = "This takes the operator role." if disabled else None
        submitted = st.form_submit_button("Issue report", hint, type="primary", disabled=disabled)
    if submitted:
        with st.spinner("Issuing the report"), TemporaryDirectory() as folder:
            issued = audit.report(Path(folder, "report.zip"), where=where, since=since, until=until)
        words.rerun_with(f"Report {issued['id'].iloc[0]} is issued. Download it below.")


def _verify() -> None:
    words.section("Verify a report", detail="Any covaudit report, from this store or another.")
    left, right = st.columns(2)
    report = left.file_uploader("Report (zip)", type="zip")
    key = right.file_uploader("The issuer's public key (optional)")
    if not st.button("Verify", disabled=report is None) or report is None:
        return
    with st.spinner("Recomputing the figures"):
        public_key = key.getvalue() if key else None
        result = session.audit().verify_report(report, public_key=public_key)
    tone: words.Tone = "bad" if result.failed else "good" if result.authentic else "warning"
    words.notice(result.conclusion, tone=tone)
    rows = [(answer.question, answer.word, answer.detail) for answer in result.answers]
    widgets.plain_table(["Check", "Answer", "Detail"], rows)
