"""Charts, tables, key figures and downloads, alike on every page."""

import pickle
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import partial
from hashlib import sha256
from types import SimpleNamespace
from typing import NamedTuple, cast

import pandas as pd
import streamlit as st
from altair.utils import schemapi

from covaudit.charts.common import Chart
from covaudit.errors import InputError
from covaudit.text.export import to_csv
from covaudit.text.metrics import is_share

from . import links, session
from .words import draw, quiet, section, tag

_MOST_PHONE_COLUMNS = 3


class KeyFigure(NamedTuple):
    label: str
    value: str
    detail: str = ""
    help: str | None = None


def key_figures(*shown: KeyFigure) -> None:
    """A row of key figures."""
    tiles = []
    for figure in shown:
        lines = quiet(figure.label), tag("b", figure.value), quiet(figure.detail)
        tiles.append(tag("div", *lines, kind="tile", title=figure.help))
    draw(tag("div", *tiles, kind="tiles"))


def chart(draw: Callable[..., Chart], /, *arguments: object, alt: str, **options: object) -> None:
    """Shows `draw(*arguments, **options)`. `alt` says what that shows, for a screen reader."""
    digest = sha256()
    # Large arrays go to the digest as they are, without being copied into the pickle.
    given = draw.__module__, draw.__qualname__, arguments, options
    digest.update(pickle.dumps(given, 5, buffer_callback=lambda array: digest.update(array.raw())))
    _show_chart(session.revision(), digest.hexdigest(), alt, partial(draw, *arguments, **options))


@st.cache_resource(show_spinner=False, max_entries=64, ttl="1h")
def _show_chart(revision: str, digest: str, alt: str, _draw: Callable[[], Chart]) -> None:
    """Streamlit repeats what a cached function has shown."""
    drawing = _draw()
    # The browser would word a label for every point of a line, and read out only the first.
    drawing["config"] = {"line": {"aria": False}, "area": {"aria": False}}
    # Checking it against Vega-Lite's schema takes most of a chart's time, so a server does not.
    spec = SimpleNamespace(to_dict=partial(drawing.to_dict, validate=schemapi.DEBUG_MODE))
    st.altair_chart(cast(Chart, spec), width="stretch", alt=alt)


def table(
    frame: pd.DataFrame, labels: Mapping[str, str] | None = None, exact: bool = False
) -> None:
    """A sortable grid. `labels` chooses the columns and names them. Times keep their own clock.

    `exact` is for logged values, where rounding could make a miss look like a hit.
    """
    shown = frame[[name for name in labels or frame.columns if name in frame]]
    for name, stamps in shown.select_dtypes(["datetime", "datetimetz"]).items():
        shown[name] = stamps.dt.strftime("%Y-%m-%d %H:%M" + (" %Z" if stamps.dt.tz else ""))
    columns = {}
    for name in shown.columns:
        label = labels[name] if labels else None
        if name in ("id", "line") or not pd.api.types.is_any_real_numeric_dtype(shown[name]):
            columns[name] = st.column_config.Column(label)
            continue
        number_format = "%g" if exact else "localized"  # "plain" adds float noise of its own
        if name == "level" or is_share(name):
            shown[name] = shown[name] * 100
            number_format = "%g%%" if name == "level" else "%.1f%%"
        width = _full_width(shown[name], str(label or name)) if exact else None
        columns[name] = st.column_config.NumberColumn(label, format=number_format, width=width)
    st.dataframe(shown, column_config=columns, hide_index=True, placeholder="–")


def _full_width(numbers: "pd.Series[float]", label: str) -> int:
    """In pixels. The grid sizes a column by some of its rows, and cuts a longer number's front."""
    return 32 + 8 * max(len(str(text)) for text in (label, *numbers.dropna().unique()))


def utc_minutes(stamps: "pd.Series[str]") -> "pd.Series[str]":
    """The clock times of the store's own records, such as a check's."""
    return pd.to_datetime(stamps, utc=True).dt.strftime("%Y-%m-%d %H:%M UTC")


def timeline(steps: pd.DataFrame) -> None:
    """A line for each `step`, with its `actor`, when it was `at`, and any `note`."""
    lines = []
    for step in steps.assign(at=utc_minutes(steps["at"])).to_dict("records"):
        note = f": {step['note']}" if pd.notna(step["note"]) else "."
        what = f"{step['step'].capitalize()} ({step['actor']}){note}"
        lines.append(tag("li", quiet(step["at"]), " ", what))
    if lines:
        draw(tag("ol", *lines, kind="timeline"))


def plain_table(
    header: Sequence[str], rows: Sequence[Sequence[object]], *, numbers: Sequence[str] = ()
) -> None:
    """A short table whose cells may hold badges and links. `numbers` are set to the right."""
    kinds = ["number" if name in numbers else "" for name in header]

    def line(cell: str, values: Sequence[object]) -> object:
        cells = zip(values, kinds, header, strict=True)
        return tag("tr", *(tag(cell, v, kind=kind, data_label=name) for v, kind, name in cells))

    body = tag("tbody", *(line("td", row) for row in rows))
    # On a phone, each row of a wide table becomes a block of labelled cells.
    kind = "scroll wide" if len(header) > _MOST_PHONE_COLUMNS else "scroll"
    draw(tag("div", tag("table", tag("thead", line("th", header)), body), kind=kind))


def download(
    frame: pd.DataFrame | Callable[[], pd.DataFrame], name: str, *, label: str = "Download CSV"
) -> None:
    """The file is made on the click, in another thread: a function given here cannot use `st`."""
    stem = re.sub(r"[^\w.-]+", "-", name).strip("-.")[:120]
    st.download_button(
        label,
        lambda: to_csv(frame() if callable(frame) else frame).encode("utf-8-sig"),
        file_name=f"{stem}.csv",
        mime="text/csv",
        key=f"download.{name}",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )


def day_box(label: str, default: date | None = None, *, key: str, help: str | None = None) -> None:
    """A form's date, for `checked_days`. A day that the box itself refused would not be sent, and
    the form would go ahead with the one before."""
    st.date_input(label, default, date.min, date.max, key=key, help=help, format="YYYY-MM-DD")


def checked_days(first: date | None, last: date | None) -> tuple[date, date]:
    if first is None or last is None:
        raise InputError("Give the first day and the last day.")
    if first > last:
        raise InputError(f"The first day, {first}, is after the last day, {last}. Swap them.")
    if first < links.EARLIEST or last > links.LATEST:
        raise InputError(f"Days run from {links.EARLIEST} to {links.LATEST}. Check the year.")
    return first, last


def section_with_download(title: str, detail: str, frame: pd.DataFrame, name: str) -> None:
    """A chart's heading, with the figures behind it one click away."""
    with st.container(horizontal=True, wrap=False):
        section(title, detail=detail)
        download(frame, name, label="CSV")
