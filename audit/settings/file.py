"""Reading the settings file."""

import re
import tomllib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationError

from ..errors import InputError
from .access import Access
from .corrections import Corrections
from .costs import Cost
from .policy import Policy
from .reports import ReportPolicy
from .routes import Heartbeat, Route
from .section import Section, WebAddress, faults_in_words
from .series import SeriesSettings
from .sources import SourceSettings

_LARGEST_MB = 16
_PASTED = "\u00a0\u2018\u201c\u201e"
# A hundred dots of one key. The parser's work grows with the square of their number.
_ENDLESS_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){100}""")
_SAME_SOURCE = "Two sources share a name. Give each its own."
_SAME_ROUTE = "Two routes share a name or a destination. Give each its own name."


def _distinct(attribute: str, refusal: str) -> AfterValidator:
    def check(entries: tuple[Section, ...]) -> tuple[Section, ...]:
        if len({getattr(entry, attribute) for entry in entries}) < len(entries):
            raise InputError(refusal)
        return entries

    return AfterValidator(check)


class Settings(Section):
    dashboard_url: WebAddress = "http://127.0.0.1:8501"
    sources: Annotated[tuple[SourceSettings, ...], _distinct("name", _SAME_SOURCE)] = ()
    series: tuple[SeriesSettings, ...] = ()
    policy: Policy = Field(default_factory=Policy.model_construct)
    routes: Annotated[tuple[Route, ...], _distinct("key", _SAME_ROUTE)] = ()
    heartbeat: Heartbeat | None = None
    costs: tuple[Cost, ...] = ()
    corrections: Corrections = Field(default_factory=Corrections.model_construct)
    reports: ReportPolicy = Field(default_factory=ReportPolicy.model_construct)
    access: Access = Field(default_factory=Access.model_construct)


def read_settings(path: Path | None) -> Settings:
    if path is None:
        return Settings()
    try:
        return Settings.model_validate(_parsed(path))
    except ValidationError as error:
        raise InputError(f"{path}: {faults_in_words(error)}") from None


def _parsed(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_MB * 2**20 + 1)
    except OSError as error:
        raise InputError(
            f"The settings at {path} cannot be read: {error.strerror}. Check --config."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > _LARGEST_MB * 2**20:
        raise InputError(
            f"{path} is over {_LARGEST_MB} MB, so it holds no settings. Check --config."
        )
    try:
        if _ENDLESS_KEY.search(text):
            raise RecursionError
        content = tomllib.loads(text)
        if any("\0" in string for string in _texts(content)):
            raise ValueError("some text holds the character \\u0000")
    except RecursionError:
        raise InputError(f"{path} is nested deeper than any setting. Check --config.") from None
    except ValueError as error:
        pasted = " It may hold a no-break space or a curly quote, as pasted text does."
        raise InputError(
            f"{path} is not valid TOML: {error!s:.200}. Correct that line."
            + pasted * any(mark in text for mark in _PASTED)
        ) from None
    return content


def _texts(content: object) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, dict | list):
        for inner in chain(*content.items()) if isinstance(content, dict) else content:
            yield from _texts(inner)
