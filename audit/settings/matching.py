"""Choosing tracks and alerts by their labels, for overrides, routes and silences alike."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import BeforeValidator

from ..errors import InputError
from ..levels import parse_level

Labels = Mapping[str, str]


def label_text(key: str, value: object) -> str:
    return repr(parse_level(value)) if key == "level" else str(value)


def parse_matcher(given: object) -> dict[str, tuple[str, ...]]:
    """Each key with the values that it may have."""
    if not isinstance(given, Mapping):
        raise InputError('Write labels as a table, such as { series = "North", level = 0.9 }.')
    return {str(key): _choices(key, values) for key, values in given.items()}


def _choices(key: str, given: object) -> tuple[str, ...]:
    values = given if isinstance(given, list | tuple) else [given]
    if any(isinstance(value, Mapping | list | tuple) for value in values):
        raise InputError(f'Give {key} a value, or a list of values such as ["North", "South"].')
    return tuple(label_text(key, value) for value in values)


Matcher = Annotated[dict[str, tuple[str, ...]], BeforeValidator(parse_matcher)]


def matches(matcher: Matcher, labels: Labels) -> bool:
    return all(labels.get(key) in values for key, values in matcher.items())
