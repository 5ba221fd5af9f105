"""What every table of the settings shares."""

import re
from collections.abc import Sequence
from typing import Annotated, TypeVar, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, field_validator

from ..errors import InputError
from ..times import parse_duration


class Section(BaseModel):
    """Errors leave values out, since one may be a secret pasted in the wrong place."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_stray_boolean(cls, given: object, info: ValidationInfo) -> object:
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


Duration = Annotated[str, AfterValidator(_duration)]
WebAddress = Annotated[str, AfterValidator(_web_address)]
Variable = Annotated[str, AfterValidator(_variable)]
