"""Reading the settings file."""

import tomllib
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from ..errors import InputError
from .access import Access
from .corrections import Corrections
from .policy import Policy
from .reports import ReportPolicy
from .routes import Heartbeat, Routes, WebAddress
from .sources import Sources


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    dashboard_url: WebAddress = "http://127.0.0.1:8501"
    sources: Sources = ()
    policy: Policy = Policy()
    routes: Routes = ()
    heartbeat: Heartbeat | None = None
    corrections: Corrections = Corrections()
    reports: ReportPolicy = ReportPolicy()
    access: Access = Access()


def read_settings(path: Path | None) -> Settings:
    if path is None:
        return Settings()
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"The settings at {path} cannot be read: {error.strerror}. Check --config."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    try:
        return Settings.model_validate(content)
    except ValidationError as error:
        # Values are left out, since one may be a secret pasted in the wrong place.
        faults = (_fault(item["loc"], item["type"], item["msg"]) for item in error.errors())
        raise InputError(f"{path}: {' '.join(faults)}") from None


def _fault(location: tuple[int | str, ...], kind: str, message: str) -> str:
    key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in location).lstrip(".")
    if kind == "extra_forbidden":
        return f"{key} is not a setting. Correct its spelling or remove it."
    return f"{key}: {message.removeprefix('Value error, ').rstrip('.')}."
