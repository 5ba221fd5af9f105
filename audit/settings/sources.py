"""`[[sources]]`: the tables and queries that `sync` pulls from."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ..errors import InputError
from ..times import DAY, parse_duration
from .section import Section, Variable

Stamp = Literal["start", "end"]


def _overlap(text: str) -> str:
    if parse_duration(text) > 365_000 * DAY:
        raise InputError("That is over 1,000 years. To read every row, leave the watermark out.")
    return text


def _constant(given: object) -> object:
    if type(given) not in (str, int, float):
        raise InputError("Give a number, or text in quotes.")
    return given


def _columns(given: object) -> object:
    names = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(name, str) for name in names):
        raise InputError("Give a column's name in quotes, or a list of them.")
    return given


Constant = Annotated[str | int | float, BeforeValidator(_constant)]


class _Declarations(Section):
    """The options of `ingest`, under the same names."""

    map: dict[str, str] = Field(default_factory=dict)
    set: dict[str, Constant] = Field(default_factory=dict)
    group: Annotated[str | tuple[str, ...], BeforeValidator(_columns)] = ()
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
    url: Annotated[str | None, Field(repr=False, min_length=1)] = None
    url_env: Variable | None = None
    password_env: Variable | None = None
    table: str | None = None
    query: str | None = None
    watermark: str | None = None
    overlap: Annotated[str, AfterValidator(_overlap)] = "1h"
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
