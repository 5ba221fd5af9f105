"""What Streamlit runs for each visit and click: the sign-in gate, the menu, and then the page."""

from pathlib import Path

import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.charts.palette import AMBER
from covaudit.dashboard import forms, links, session, signin, words
from covaudit.dashboard.views.alerts import delivery
from covaudit.dashboard.words import draw, tag
from covaudit.demo import is_simulated
from covaudit.memory import release_memory

_FOLDER = Path(__file__).parent
_WITHOUT_DATA = ("Data", "Planner", "Reports")


def run() -> None:
    logo = str(_FOLDER / "logo.svg")
    st.set_page_config(page_icon=logo, layout="wide")
    st.html(_FOLDER / "style.css")
    st.logo(logo, size="large")
    # The menu comes first, since Streamlit forgets the page of a link if a run ends without it.
    current = st.navigation([links.page(name) for name in links.ICONS], position="top")
    st.set_page_config(page_title=f"{current.title} · covaudit")
    links.enter(current.title)
    with words.errors_shown():
        session.act_as(signin.current_actor(session.shared_audit(), on_refusal=forms.drop_clicks))
        # Containers, so that a message coming or going does not redraw what is under it.
        with st.container(gap=None):
            script = (_FOLDER / "links.js").read_text(encoding="utf-8")
            st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)
            forms.perform_clicked(current.title)
        with st.container(gap=None):
            delivery.banner()
        has_tracks, simulated = session.cached(_contents)
        if not has_tracks and current.title not in _WITHOUT_DATA:
            st.switch_page(links.page("data"))
        if simulated:
            draw(tag("span", "Simulated data", kind="badge demo", tone=AMBER))
        current.run()
    release_memory()


def _contents(audit: Audit) -> tuple[bool, bool]:
    """Whether the store has any track, and whether it holds the demo."""
    if not audit.has_store():
        return False, False
    loads = audit.loads()
    standing = loads["source"][loads["status"] == "standing"]
    return audit.has_tracks(), any(map(is_simulated, standing))


run()
