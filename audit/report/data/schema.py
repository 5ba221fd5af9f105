"""How the objects in a report's JSON files are declared, checked and written."""

from collections.abc import Callable
from functools import cache
from inspect import get_annotations
from typing import Any, TypeVar, cast, dataclass_transform

from pydantic import BaseModel, ConfigDict, TypeAdapter, model_validator
from pydantic.dataclasses import dataclass

from .packed import Packed

_CHECKS = ConfigDict(
    extra="forbid",
    allow_inf_nan=False,
    alias_generator=lambda name: name.removesuffix("_"),  # `from_` is "from" in JSON
    populate_by_name=True,
)

T = TypeVar("T")


def _once_per_class(function: Callable[[Any], T]) -> Callable[[Any], T]:
    """`cache`, with a signature under which mypy takes a class to be hashable."""
    return cache(function)


_checker: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class JsonModel(BaseModel):
    """An object of which a report has one, or a few."""

    model_config = _CHECKS | {"frozen": True}


@dataclass_transform(kw_only_default=True, frozen_default=True)
def json_row(cls: type[T]) -> type[T]:
    """An object of which a report may have very many. It takes an eighth of a model's memory."""
    return cast(type[T], dataclass(cls, frozen=True, slots=True, kw_only=True, config=_CHECKS))


@json_row
class WithLaterMetrics:
    """Every report must hold the declared fields.

    The other metrics of its release stand beside them in JSON, and are gathered here.
    """

    later_metrics: dict[str, int | float | None]

    @model_validator(mode="before")
    @classmethod
    def _gather(cls, content: Any) -> Any:
        if not isinstance(content, dict):
            return content
        declared = json_names(cls)
        if content.keys() <= declared.keys():
            return content | {"later_metrics": {}}
        later = {name: content[name] for name in content if name not in declared}
        return {n: content[n] for n in content if n not in later} | {"later_metrics": later}


@_once_per_class
def json_names(cls: type) -> dict[str, str]:
    """The attribute for each JSON key that the class itself declares, in their order."""
    return {name.removesuffix("_"): name for name in get_annotations(cls)}


def from_json_rows(cls: type[T], rows: Any) -> list[T]:
    """Check a list of plain objects, and give them their class."""
    return [*map(_checker(cls).validate_python, rows)]


def as_json(content: Any) -> Any:
    """A declared object as a dict of its members, a packed value unpacked, or else unchanged.

    A field that defaults to None is left out while it is None. Any other is written as null.
    """
    if not hasattr(content, "__pydantic_fields__"):
        return content.unpack() if isinstance(content, Packed) else content
    members = {key: getattr(content, name) for key, name in json_names(type(content)).items()}
    for key in _optional_keys(type(content)):
        if members[key] is None:
            del members[key]
    return members | getattr(content, "later_metrics", {})


@_once_per_class
def _optional_keys(cls: Any) -> list[str]:
    fields = cls.__pydantic_fields__
    return [key for key, name in json_names(cls).items() if fields[name].default is None]
