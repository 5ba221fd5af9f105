"""The options of a load, declared once.

`ingest`, `corrections apply`, `[[sources]]`, the HTTP load routes and the Data page all build their
options from the fields of `LoadOptions`, so a new option is one more field here.

Every command imports this module, `--help` included, so libraries are imported where they are used.
"""
# ruff: noqa: RUF009  # `_option` returns a dataclass field, so no default is shared

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, fields, replace
from enum import Enum, auto
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Literal, Self, get_args, get_origin

from .. import zones
from ..errors import InputError

if TYPE_CHECKING:
    from pydantic import TypeAdapter

Stamp = Literal["start", "end"]
NO_CODES = "none"  # for `missing`: every number is a real value

# What `map` and `set` can give a column or a value for.
FORECAST_ROLES = (
    *("lower", "upper", "level", "lower_quantile", "upper_quantile", "quantile", "value"),
    *("prediction_set", "probabilities", "model", "horizon", "issued_at", "point", "median"),
    *("scale", "served_lower", "served_upper", "correction", "sample", "alpha"),
)
ROLES = ("target_time", "series", "case", "actual", "label", "known_at", *FORECAST_ROLES)
# What only `set` can give.
CONSTANT_ROLES = ("distribution", "target")
# The roles whose column `map` can negate.
NUMBER_ROLES = (
    *("actual", "lower", "upper", "value", "point", "median", "scale"),
    *("served_lower", "served_upper"),
)
# The roles that several columns can share, and how many at most.
MOST_COLUMNS = {"series": None, "target_time": 2}


class Interface(Enum):
    """A place where load options are given."""

    INGEST = auto()
    APPLY = auto()  # `corrections apply`
    SOURCES = auto()  # `[[sources]]` in the settings
    HTTP = auto()
    DATA_PAGE = auto()


@dataclass(frozen=True)
class LoadOption:
    """How one field of `LoadOptions` is offered and checked."""

    help: str
    metavar: str = ""  # what `--help` calls the value; without one, it lists the choices
    check: Callable[[str], object] | None = None  # raises InputError for a value that is no use
    refusal: str = ""  # the error for a value outside the choices, which is put in for {}
    not_for: tuple[Interface, ...] = ()
    example: str = ""  # shown in the Data page's empty box
    suggestions: Callable[[], Sequence[str]] | None = None  # the Data page lists these instead
    common: bool = False  # the Data page shows it outside "More options"
    default: Any = None
    name: str = ""  # this and the annotation are filled in from the field
    annotation: Any = None

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def choices(self) -> tuple[str, ...]:
        members = (self.annotation, *get_args(self.annotation))
        return next((get_args(each) for each in members if get_origin(each) is Literal), ())

    @property
    def is_switch(self) -> bool:
        return self.annotation is bool

    @property
    def is_mapping(self) -> bool:
        """Whether it is given as NAME=VALUE, any number of times."""
        return get_origin(self.annotation) is dict

    @property
    def is_repeatable(self) -> bool:
        return get_origin(self.annotation) in (dict, tuple)


def _check_zone(name: str) -> None:
    from ..times import zone

    zone(name)


def _check_period(text: str) -> None:
    from ..periods import Period

    Period.parse(text)


def _check_gate(text: str) -> None:
    from ..gates import Gate

    Gate.parse(text)


@cache
def _zones() -> list[str]:
    return sorted(zones.names())


_ENCODINGS = ("utf-8", "utf-16", "cp1252", "cp1250", "cp1251", "shift_jis", "gb18030", "euc_kr")
_NOT_A_STAMP = "Stamps label a period's start or end, not its {}."


def _option(help: str, default: Any = None, **details: Any) -> Any:
    """A field of `LoadOptions`. The `details` are those of `LoadOption`."""
    offer = LoadOption(help, default=default, **details)
    return field(default_factory=partial(copy, default), metadata={"option": offer})


@dataclass(frozen=True, kw_only=True)
class LoadOptions:
    """What the user declared about a source. A declaration always wins over a recognised layout."""

    map: dict[str, str] = _option(
        "Take a column for a role; -COLUMN negates it.", default={}, metavar="ROLE=COLUMN"
    )
    set: dict[str, str] = _option("Give every row this value.", default={}, metavar="ROLE=VALUE")
    group: tuple[str, ...] = _option("Keep a column as a group.", default=(), metavar="COLUMN")
    feature: tuple[str, ...] = _option(
        "Keep a number known at issue, such as temperature.", default=(), metavar="COLUMN"
    )
    members: tuple[str, ...] = _option(
        "The columns of an ensemble's members, such as 'm*'.", default=(), metavar="PATTERN"
    )
    levels: tuple[str, ...] = _option(
        "The bands to make from members or a distribution; by default 0.5,0.8,0.9.",
        default=(),
        metavar="LEVEL,...",
    )
    missing: tuple[str, ...] = _option(
        "A code for no value, such as -9999, or none.", default=(), metavar="CODE"
    )
    timezone: str | None = _option(
        "The series' zone.", metavar="ZONE", check=_check_zone, suggestions=_zones, common=True
    )
    utc: bool = _option(
        "Stamps without an offset are UTC, not local time.", default=False, common=True
    )
    local: bool = _option("They are local time, though UTC was declared earlier.", default=False)
    unit: str | None = _option(
        "The series' unit, such as MW.", metavar="U", example="MW", common=True
    )
    period: str | None = _option(
        "The spacing of targets: 15m, 1h, 1d, 1w, 1mo, dekad.",
        metavar="P",
        check=_check_period,
        example="15m",
    )
    stamps: Stamp | None = _option("Which end of its period a stamp labels.", refusal=_NOT_A_STAMP)
    forecast_stamps: Stamp | None = _option(
        "The same, for sources with forecasts.", refusal=_NOT_A_STAMP
    )
    actual_stamps: Stamp | None = _option(
        "The same, for sources of actuals alone.", refusal=_NOT_A_STAMP
    )
    resample: Literal["mean", "sum"] | None = _option(
        "How finer actuals add up to the forecast's period.",
        refusal="Actuals add up by their mean or sum, and not by {}.",
    )
    calendar: str | None = _option(
        "The series' holidays: BE, NYSE, or a file of dates.", metavar="NAME|FILE", example="BE"
    )
    gate: str | None = _option(
        "Score each target's last vintage issued by this local time.",
        metavar="TIME",
        check=_check_gate,
        example="D-1 12:00",
    )
    revise: bool = _option(
        "These actuals replace another model's, or an earlier file's.",
        default=False,
        not_for=(Interface.APPLY,),
    )
    nowcasts: bool = _option("Score forecasts issued after their period ended.", default=False)
    date_order: Literal["dmy", "mdy"] | None = _option(
        "Whether the day or the month comes first.",
        refusal="The order of dates is dmy or mdy, and not {}.",
        common=True,
    )
    decimal: Literal[".", ","] | None = _option(
        "The decimal mark.",
        metavar=".|,",
        refusal="The decimal mark is . or , and not {}.",
        common=True,
    )
    sheet: str | None = _option(
        "The workbook's sheet.", metavar="NAME", example="Sheet2", not_for=(Interface.SOURCES,)
    )
    encoding: str | None = _option(
        "The text's encoding, if not UTF-8.",
        metavar="NAME",
        suggestions=lambda: _ENCODINGS,
        not_for=(Interface.SOURCES,),
    )
    # `corrections apply` refuses any unreadable row as it is.
    strict: bool = _option(
        "Refuse the source if any row is rejected.", default=False, not_for=(Interface.APPLY,)
    )

    @classmethod
    def offered(cls, interface: Interface | None = None) -> list[LoadOption]:
        """The options that an interface takes, or all of them, in the order of the fields."""
        return [
            replace(declared.metadata["option"], name=declared.name, annotation=declared.type)
            for declared in fields(cls)
            if interface not in declared.metadata["option"].not_for
        ]

    @classmethod
    def parse(cls, **given: Any) -> "LoadOptions":
        """Options from keywords such as those of `Audit.ingest`. None stands for the default.

        Raises InputError for a keyword or a value that is no use.
        """
        from pydantic import ValidationError

        options = {option.name: option for option in cls.offered()}
        if unknown := [name for name in given if name not in options]:
            raise InputError(f"{unknown[0]} is not an option. Options: {', '.join(options)}.")
        values = {
            name: _plain(options[name], value) for name, value in given.items() if value is not None
        }
        for name in ("forecast_stamps", "actual_stamps"):
            values[name] = values.get(name) or values.get("stamps")
        try:
            parsed = _validator().validate_python(values)
        except ValidationError as error:
            fault = error.errors()[0]
            option = options[str(fault["loc"][0])]
            refusal = option.refusal.format(repr(fault["input"]))
            raise InputError(refusal or f"{option.flag}: {fault['msg']}.") from None
        for name, value in vars(parsed).items():
            if value and (check := options[name].check):
                check(value)
        if parsed.utc and parsed.local:
            raise InputError("Stamps are UTC or local, not both. Leave one of the two out.")
        return parsed

    @property
    def feature_names(self) -> list[str]:
        """Each `feature` is NAME or NAME=COLUMN."""
        return [feature.partition("=")[0].strip() for feature in self.feature]

    def with_groups(self, *names: str) -> Self:
        """The same options, keeping these columns as groups too."""
        return replace(self, group=tuple(dict.fromkeys((*self.group, *names))))


def _plain(option: LoadOption, value: Any) -> Any:
    """Python callers give numbers, tzinfos, numpy values and lone names where text is kept."""
    if option.is_switch:
        return bool(value)
    if option.is_mapping and isinstance(value, Mapping):
        return {role: "" if text is None else str(text) for role, text in value.items()}
    if option.is_repeatable:
        several = isinstance(value, Iterable) and not isinstance(value, str)
        return value if option.is_mapping else tuple(map(str, value if several else [value]))
    return str(value)


@cache
def _validator() -> "TypeAdapter[LoadOptions]":
    from pydantic import TypeAdapter

    return TypeAdapter(LoadOptions)
