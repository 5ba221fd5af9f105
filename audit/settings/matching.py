"""Tables of labels in the settings, by which overrides and routes choose their tracks."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import BeforeValidator

from ..errors import InputError
from ..labels import label_text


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
