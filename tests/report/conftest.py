import pytest


@pytest.fixture
def undrawn(monkeypatch):
    """Leaves out the charts and the PDF, which take most of a small report's time."""
    from covaudit.report.render import charts, rendering

    monkeypatch.setattr(charts, "_svg", lambda *_: "<svg></svg>")
    monkeypatch.setattr(rendering, "_pdf", lambda *_: b"")
