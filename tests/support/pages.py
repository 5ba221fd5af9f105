"""The dashboard without a browser, through Streamlit's AppTest."""

import html
import re
from importlib import resources

import pytest


def run_page(name="overview", **query):
    """Runs that page as a link would, on the store that the environment names."""
    from streamlit.testing.v1 import AppTest
    from streamlit.util import calc_hash

    script = resources.files("covaudit.dashboard") / "app.py"
    app = AppTest.from_file(str(script), default_timeout=120)
    app._page_hash = calc_hash(name)  # AppTest can only switch to pages that are files
    app.query_params.update(query)
    app.run()
    assert not app.exception, app.exception
    return app


@pytest.fixture
def open_page(monkeypatch):
    """`open_page(store, "track", series="north")` is `run_page` on that store."""
    import streamlit as st

    def open_page(store, name="overview", **query):
        monkeypatch.setenv("COVAUDIT_STORE", str(store))
        return run_page(name, **query)

    yield open_page
    st.cache_resource.clear()


def text_of(app):
    """What the page says in headings, sentences, notices, key figures and plain tables."""
    markup = " ".join(element.proto.body for element in app.main.get("html"))
    markup = re.sub(r"(?s)<script>.*?</script>", "", markup)
    spaced = re.sub(r"</(p|h\d|td|th|b|div|span)>", " ", markup)
    return " ".join(html.unescape(re.sub("<[^>]*>", "", spaced)).split())


def labelled(widgets, label):
    (found,) = (widget for widget in widgets if widget.label == label)
    return found
