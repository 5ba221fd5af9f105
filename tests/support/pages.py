"""The dashboard without a browser, through Streamlit's AppTest."""

import html
import re
from importlib import resources

import pytest


def run_page(name="overview", app=None, /, **query):
    """Runs that page as a link would, on the environment's store, in a new tab or in `app`."""
    from streamlit.components.v2.component_manager import BidiComponentManager
    from streamlit.testing.v1 import AppTest
    from streamlit.util import calc_hash

    script = resources.files("covaudit.dashboard") / "app.py"
    app = app or AppTest.from_file(str(script), default_timeout=120)
    # Or each new tab would search every installed package for components, and we use none.
    app._bidi_component_manager = BidiComponentManager()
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


def text_of_every_tab(app):
    """Only the open tab is drawn, so each is opened in turn."""
    texts = [text_of(app)]
    for name in [tab.label for tab in app.tabs][1:]:
        app.query_params["tab"] = name
        assert not app.run().exception, app.exception
        texts.append(text_of(app))
    return " ".join(texts)


def labelled(widgets, label):
    (found,) = (widget for widget in widgets if widget.label == label)
    return found


def press(app, *labels):
    """Clicks these buttons in turn, and gives what the page then says."""
    for label in labels:
        labelled(app.button, label).click().run()
        assert not app.exception, app.exception
    return text_of(app)
