"""`[[series]]`: facts of series, as `series set` declares them."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ..errors import InputError
from ..gates import Gate
from ..periods import Period
from ..times import zone
from .load_options import Stamp
from .section import Matcher, Section


def _zone(name: str) -> str:
    zone(name)
    return name


def _codes(given: object) -> tuple[str, ...]:
    return tuple(map(str, given if isinstance(given, list | tuple) else [given]))


class SeriesFacts(Section):
    """Each is left out to have it inferred."""

    timezone: Annotated[str, AfterValidator(_zone)] | None = None
    period: Annotated[str, AfterValidator(lambda text: str(Period.parse(text)))] | None = None
    period_from: date | None = None  # the first day of that period, if it is not that of all rows
    unit: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    stamps: Stamp | None = None
    forecast_stamps: Stamp | None = None
    actual_stamps: Stamp | None = None
    utc: bool | None = None
    calendar: str | None = None
    resample: Literal["mean", "sum"] | None = None
    gate: Annotated[str, AfterValidator(lambda text: str(Gate.parse(text)))] | None = None
    missing: Annotated[tuple[str, ...], BeforeValidator(_codes)] | None = None
    horizons: Literal["days", "periods"] | None = None

    @model_validator(mode="after")
    def _from_with_period(self) -> Self:
        if self.period_from and not self.period:
            raise InputError("A day to start from needs the period that starts then.")
        return self


class SeriesSettings(SeriesFacts):
    """For the series with this `name`, or those that `match`, or else for all."""

    name: str | None = None
    match: Matcher = Field(default_factory=dict)
