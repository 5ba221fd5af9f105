"""From an uploaded file to a load: preview, mapping, a dry run, and then the real one.

Only the uploaded bytes are read. No box here takes a path or an address.
"""

import re
import zoneinfo
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.actions.loads import parse_options
from covaudit.actors import Role
from covaudit.errors import InputError
from covaudit.ingest.loading.loader import Outcome
from covaudit.ingest.mapping.layouts import ROLES
from covaudit.ingest.parsed import Options
from covaudit.ingest.readers.preview import first_rows
from covaudit.ingest.sources import bytes_source
from covaudit.text import loads as load_words

from .. import links, session, widgets, words
from ..markup import draw, tag
from ..widgets import Figure

_USUAL_ROLES = (
    *("target_time", "lower", "upper", "actual", "level"),
    *("series", "model", "horizon", "issued_at"),
)
_WORDS = {"lower": "Lower bound", "upper": "Upper bound", "timezone": "Time zone", "utc": "UTC"}
_CONSTANTS = {"level": "0.9", "series": "North", "model": "gbm", "horizon": "day-ahead"}
_ENCODINGS = ("utf-8", "utf-16", "cp1252", "cp1250", "cp1251", "shift_jis", "gb18030", "euc_kr")
_zones = cache(lambda: sorted(zoneinfo.available_timezones() - {"localtime"}))


def render() -> None:
    if not session.may(Role.OPERATOR):
        words.notice("Loading data takes the operator role.")
        return
    done = st.session_state.get("uploads", 0)
    if done:
        links.page_link("See the coverage on the overview →", links.HOME)
    upload = st.file_uploader(
        "Forecasts, actuals or both: CSV, TSV, Parquet, xlsx or JSON", key=f"upload.{done}"
    )
    if upload is None:
        return
    file = _File(upload.file_id, upload.name, upload.getvalue())
    above = st.container()
    with st.expander("Adjust the mapping", expanded=True):
        columns, declarations = st.container(), st.container()
    try:
        with declarations:
            options = _declared(file.id)
        rows = session.ask(_first_rows, file, options)
        with columns:
            options = _mapped(file.id, options, list(rows.columns))
        with above:
            words.section(f"The first rows of {file.name}")
            widgets.table(rows)
            with st.spinner("Reading the file…"):
                outcome = session.ask(_load, file, options, dry_run=True)
    except InputError as error:
        hint = ["Each option named here has a box below."] * ("--" in str(error))
        with above:
            words.notice(str(error), *hint, tone="warning")
        return
    with above, words.calmly():
        _rehearsal(outcome)
        if st.button("Load", type="primary", icon=":material/upload:"):
            with st.spinner("Loading…"):
                load = _load(session.audit(), file, options, dry_run=False).load
            st.session_state["uploads"] = done + 1
            words.done(
                f"{file.name} is load {load.id}: {load.loaded:,} rows loaded, "
                f"{load.duplicate:,} duplicate, {load.rejected:,} rejected."
            )


@dataclass(frozen=True)
class _File:
    id: str
    name: str
    content: bytes = field(repr=False)


def _first_rows(audit: Audit, file: _File, options: Options) -> pd.DataFrame:
    return first_rows(file.content, file.name, options)


def _load(audit: Audit, file: _File, options: Options, *, dry_run: bool) -> Outcome:
    source = bytes_source(file.content, file.name, options)
    return audit.load([source], options, dry_run=dry_run)[-1]


def _label(option: str) -> str:
    """With the option of `covaudit ingest`, since that is what a refusal names."""
    name = option.split()[-1]
    return f"{_WORDS.get(name) or re.sub('[-_]', ' ', name).capitalize()} `--{option}`"


def _declared(file: str) -> Options:
    def pick(option: str, values: Sequence[str]) -> Any:
        key = f"{file}.{option}"
        return st.selectbox(_label(option), values, None, key=key, placeholder="Automatic")

    def text(option: str, example: str) -> str | None:
        key, hint = f"{file}.{option}", f"such as {example}"
        return (
            st.text_input(_label(option), key=key, placeholder=hint, max_chars=200).strip() or None
        )

    words.say("Values that the file does not hold, and how to read it", quiet=True)
    with st.grid(5, vertical_alignment="bottom"):
        constants = {role: text(f"set {role}", example) for role, example in _CONSTANTS.items()}
        declared: dict[str, Any] = {
            "timezone": pick("timezone", _zones()),
            "utc": st.checkbox(
                _label("utc"), key=f"{file}.utc", help="Stamps without an offset are UTC."
            ),
            "unit": text("unit", "MW"),
            "date_order": pick("date-order", ("dmy", "mdy")),
            "decimal": pick("decimal", (".", ",")),
        }
    with st.expander("More options", type="compact"), st.grid(4):
        for role, example in (("lower_quantile", "0.05"), ("upper_quantile", "0.99")):
            constants[role] = text(f"set {role}", example)
        declared |= {
            "forecast_stamps": pick("forecast-stamps", ("start", "end")),
            "actual_stamps": pick("actual-stamps", ("start", "end")),
            "period": text("period", "15m"),
            "sheet": text("sheet", "Sheet2"),
            "encoding": pick("encoding", _ENCODINGS),
        }
        with st.container():
            declared["nowcasts"] = st.checkbox(_label("nowcasts"), key=f"{file}.nowcasts")
            declared["strict"] = st.checkbox(_label("strict"), key=f"{file}.strict")
    return parse_options(set={role: v for role, v in constants.items() if v}, **declared)


def _mapped(file: str, options: Options, header: list[str]) -> Options:
    def column(role: str) -> str | None:
        chosen = st.multiselect(
            _label(f"map {role}"),
            [*header, ""],
            format_func=lambda name: name or "(no column)",
            max_selections={"series": None, "target_time": 2}.get(role, 1),
            key=f"{file}.map.{role}",
            placeholder="Automatic",
            select_all=False,
        )
        return ",".join(filter(None, chosen)) if chosen else None

    words.say("Which column is what", quiet=True)
    with st.grid(5):
        mapping = {role: column(role) for role in _USUAL_ROLES}
        groups = st.multiselect(_label("group"), header, key=f"{file}.group", placeholder="None")
    with st.expander("More roles", type="compact"), st.grid(5):
        mapping |= {role: column(role) for role in ROLES if role not in mapping}
    chosen = {role: names for role, names in mapping.items() if names is not None}
    return replace(options, map=chosen, group=tuple(groups))


def _rehearsal(outcome: Outcome) -> None:
    load = outcome.load
    words.section("What loading it would do", detail="Nothing has been written yet.")
    widgets.figures(
        Figure("Would be loaded", f"{load.loaded:,}", "rows that bring something new"),
        Figure("Duplicate", f"{load.duplicate:,}", "rows that the store has already"),
        Figure("Rejected", f"{load.rejected:,}", "rows kept aside, with the reason"),
    )
    draw(tag("pre", "\n".join(load_words.summary([outcome]))))
    if lines := load_words.rejections(outcome, kept=False):
        words.notice("\n".join(lines), tone="warning")
    for finding in outcome.findings:
        samples = [tag("span", "\n".join(finding.samples), kind="quiet")] * bool(finding.samples)
        words.notice(finding.message, *samples, tone="bad" if finding.grave else "info")
