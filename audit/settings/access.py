"""`[access]`: who may sign in, and with which role."""

from collections.abc import Mapping
from ipaddress import ip_address
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import Field, StringConstraints, model_validator

from ..actors import Actor, Role
from ..errors import InputError
from .section import Section, Variable, WebAddress

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_GROUP = "group:"


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def is_private(url: str) -> bool:
    """Whether what is sent to `url` is safe from being read on the way."""
    parts = urlsplit(url)
    return parts.scheme == "https" or is_loopback(parts.hostname)


class Provider(Section):
    """An OpenID Connect provider."""

    issuer: WebAddress
    client_id: Text
    client_secret_env: Variable
    cookie_secret_env: Variable
    scope: Text = "openid email profile"
    name_claim: Text = "email"
    groups_claim: Text = "groups"
    require_verified_email: bool = True
    session_hours: float = Field(default=12, gt=0, le=720)

    @model_validator(mode="after")
    def _encrypted(self) -> Self:
        if not is_private(self.issuer):
            raise InputError("The issuer's address must start with https://.")
        return self

    def name(self, claims: Mapping[str, Any]) -> str | None:
        """The person's name, if the provider vouches for it."""
        # Some providers let anyone type any address into their profile.
        needs_proof = self.name_claim == "email" and self.require_verified_email
        if needs_proof and claims.get("email_verified") not in (True, "true"):
            return None
        return str(claims.get(self.name_claim) or "") or None

    def groups(self, claims: Mapping[str, Any]) -> list[Any]:
        listed = claims.get(self.groups_claim)
        return list(listed) if isinstance(listed, list | tuple) else [listed]

    def signed_in(self, claims: Mapping[str, Any], now: float) -> bool:
        """Sessions end, so that a person whom the provider has removed loses access."""
        age = now - float(claims.get("iat", 0))
        return bool(claims.get("is_logged_in")) and age < self.session_hours * 3600


class Access(Section):
    """A role lists names, `*@domain` for all of a mail domain, and `group:NAME`."""

    oidc: Provider | None = None
    viewers: tuple[Text, ...] = ()
    operators: tuple[Text, ...] = ()
    approvers: tuple[Text, ...] = ()
    hosts: tuple[Text, ...] = ()

    @model_validator(mode="after")
    def _complete(self) -> Self:
        has_roles = self.viewers or self.operators or self.approvers
        if self.oidc and not has_roles:
            raise InputError("Nobody has a role. List viewers, operators or approvers.")
        if not self.oidc and (has_roles or self.hosts):
            raise InputError("Roles and hosts take effect only with sign-in. Add [access.oidc].")
        return self

    def actor(self, claims: Mapping[str, Any], now: float) -> Actor | None:
        """The signed-in person with their highest role. None for anyone else."""
        if not self.oidc or not self.oidc.signed_in(claims, now):
            return None
        name, groups = self.oidc.name(claims), self.oidc.groups(claims)
        if name is None:
            return None
        listed = {
            Role.APPROVER: self.approvers,
            Role.OPERATOR: self.operators,
            Role.VIEWER: self.viewers,
        }
        for role, entries in listed.items():
            if any(_admits(entry, name, groups) for entry in entries):
                return Actor(name, role, verified=True)
        return None


def _admits(entry: str, name: str, groups: list[Any]) -> bool:
    if entry.startswith(_GROUP):
        return entry.removeprefix(_GROUP) in groups
    # Only addresses ignore case, and only in ASCII: the Kelvin sign must not pass for a "k".
    if "@" in entry and name.isascii():
        entry, name = entry.lower(), name.lower()
    return name.endswith(entry[1:]) if entry.startswith("*@") else name == entry
