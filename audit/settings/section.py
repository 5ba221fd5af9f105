"""What every table of the settings shares, and its mistakes in the words of TOML."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, TypeVar, get_args
from urllib.parse import urlsplit

import pydantic
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from ..errors import InputError
from ..labels import label_text
from ..times import parse_duration

_MOST_FAULTS = 5
_TABLE = "It must be a table: a heading in single brackets, or { key = value }"
_WORDS = {
    "missing": "It is missing. Add it",
    "tuple_type": 'It must be a list: ["a", "b"], or for tables a heading in [[double brackets]]',
    "model_type": _TABLE,
    "dict_type": _TABLE,
    "string_type": "It must be text. Put it in quotes",
    "too_short": "It is empty. Fill it in, or remove it",
}


class Section(BaseModel):
    """Errors leave values out, since one may be a secret pasted in the wrong place."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _refuse_stray_boolean(cls, given: object, info: pydantic.ValidationInfo) -> object:
        kind = cls.model_fields[info.field_name or ""].annotation
        if isinstance(given, bool) and bool not in (kind, *get_args(kind)):
            raise InputError("It is not a switch. Give it a value, or remove it for the default.")
        return given


SomeSection = TypeVar("SomeSection", bound=Section)


def overridden(section: SomeSection, overrides: Sequence[Section]) -> SomeSection:
    """With the keys that the overrides set, a later one's over an earlier one's."""
    changes = {
        key: getattr(override, key) for override in overrides for key in override.model_fields_set
    }
    changes.pop("match", None)
    return section.model_copy(update=changes) if changes else section


def faults_in_words(error: ValidationError) -> str:
    faults = [_fault(item["loc"], item["type"], item["msg"]) for item in error.errors()]
    more = len(faults) - _MOST_FAULTS
    return " ".join(faults[:_MOST_FAULTS]) + f" There are {more:,} more." * (more > 0)


def _fault(location: tuple[int | str, ...], kind: str, message: str) -> str:
    key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p:.60}" for p in location).lstrip(".")
    if kind == "extra_forbidden":
        return f"{key} is not a setting. Correct its spelling or remove it."
    message = _WORDS.get(kind) or message.removeprefix("Value error, ").rstrip(".")
    # A value that is quoted comes first, and the cure last.
    return f"{key}: {message if len(message) < 300 else f'{message[:100]}…{message[-100:]}'}."


def _matcher(given: object) -> dict[str, tuple[str, ...]]:
    """The labels by which an override or a route chooses tracks, each with its allowed values."""
    if not isinstance(given, Mapping):
        raise InputError('Write labels as a table, such as { series = "North", level = 0.9 }.')
    matcher = {}
    for key, wanted in given.items():
        values = wanted if isinstance(wanted, list | tuple) else [wanted]
        if any(isinstance(value, Mapping | list | tuple) for value in values):
            raise InputError(f'Give {key} a value, or a list of values such as ["North", "South"].')
        matcher[str(key)] = tuple(label_text(key, value) for value in values)
    return matcher


def _duration(text: str) -> str:
    parse_duration(text)
    return text


def _web_address(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:  # whose message would quote the address
        pass
    raise InputError(
        "The address must start with http:// or https:// and name a host, and any port by number."
    )


def _variable(name: str) -> str:
    """Also stops a secret that was pasted in place of its variable's name."""
    if not re.fullmatch(r"(?!whsec_)[A-Za-z_][A-Za-z0-9_]*", name):
        raise InputError("Give the name of an environment variable, and put the value in that.")
    return name


Matcher = Annotated[dict[str, tuple[str, ...]], BeforeValidator(_matcher)]
Duration = Annotated[str, AfterValidator(_duration)]
WebAddress = Annotated[str, AfterValidator(_web_address)]
Variable = Annotated[str, AfterValidator(_variable)]
