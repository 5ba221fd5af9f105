"""Choosing by KEY=VALUE labels: for `--where`, exclusions, overrides, routes and silences alike."""

import re
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .errors import InputError
from .levels import parse_level

# They end the model name of a one-sided bound whose level a band has too.
SIDE_SUFFIXES = (" (lower)", " (upper)")
TRACK_KEYS = ("series", "model", "horizon", "level")
_NUMBER, _DIGITS = re.compile(r"-?\d+(\.\d+)?"), re.compile(r"(\d{1,30})")

Labels = Mapping[str, str]
Conditions = Mapping[str, object] | Iterable[str] | None


def label_text(key: str, value: object) -> str:
    return str(parse_level(value) if key == "level" else value)


def matches(
    wanted: Mapping[str, Collection[str]], labels: Labels, groups: Container[str] = ()
) -> bool:
    """Whether each wanted key has one of its values, as a label or among the "key=value" groups."""
    return all(
        labels.get(key) in values or any(f"{key}={value}" in groups for value in values)
        for key, values in wanted.items()
    )


def shared_labels(label_sets: Sequence[Labels]) -> dict[str, str]:
    """Those that all the sets agree on."""
    first, *others = label_sets
    return {k: v for k, v in first.items() if all(labels.get(k) == v for labels in others)}


@dataclass(frozen=True)
class Where:
    """Every key must match; a key with several values matches any of them."""

    values: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @staticmethod
    def parse(conditions: "Conditions | Where") -> "Where":
        """From {"series": "north"}, {"series": ["north", "south"]} or ["series=north"]."""
        if isinstance(conditions, Where):
            return conditions
        values: dict[str, tuple[str, ...]] = {}
        for key, value in _pairs(conditions):
            if isinstance(value, float) and value.is_integer():  # as a load spells it
                value = int(value)
            values[key] = (*values.get(key, ()), "" if value is None else label_text(key, value))
        return Where(values)

    def __str__(self) -> str:
        return ", ".join(f"{key}={'|'.join(values)}" for key, values in self.values.items())

    def allows(self, labels: Labels) -> bool:
        """False if a track's labels rule it out. Other keys are left for its rows to meet."""
        return matches({key: self.values[key] for key in self.values.keys() & labels}, labels)


def _pairs(conditions: Conditions) -> Iterable[tuple[str, object]]:
    if isinstance(conditions, Mapping):
        for key, given in conditions.items():
            if isinstance(given, Iterable) and not isinstance(given, str):
                yield from ((key, value) for value in given)
            else:
                yield key, given
        return
    for text in [conditions] if isinstance(conditions, str) else conditions or ():
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{text!r} is not a condition. Write it as series=north.")
        yield key.strip(), value


def natural(label: object) -> tuple[Any, ...]:
    """A sort key that puts 2 before 10, and None last."""
    if label is None:
        return (2,)
    if _NUMBER.fullmatch(text := str(label)):
        return (0, float(text), text)
    parts: list[Any] = _DIGITS.split(text)
    parts[1::2] = map(int, parts[1::2])
    return (1, tuple(parts), text)
