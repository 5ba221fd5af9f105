"""`[[routes]]` and `[heartbeat]`: who is told what."""

import os
from hashlib import sha256
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from ..errors import InputError
from .notice_types import NOTICE_TYPES
from .section import Matcher, Section, Variable, WebAddress


def _notice_type(name: str) -> str:
    if name not in NOTICE_TYPES:
        raise InputError(f"It must be one of {', '.join(NOTICE_TYPES)}.")
    return name


def from_environment(variable: str, command: str = "check") -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    raise InputError(f"{variable} is not set. Set it in the environment of `covaudit {command}`.")


class Route(Section):
    name: str | None = None
    webhook: WebAddress | None = None
    webhook_env: Variable | None = None
    secret_env: Variable | None = None
    apprise_env: Variable | None = None
    match: Matcher = Field(default_factory=dict)
    states: tuple[Literal["alert", "stale", "slip", "narrow", "wide"], ...] = ("alert", "stale")
    types: tuple[Annotated[str, AfterValidator(_notice_type)], ...] | None = None

    @model_validator(mode="after")
    def _one_destination(self) -> Self:
        if [self.webhook, self.webhook_env, self.apprise_env].count(None) != 2:
            raise InputError("A route needs exactly one of webhook, webhook_env and apprise_env.")
        if self.apprise_env and self.secret_env:
            raise InputError("Only webhooks are signed. Remove secret_env from this route.")
        return self

    @property
    def key(self) -> str:
        """Names the route in the outbox. An address may hold a token, so only its host shows."""
        if self.webhook and not self.name:
            digest = sha256(self.webhook.encode()).hexdigest()[:6]
            return f"{urlsplit(self.webhook).hostname}#{digest}"
        return self.name or self.webhook_env or self.apprise_env or ""


class Heartbeat(Section):
    """Fetched after each check that synced and delivered everything."""

    url: WebAddress | None = None
    url_env: Variable | None = None

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if (self.url is None) == (self.url_env is None):
            raise InputError("The heartbeat needs exactly one of url and url_env.")
        return self
