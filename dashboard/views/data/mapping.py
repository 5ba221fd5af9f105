"""The boxes that say how to read an upload. They keep their values while other pages are open."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import streamlit as st

from covaudit.settings.load_options import (
    MOST_COLUMNS,
    NUMBER_ROLES,
    ROLES,
    Interface,
    LoadOption,
    LoadOptions,
)

from ... import words
from ...box_names import box_label

_VALUE_ROLES = ("target_time", "lower", "upper", "actual", "level")
_USUAL_ROLES = (*_VALUE_ROLES, "series", "model", "horizon", "issued_at")
_CONSTANTS = {"level": "0.9", "series": "North", "model": "gbm", "horizon": "day-ahead"}
_RARE_CONSTANTS = {
    "lower_quantile": "0.05",
    "upper_quantile": "0.99",
    "distribution": "normal",
    "target": "wk inc flu hosp",
}


def box_values(file: str) -> dict[str, Any]:
    """What the boxes of this file hold now."""
    state = st.session_state.to_dict()
    return {key: value for key, value in state.items() if key.startswith(f"{file}.")}


def _box(
    widget: Callable[..., Any], file: str, name: str, role: str = "", /, **options: Any
) -> Any:
    key = f"{file}.{name}.{role}"
    return widget(box_label(name, role), key=key, persist_state="session", **options)


def _text_box(file: str, name: str, role: str, example: str, hint: str | None = None) -> str | None:
    placeholder = f"such as {example}" if example else None
    text: str = _box(
        st.text_input, file, name, role, placeholder=placeholder, max_chars=200, help=hint
    )
    return text.strip() or None


def _option_box(file: str, option: LoadOption) -> object:
    name, hint = option.name, option.help
    if option.is_switch:
        return _box(st.checkbox, file, name, value=option.default, help=hint)
    if option.is_repeatable:
        typed = {"options": [], "accept_new_options": True, "placeholder": "None"}
        return _box(st.multiselect, file, name, help=hint, **typed)
    if choices := option.suggestions() if option.suggestions else option.choices:
        listed = {"options": choices, "index": None, "placeholder": "Automatic"}
        return _box(st.selectbox, file, name, help=hint, **listed)
    return _text_box(file, name, "", option.example, hint)


def _names_columns(option: LoadOption) -> bool:
    return option.is_repeatable and option.metavar == "COLUMN"


def declared(file: str) -> LoadOptions:
    """The boxes that need no header: constants, and the options that name no column."""

    def constants(examples: dict[str, str]) -> dict[str, str]:
        texts = {role: _text_box(file, "set", role, text) for role, text in examples.items()}
        return {role: text for role, text in texts.items() if text}

    offered = LoadOptions.offered(Interface.DATA_PAGE)
    options = [option for option in offered if not (option.is_mapping or _names_columns(option))]
    words.aside("Values that the file does not hold, and how to read it")
    with st.grid(5, vertical_alignment="bottom"):
        values = constants(_CONSTANTS)
        given = {option.name: _option_box(file, option) for option in options if option.common}
    with st.expander("More options", type="compact"), st.grid(4, vertical_alignment="bottom"):
        values |= constants(_RARE_CONSTANTS)
        given |= {option.name: _option_box(file, option) for option in options if not option.common}
    return LoadOptions.parse(set=values, **given)


def mapped(file: str, options: LoadOptions, header: list[str]) -> LoadOptions:
    """The boxes that choose among the header's columns."""

    negated = [f"-{name}" for name in header if f"-{name}" not in header]

    def column(role: str) -> str | None:
        chosen = _box(
            st.multiselect,
            file,
            "map",
            role,
            options=[*header, "", *negated * (role in NUMBER_ROLES)],
            format_func=lambda name: name or "(no column)",
            max_selections=MOST_COLUMNS.get(role, 1),
            placeholder="Automatic",
            select_all=False,
        )
        return ",".join(filter(None, chosen)) if chosen else None

    words.aside("Which column is what")
    with st.grid(5, vertical_alignment="bottom"):
        mapping = {role: column(role) for role in _USUAL_ROLES}
        kept: dict[str, Any] = {
            o.name: tuple(_box(st.multiselect, file, o.name, options=header, placeholder="None"))
            for o in filter(_names_columns, LoadOptions.offered(Interface.DATA_PAGE))
        }
    with st.expander("More roles", type="compact"), st.grid(5, vertical_alignment="bottom"):
        mapping |= {role: column(role) for role in ROLES if role not in mapping}
    chosen = {role: names for role, names in mapping.items() if names is not None}
    return replace(options, map=chosen, **kept)
