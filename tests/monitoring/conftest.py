import pytest
from receivers import SECRET, Receiver


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    with Receiver() as listening:
        yield listening
