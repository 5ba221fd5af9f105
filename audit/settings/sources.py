"""`[[sources]]`: the tables and queries that `sync` pulls from."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from ..errors import InputError
from ..times import parse_duration
from .routes import Variable

Stamp = Literal["start", "end"]


def _duration(text: str) -> str:
    parse_duration(text)
    return text


class _Declarations(BaseModel):
    """The options of `ingest`, under the same names."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    map: dict[str, str] = {}
    set: dict[str, str | int | float] = {}
    group: str | tuple[str, ...] = ()
    timezone: str | None = None
    utc: bool = False
    unit: str | None = None
    period: str | None = None
    stamps: Stamp | None = None
    forecast_stamps: Stamp | None = None
    actual_stamps: Stamp | None = None
    nowcasts: bool = False
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    strict: bool = False


class SourceSettings(_Declarations):
    name: Annotated[str, Field(min_length=1, max_length=200)]
    url: Annotated[str | None, Field(repr=False)] = None
    url_env: Variable | None = None
    password_env: Variable | None = None
    table: str | None = None
    query: str | None = None
    watermark: str | None = None
    overlap: Annotated[str, AfterValidator(_duration)] = "1h"
    verify: bool = True
    in_place: bool = False

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.url is None) == (self.url_env is None):
            raise InputError("A source needs exactly one of url and url_env.")
        if (self.table is None) == (self.query is None):
            raise InputError("A source needs exactly one of table and query.")
        return self

    @property
    def declarations(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _Declarations.model_fields}


def _distinct(sources: tuple[SourceSettings, ...]) -> tuple[SourceSettings, ...]:
    if len({source.name for source in sources}) < len(sources):
        raise InputError("Two sources share a name. Give each its own.")
    return sources


Sources = Annotated[tuple[SourceSettings, ...], AfterValidator(_distinct)]
