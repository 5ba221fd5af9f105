"""From an uploaded file to a load: preview, mapping, a dry run, and then the real one.

Only the uploaded bytes are read. No box here takes a path or an address.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from covaudit.actions.audit import Audit
from covaudit.actions.loads import LoadResult
from covaudit.actors import Role
from covaudit.errors import ChangedError, InputError
from covaudit.settings.load_options import LoadOptions
from covaudit.text import loads as load_words

from ... import forms, links, session, widgets, words
from ...box_names import box_label, error_text, page_text
from ...widgets import KeyFigure
from ...words import draw, tag
from . import mapping


@dataclass
class Upload:
    """A visitor's upload. Streamlit's own box forgets it as soon as another page is opened."""

    file: UploadedFile | None = None
    turn: int = 0  # a new one empties the box
    loads: int = 0

    def take(self, key: str) -> None:
        self.file = st.session_state[key]

    def drop(self) -> None:
        self.file, self.turn = None, self.turn + 1


def current() -> Upload:
    upload: Upload = st.session_state.setdefault("upload", Upload())
    return upload


def render() -> None:
    if not session.has_role(Role.OPERATOR):
        words.notice("Loading data takes the operator role.")
        return
    upload = current()
    if upload.loads:
        links.page_link("See the coverage on the overview →", links.HOME)
    label, key = "Forecasts, actuals or both: CSV, TSV, Parquet, xlsx or JSON", f"file{upload.turn}"
    in_box = st.file_uploader(label, key=key, on_change=upload.take, args=(key,))
    if upload.file is None:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        if in_box is None:
            words.say(f"{upload.file.name} is still here, and has not been loaded.")
            st.button("Put it away", on_click=upload.drop)
    _rehearse(upload, upload.file)


def _rehearse(upload: Upload, file: UploadedFile) -> None:
    # The id stands for the bytes in the keys of the cache.
    def first_rows(audit: Audit, file_id: str, options: LoadOptions) -> pd.DataFrame:
        return audit.preview_upload(file.getvalue(), file.name, options)

    def dry_run(audit: Audit, file_id: str, options: LoadOptions) -> LoadResult:
        return audit.load_upload(file.getvalue(), file.name, options, dry_run=True)

    above = st.container()
    with st.expander("Adjust the mapping", expanded=True):
        columns, declarations = st.container(), st.container()
    try:
        with declarations:
            options = mapping.declared(file.file_id)
        rows = session.cached(first_rows, file.file_id, options)
        with columns:
            options = mapping.mapped(file.file_id, options, list(rows.columns))
        with above:
            words.section(f"The first rows of {file.name}")
            widgets.table(rows)
            with st.spinner("Reading the file…"):
                result = session.cached(dry_run, file.file_id, options)
    except InputError as error:
        with above:
            words.notice(error_text(error), tone="warning")
        return
    with above:
        _show_dry_run(result)
        load = partial(_load, upload, file, options, result, mapping.box_values(file.file_id))
        with forms.form(f"load.{file.file_id}", forms.Subject("series")) as form:
            form.button("Load", load, type="primary", icon=":material/upload:")


def _counts(result: LoadResult) -> str:
    load = result.load
    counts = (
        f"{load.loaded:,} rows loaded, {load.duplicate:,} duplicate, {load.rejected:,} rejected"
    )
    return counts + (f", {load.revised:,} actuals revised" if load.revised else "")


def _load(
    upload: Upload,
    file: UploadedFile,
    options: LoadOptions,
    shown: LoadResult,
    boxes: dict[str, Any],
    audit: Audit,
) -> str:
    def as_shown(result: LoadResult) -> None:
        if _counts(result) != _counts(shown):
            raise ChangedError(
                f"The store has changed since you looked, and {file.name} would now give "
                f"{_counts(result)}. Nothing was done. Look again, and load it if you still want."
            )

    if mapping.box_values(file.file_id) != boxes:
        raise ChangedError("A box has changed since the dry run, so nothing was done. Look again.")
    result = audit.load_upload(file.getvalue(), file.name, options, check=as_shown)
    upload.drop()
    upload.loads += 1
    return f"{file.name} is load {result.load.id}: {_counts(result)}."


def _show_dry_run(result: LoadResult) -> None:
    load, audit = result.load, session.audit()
    has_rows = audit.has_store() and "standing" in set(session.cached(Audit.loads)["status"])
    repeated = "rows that repeat others in the file" + " or in the store" * has_rows
    words.section("What loading it would do", detail="Nothing has been written yet.")
    widgets.key_figures(
        KeyFigure("Would be loaded", f"{load.loaded:,}", "rows that bring something new"),
        KeyFigure("Duplicate", f"{load.duplicate:,}", repeated),
        KeyFigure("Rejected", f"{load.rejected:,}", "rows kept aside, with the reason"),
        KeyFigure("Revised", f"{load.revised:,}", "stored actuals that get another value"),
    )
    draw(tag("pre", "\n".join(map(page_text, load_words.summary([result])))))
    if result.tracks and not {"actual", "label"} & result.reading.taken.keys():
        words.notice(
            "No column is taken as the actual, so these forecasts are scored only by actuals "
            f"from another load. If the file has them, choose “{box_label('map', 'actual')}”.",
            tone="warning",
        )
    if lines := load_words.rejections(result, kept=False):
        words.notice("\n".join(map(page_text, lines)), tone="warning")
    for finding in result.findings:
        samples = [words.quiet("\n".join(finding.samples))] * bool(finding.samples)
        words.notice(page_text(finding.message), *samples, tone="bad" if finding.grave else "info")
