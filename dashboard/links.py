"""The pages, links between them, and widgets whose value lives in the address."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial
from importlib import import_module
from typing import Any
from urllib.parse import urlencode

import pandas as pd
import streamlit as st
from markupsafe import Markup
from streamlit.navigation.page import Page

from covaudit.errors import InputError
from covaudit.labels import TRACK_KEYS

from .words import tag

EARLIEST, LATEST = date(1800, 1, 1), date(2200, 1, 1)
HOME = "overview"
ICONS = {
    HOME: "dashboard",
    "track": "show_chart",
    "alerts": "notifications",
    "recalibrate": "tune",
    "compare": "compare_arrows",
    "review": "fact_check",
    "planner": "calculate",
    "reports": "description",
    "data": "database",
}
PAGE_NUMBERS = ("page", "pools")
MOST_OFFERED = 1000  # a browser takes seconds to open a list of 50,000


def page(name: str) -> Page:
    def render() -> None:
        import_module(f".views.{name}.page", __package__).render()

    icon = f":material/{ICONS[name]}:"
    return st.Page(render, title=name.title(), icon=icon, url_path=name, default=name == HOME)


def track_query(row: Any) -> dict[str, str]:
    """What names the track of a table's row, both in an address and as `where`."""
    return {key: "" if pd.isna(row[key]) else str(row[key]) for key in TRACK_KEYS}


def address(name: str, query: Mapping[str, str] | None = None) -> str:
    """Relative, so that it holds behind a proxy's prefix."""
    return f"./{'' if name == HOME else name}{'?' if query else ''}{urlencode(query or {})}"


def link(text: object, name: str, query: Mapping[str, str] | None = None) -> Markup:
    """A link inside a sentence or a cell. Its text may be a user's."""
    return tag("a", text, href=address(name, query))


def page_link(label: str, name: str, query: Mapping[str, str] | None = None) -> None:
    """A link that stands alone. Its label is Markdown, so it takes fixed words only."""
    st.page_link(page(name), label=label, query_params=dict(query or {}))


def parameters(*names: str) -> dict[str, str]:
    """Those of these that the address has, for a link that keeps them."""
    return {name: st.query_params[name] for name in names if name in st.query_params}


def set_parameter(name: str, value: object) -> None:
    if value:
        st.query_params[name] = value if isinstance(value, list) else str(value)
    else:
        st.query_params.pop(name, None)


def pinned(name: str, default: str) -> str:
    """The default as it was when the page was opened, so that others' work cannot move a choice."""
    pins: dict[str, str] = st.session_state["pins"][1]
    return pins.setdefault(name, default)


def enter(page: str) -> None:
    """Each run tells which page it draws."""
    if st.session_state.get("pins", ("",))[0] != page:
        st.session_state["pins"] = page, {}


def _bind(parameter: str, value: object) -> dict[str, Any]:
    """Streamlit's own binding drops a value that it does not know, and one that the page before
    had bound too, and shows another view."""
    key = f"address.{parameter}"
    st.session_state[key] = value
    return {"key": key, "on_change": partial(_write, parameter, key)}


def _write(parameter: str, key: str) -> None:
    """Puts a box's value in the address. Any box but a page number goes back to the first page."""
    stale = {parameter} if parameter in PAGE_NUMBERS else {parameter, *PAGE_NUMBERS}
    kept = {name: st.query_params.get_all(name) for name in st.query_params if name not in stale}
    chosen = st.session_state[key]
    given = {parameter: chosen if isinstance(chosen, list) else str(chosen)} if chosen else {}
    st.query_params.from_dict(kept | given)


def select_box(
    label: str, parameter: str, options: Sequence[str], default: str | None = None, **widget: Any
) -> str | None:
    """A select box for `?parameter=`. Without a default it can be cleared, and then gives None."""
    requested = st.query_params.get(parameter) or default
    known = requested is None or requested in options
    binding = _bind(parameter, requested if known else None)
    index = None if default is None or not known else 0
    widget.setdefault("disabled", not options)
    label, options = searchable(label, options, requested if known else None)
    st.selectbox(label, options, index, **binding, **widget)
    if not known:
        raise InputError(
            f"This link asks for {parameter} {requested!r}, which is not here. Choose one."
        )
    return requested


def lenient_select_box(
    label: str, parameter: str, options: Sequence[str], default: str, **widget: Any
) -> str:
    """Falls back on the default, since a choice made for one track may not fit the next."""
    if st.query_params.get(parameter) not in options:
        set_parameter(parameter, None)
    return str(select_box(label, parameter, options, default=default, **widget))


def multiselect(label: str, parameter: str, options: Sequence[str], **widget: Any) -> list[str]:
    """A box for a repeated `?parameter=`."""
    requested = st.query_params.get_all(parameter)
    binding = _bind(parameter, [value for value in requested if value in options])
    st.multiselect(label, options, **binding, **widget)
    if unknown := [value for value in requested if value not in options]:
        raise InputError(f"This link asks for {parameter} {unknown[0]!r}, which is not here.")
    return requested


def text_box(label: str, parameter: str, **widget: Any) -> str:
    """A text box for `?parameter=`."""
    binding = _bind(parameter, st.query_params.get(parameter, ""))
    return str(st.text_input(label, **binding, **widget)).strip()


def switch(label: str, parameter: str) -> bool:
    """A toggle for `?parameter=`, which is on if the address has it."""
    return st.toggle(label, **_bind(parameter, parameter in st.query_params))


def tab_row(names: Sequence[str]) -> Sequence[Any]:
    """Tabs for `?tab=`. The first is open if this page has no such tab."""
    requested = st.query_params.get("tab")
    return st.tabs(names, **_bind("tab", requested if requested in names else names[0]))


def paged(table: pd.DataFrame, size: int, parameter: str) -> pd.DataFrame:
    """The rows of the page that `?parameter=` numbers."""
    pages, text = -(-len(table) // size), st.query_params.get(parameter, "")
    number = min(int(text[:9]), pages) or 1 if text.isdecimal() else 1
    if pages > 1:
        key = f"address.{parameter}.{number}"
        st.pagination(pages, default=number, key=key, on_change=partial(_write, parameter, key))
    return table.iloc[(number - 1) * size : number * size]


def day_parameter(parameter: str) -> date | None:
    text = st.query_params.get(parameter)
    try:
        requested = date.fromisoformat(text) if text else None
    except ValueError:
        requested = date.min
    if requested and not EARLIEST <= requested <= LATEST:
        raise InputError(f"{text!r} in this link is not a day. Write it as 2024-01-31.")
    return requested


def date_box(label: str, parameter: str, **widget: Any) -> date | None:
    """A date box for `?parameter=`, which may be left empty."""
    requested = day_parameter(parameter)
    binding = _bind(parameter, requested)
    st.date_input(label, None, EARLIEST, LATEST, format="YYYY-MM-DD", **binding, **widget)
    return requested


def past_day_box() -> date | None:
    """For `?day=`, which turns a whole page back to that day."""
    return date_box("As it stood on", "day", width=150, help="Leave empty for now.")


def searchable(label: str, options: Sequence[str], chosen: str | None) -> tuple[str, Sequence[str]]:
    """A select box's label and options. A long list gets a search box, and its label counts."""
    if len(options) <= MOST_OFFERED:
        return label, options
    search = st.text_input(f"Find among {len(options):,}", key=f"find.{label}", type="search")
    text = (search or "").strip().casefold()
    matches = [option for option in options if text in option.casefold()]
    offered = matches[:MOST_OFFERED]
    count = f"{len(matches):,} found"
    if matches != offered:
        count = f"first {MOST_OFFERED:,} of {len(matches):,}"
    current = [] if chosen is None or chosen in offered else [chosen]
    return f"{label} ({count})", [*current, *offered]
