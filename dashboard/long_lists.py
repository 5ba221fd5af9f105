"""Choosing among very many values. A browser takes seconds to open a list of 50,000."""

from collections.abc import Sequence

import streamlit as st

MOST_OFFERED = 1000


def searchable(label: str, options: Sequence[str], chosen: str | None) -> tuple[str, Sequence[str]]:
    """A select box's label and options. A long list gets a search box, and its label counts."""
    if len(options) <= MOST_OFFERED:
        return label, options
    search = st.text_input(f"Find among {len(options):,}", key=f"find.{label}", type="search")
    text = (search or "").strip().casefold()
    matches = [option for option in options if text in option.casefold()]
    offered = matches[:MOST_OFFERED]
    count = (
        f"first {MOST_OFFERED:,} of {len(matches):,}"
        if matches != offered
        else f"{len(matches):,} found"
    )
    current = [] if chosen is None or chosen in offered else [chosen]
    return f"{label} ({count})", [*current, *offered]


def multiselect(label: str, options: Sequence[str]) -> list[str]:
    """For a form, where a search box cannot act. The action refuses a name that is mistyped."""
    cut = len(options) > MOST_OFFERED
    if cut:
        label += f" (first {MOST_OFFERED:,} of {len(options):,}; type any other)"
    return st.multiselect(label, options[:MOST_OFFERED], placeholder="All", accept_new_options=cut)
