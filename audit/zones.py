"""Time zone rules. They come from the tzdata package alone, or from a report that sealed them.

`zoneinfo` would prefer the machine's rules, and two machines would then count different days.
"""

import struct
from collections.abc import Sequence
from functools import cache
from importlib import resources
from io import BytesIO
from typing import Any
from zoneinfo import ZoneInfo

# Pairs of an instant and the seconds east of UTC from then on. The first also holds before.
Offsets = Sequence[Sequence[int]]

_SEALED = "\x1f"


class _Zone(ZoneInfo):
    def __reduce__(self) -> tuple[Any, ...]:
        """A zone that was read from a file could otherwise not be copied or pickled."""
        return named, (self.key,)


@cache
def names() -> frozenset[str]:
    return frozenset(resources.files("tzdata").joinpath("zones").read_text().split())


@cache
def rules(name: str) -> bytes:
    """The TZif file of one of the `names`."""
    return resources.files("tzdata.zoneinfo").joinpath(name).read_bytes()


def sealed(name: str, offsets: Offsets) -> str:
    """A zone's name that carries its offsets, and so means the same under any rules."""
    return name + _SEALED + ",".join(f"{instant}:{east}" for instant, east in offsets)


def named(name: str) -> ZoneInfo | None:
    """The zone of an IANA name, or of a `sealed` one."""
    if offsets := name.partition(_SEALED)[2]:
        content = _as_rules([[*map(int, pair.split(":"))] for pair in offsets.split(",")])
        return ZoneInfo.from_file(BytesIO(content))
    return _Zone.from_file(BytesIO(rules(name)), name) if name in names() else None


def _as_rules(offsets: Offsets) -> bytes:
    """A TZif file (RFC 8536): an empty part for version 1, and then the part for version 2."""
    easts = list(dict.fromkeys(east for _, east in offsets))
    header, changes = b"TZif2" + bytes(15), offsets[1:]
    parts = [header, bytes(24), header, struct.pack(">6l", 0, 0, 0, len(changes), len(easts), 1)]
    parts += [struct.pack(">q", instant) for instant, _ in changes]
    parts += [bytes(easts.index(east) for _, east in changes)]
    parts += [struct.pack(">lBB", east, 0, 0) for east in easts]
    return b"".join([*parts, b"\0\n\n"])
