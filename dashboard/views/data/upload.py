"""From an uploaded file to a load: preview, mapping, a dry run, and then the real one.

Only the uploaded bytes are read. No box here takes a path or an address.
"""

import re
from dataclasses import replace

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actions.loads import LoadResult
from covaudit.actors import Role
from covaudit.errors import InputError
from covaudit.settings.load_options import MOST_COLUMNS, ROLES, Interface, LoadOption, LoadOptions
from covaudit.text import loads as load_words

from ... import links, session, widgets, words
from ...widgets import KeyFigure
from ...words import draw, tag

_VALUE_ROLES = ("target_time", "lower", "upper", "actual", "level")
_USUAL_ROLES = (*_VALUE_ROLES, "series", "model", "horizon", "issued_at")
_WORDS = {"lower": "Lower bound", "upper": "Upper bound", "timezone": "Time zone", "utc": "UTC"}
_CONSTANTS = {"level": "0.9", "series": "North", "model": "gbm", "horizon": "day-ahead"}


def render() -> None:
    if not session.has_role(Role.OPERATOR):
        words.notice("Loading data takes the operator role.")
        return
    uploads = st.session_state.get("uploads", 0)
    if uploads:
        links.page_link("See the coverage on the overview →", links.HOME)
    upload = st.file_uploader(
        "Forecasts, actuals or both: CSV, TSV, Parquet, xlsx or JSON", key=f"upload.{uploads}"
    )
    if upload is None:
        return
    file_id, name, content = upload.file_id, upload.name, upload.getvalue()

    # The id stands for the bytes in the keys of the cache.
    def first_rows(audit: Audit, file_id: str, options: LoadOptions) -> pd.DataFrame:
        return audit.preview_upload(content, name, options)

    def dry_run(audit: Audit, file_id: str, options: LoadOptions) -> LoadResult:
        return audit.load_upload(content, name, options, dry_run=True)

    above = st.container()
    with st.expander("Adjust the mapping", expanded=True):
        columns, declarations = st.container(), st.container()
    try:
        with declarations:
            options = _declared(file_id)
        rows = session.cached(first_rows, file_id, options)
        with columns:
            options = _mapped(file_id, options, list(rows.columns))
        with above:
            words.section(f"The first rows of {name}")
            widgets.table(rows)
            with st.spinner("Reading the file…"):
                result = session.cached(dry_run, file_id, options)
    except InputError as error:
        hint = ["Each option named here has a box below."] * ("--" in str(error))
        with above:
            words.notice(str(error), *hint, tone="warning")
        return
    with above, words.errors_shown():
        _show_dry_run(result)
        if st.button("Load", type="primary", icon=":material/upload:"):
            with st.spinner("Loading…"):
                load = session.audit().load_upload(content, name, options, dry_run=False).load
            st.session_state["uploads"] = uploads + 1
            words.rerun_with(
                f"{name} is load {load.id}: {load.loaded:,} rows loaded, "
                f"{load.duplicate:,} duplicate, {load.rejected:,} rejected."
            )


def _label(option: str) -> str:
    """With the option of `covaudit ingest`, since that is what a refusal names."""
    name = option.split()[-1]
    return f"{_WORDS.get(name) or re.sub('[-_]', ' ', name).capitalize()} `--{option}`"


def _declared(file: str) -> LoadOptions:
    """The boxes that need no header: constants, and the options that take one value."""

    def constants(examples: dict[str, str]) -> dict[str, str]:
        texts = {role: _text_box(file, f"set {role}", text) for role, text in examples.items()}
        return {role: text for role, text in texts.items() if text}

    options = [o for o in LoadOptions.offered(Interface.DATA_PAGE) if not o.is_repeatable]
    words.aside("Values that the file does not hold, and how to read it")
    with st.grid(5, vertical_alignment="bottom"):
        values = constants(_CONSTANTS)
        given = {option.name: _box(file, option) for option in options if option.common}
    with st.expander("More options", type="compact"), st.grid(4, vertical_alignment="bottom"):
        values |= constants({"lower_quantile": "0.05", "upper_quantile": "0.99"})
        given |= {option.name: _box(file, option) for option in options if not option.common}
    return LoadOptions.parse(set=values, **given)


def _box(file: str, option: LoadOption) -> str | bool | None:
    name = option.flag.removeprefix("--")
    key = f"{file}.{name}"
    if option.is_switch:
        return st.checkbox(_label(name), option.default, key=key, help=option.help)
    if choices := option.suggestions() if option.suggestions else option.choices:
        return st.selectbox(_label(name), choices, None, key=key, placeholder="Automatic")
    return _text_box(file, name, option.example)


def _text_box(file: str, name: str, example: str) -> str | None:
    hint = f"such as {example}" if example else None
    text = st.text_input(_label(name), key=f"{file}.{name}", placeholder=hint, max_chars=200)
    return text.strip() or None


def _mapped(file: str, options: LoadOptions, header: list[str]) -> LoadOptions:
    """The boxes that choose among the header's columns."""

    def column(role: str) -> str | None:
        chosen = st.multiselect(
            _label(f"map {role}"),
            [*header, ""],
            format_func=lambda name: name or "(no column)",
            max_selections=MOST_COLUMNS.get(role, 1),
            key=f"{file}.map.{role}",
            placeholder="Automatic",
            select_all=False,
        )
        return ",".join(filter(None, chosen)) if chosen else None

    words.aside("Which column is what")
    with st.grid(5):
        mapping = {role: column(role) for role in _USUAL_ROLES}
        groups = st.multiselect(_label("group"), header, key=f"{file}.group", placeholder="None")
    with st.expander("More roles", type="compact"), st.grid(5):
        mapping |= {role: column(role) for role in ROLES if role not in mapping}
    chosen = {role: names for role, names in mapping.items() if names is not None}
    return replace(options, map=chosen, group=tuple(groups))


def _show_dry_run(result: LoadResult) -> None:
    load = result.load
    words.section("What loading it would do", detail="Nothing has been written yet.")
    widgets.key_figures(
        KeyFigure("Would be loaded", f"{load.loaded:,}", "rows that bring something new"),
        KeyFigure("Duplicate", f"{load.duplicate:,}", "rows that the store has already"),
        KeyFigure("Rejected", f"{load.rejected:,}", "rows kept aside, with the reason"),
    )
    draw(tag("pre", "\n".join(load_words.summary([result]))))
    if lines := load_words.rejections(result, kept=False):
        words.notice("\n".join(lines), tone="warning")
    for finding in result.findings:
        samples = [words.quiet("\n".join(finding.samples))] * bool(finding.samples)
        words.notice(finding.message, *samples, tone="bad" if finding.grave else "info")
