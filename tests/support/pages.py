"""The dashboard without a browser, through Streamlit's AppTest."""

import html
import re
from importlib import resources

import pytest


@pytest.fixture
def open_page(monkeypatch):
    """`open_page(store, "track", series="north")` runs that page as a link would."""
    import streamlit as st
    from streamlit.testing.v1 import AppTest
    from streamlit.util import calc_hash

    def open_page(store, name="overview", **query):
        monkeypatch.setenv("COVAUDIT_STORE", str(store))
        app = AppTest.from_file(
            str(resources.files("covaudit.dashboard") / "app.py"), default_timeout=120
        )
        app._page_hash = calc_hash(name)  # AppTest can only switch to pages that are files
        app.query_params.update(query)
        app.run()
        assert not app.exception, app.exception
        return app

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
