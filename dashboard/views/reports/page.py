"""The Reports page: issue a report, download an issued one, and verify an upload."""

from datetime import date, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actors import Role
from covaudit.legacy.selection import TRACK_KEYS
from covaudit.store.reports import file_name
from covaudit.text.export import records

from ... import picker, session, widgets, words

_COLUMNS = {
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
        with words.calmly():
            _download(issued)
    if has_store and len(tracks := session.cached(picker.track_names)):
        with words.calmly():
            _issue(tracks)
    with words.calmly():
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
    widgets.table(issued.assign(issued_at=times), labels=_COLUMNS)
    by_number = {one["id"]: one for one in records(issued)}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        number = st.selectbox(
            "Report", list(by_number), format_func=lambda n: _title(by_number[n]), width=380
        )
        st.download_button(
            "Download zip",
            partial(_zip_of, session.audit(), number),
            file_name=file_name(number, by_number[number]["since"], by_number[number]["until"]),
            mime="application/zip",
            on_click="ignore",
            icon=":material/download:",
            help="The report as it was issued, with its rows as they stood then.",
        )


def _title(report: dict[str, Any]) -> str:
    return f"{report['id']}: {report['since']} to {report['until']}, {report['status']}"


def _zip_of(audit: Audit, number: int) -> bytes:
    with TemporaryDirectory() as folder:
        audit.rebuild_report(number, path := Path(folder, "report.zip"))
        return path.read_bytes()


def _issue(tracks: pd.DataFrame) -> None:
    audit = session.audit()
    signing = (
        "It is signed with the key that the settings name."
        if audit.settings.reports.key_file
        else "It will be unsigned: name a key_file under [reports] in the settings to sign it."
    )
    words.section("Issue a report", detail=f"Every report is recorded for good. {signing}")
    first, last = (
        date.fromisoformat(tracks["first_day"].min()),
        date.fromisoformat(tracks["last_day"].max()),
    )
    month_end = (last + timedelta(days=1)).replace(day=1) - timedelta(days=1)
    until = month_end if month_end >= first else last
    limits: dict[str, Any] = {
        "min_value": first.replace(month=1, day=1),
        "max_value": date(last.year + 1, 12, 31),
    }
    with st.form("issue"):
        left, right = st.columns(2)
        since = left.date_input("First day", until.replace(day=1), format="YYYY-MM-DD", **limits)
        until = right.date_input("Last day", until, format="YYYY-MM-DD", **limits)
        with st.container(horizontal=True):
            where = {key: picker.pick_several(tracks, key) for key in TRACK_KEYS}
        allowed = session.may(Role.OPERATOR)
        asked = st.form_submit_button(
            "Issue report",
            type="primary",
            disabled=not allowed,
            help=None if allowed else "This takes the operator role.",
        )
    if asked:
        with st.spinner("Issuing the report"), TemporaryDirectory() as folder:
            made = audit.report(Path(folder, "report.zip"), where=where, since=since, until=until)
        words.done(f"Report {made['id'].iloc[0]} is issued. Download it below.")


def _verify() -> None:
    words.section("Verify a report", detail="Any covaudit report, from this store or another.")
    left, right = st.columns(2)
    report = left.file_uploader("Report (zip)", type="zip")
    key = right.file_uploader("The issuer's public key (optional)")
    if not st.button("Verify", disabled=report is None) or report is None:
        return
    from covaudit.report.verification import verify

    with st.spinner("Recomputing the figures"):
        found = verify(report, public_key=key.getvalue() if key else None)
    words.notice(
        found.conclusion, tone="bad" if found.failed else "good" if found.authentic else "warning"
    )
    rows = [(one.question, one.word, one.detail) for one in found.answers]
    widgets.plain_table(["Check", "Answer", "Detail"], rows)
