"""`[[sources]]`: the tables and queries that `sync` pulls from."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, create_model, model_validator

from ..errors import InputError
from ..times import DAY, parse_duration
from .load_options import Interface, LoadOption, LoadOptions
from .section import Section, Variable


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


def _listed(given: object) -> object:
    return given if isinstance(given, list | tuple) else [given]


def _is_list(option: LoadOption) -> bool:
    return option.is_repeatable and not option.is_mapping


Constant = Annotated[str | int | float, BeforeValidator(_constant)]
Constants = Annotated[tuple[Constant, ...], BeforeValidator(_listed)]
_FIELDS: dict[str, Any] = {
    option.name: (Constants if _is_list(option) else option.annotation, option.default)
    for option in LoadOptions.offered(Interface.SOURCES)
}
_WithLoadOptions = create_model("_WithLoadOptions", __base__=Section, **_FIELDS)


class SourceSettings(_WithLoadOptions):  # type: ignore[valid-type, misc]
    """One table or query, with the options of `ingest` under the same names."""

    # These two stay as they were written, since stores hold a digest of that.
    set: dict[str, Constant] = Field(default_factory=dict)
    group: Annotated[str | tuple[str, ...], BeforeValidator(_columns)] = ()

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
        """The load options as they were written."""
        return {name: getattr(self, name) for name in _FIELDS}

    @property
    def options(self) -> LoadOptions:
        """Checked only when the source is read, so that a wrong zone holds up no other source."""
        return LoadOptions.parse(**self.declarations)
