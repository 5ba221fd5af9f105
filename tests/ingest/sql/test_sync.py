from dataclasses import dataclass

import pytest

from covaudit.ingest.sql import sync
from covaudit.settings import sources
from covaudit.settings.load_options import LoadOptions

# The start of the digest that 0.2.0 stored for each.
STORED = [
    ({}, "05d46a971ca252e3"),
    ({"group": "area", "set": {"level": 0.9}}, "f0dcbc23abb7484c"),
    ({"group": ["area"], "set": {"level": "0.9"}}, "f6a648caf129cbf2"),
    (
        {"stamps": "end", "utc": True, "timezone": "Asia/Tokyo"}
        | {"map": {"actual": "mw"}, "watermark": "id"},
        "188f26372497b66f",
    ),
]


def digest(kind=sources.SourceSettings, **settings):
    entry = kind(name="log", url="sqlite:///log.db", table="log", **settings)
    return sync.definition_of(entry, sync.open_database(entry))[:16]


@pytest.mark.parametrize(("settings", "stored"), STORED)
def test_the_digest_of_a_sources_settings_is_the_released_one(settings, stored):
    assert digest(**settings) == stored


def test_a_later_option_changes_the_digest_only_once_it_is_set(monkeypatch):
    @dataclass(frozen=True)
    class LaterOptions(LoadOptions):
        trim: bool = False

    class LaterSettings(sources.SourceSettings):
        trim: bool = False

    monkeypatch.setattr(sync, "LoadOptions", LaterOptions)
    monkeypatch.setitem(sources._FIELDS, "trim", (bool, False))
    assert digest(LaterSettings) == STORED[0][1]
    assert digest(LaterSettings, trim=True) != STORED[0][1]
