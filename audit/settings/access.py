"""`[access]`: who may sign in, and with which role."""

from collections.abc import Mapping
from ipaddress import ip_address
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, StringConstraints, model_validator

from ..actors import Actor, Role
from ..errors import InputError
from .section import Section, Variable, WebAddress

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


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
    prompt: Literal["login", "consent", "select_account"] | None = None
    name_claim: Text = "email"
    groups_claim: Text = "groups"
    require_verified_email: bool = True
    session_hours: float = Field(default=12, gt=0, le=720)

    @model_validator(mode="after")
    def _encrypted(self) -> Self:
        if not is_private(self.issuer):
            raise InputError("The issuer's address must start with https://.")
        return self

    def subject(self, claims: Mapping[str, Any]) -> str:
        """The id that never changes. Entra ID's `sub` is one that no administrator can look up."""
        return str(claims["oid"] if {"oid", "tid"} <= claims.keys() else claims["sub"])

    def verified_name(self, claims: Mapping[str, Any]) -> str | None:
        """The person's name, if the provider vouches for it."""
        # Some providers let anyone type any address into their profile.
        needs_proof = self.name_claim == "email" and self.require_verified_email
        if needs_proof and claims.get("email_verified") not in (True, "true"):
            return None
        return str(claims.get(self.name_claim) or "") or None

    def name(self, claims: Mapping[str, Any]) -> str:
        """For the screen and the event log. A name that anyone could take has the id beside it."""
        claimed = claims.get("preferred_username") or claims.get("email") or claims.get("name")
        return self.verified_name(claims) or f"{claimed or ''} [{self.subject(claims)}]".lstrip()

    def entries(self, claims: Mapping[str, Any]) -> set[str]:
        """The `id:`, `group:` and `role:` entries that stand for this person."""
        groups = _texts(claims, self.groups_claim)
        # Keycloak writes paths: /operations is the group, and /east/operations another.
        groups += [group.removeprefix("/") for group in groups]
        roles = [
            *_texts(claims, "roles"),
            *_texts(claims, "realm_access", "roles"),
            *_texts(claims, "resource_access", self.client_id, "roles"),
        ]
        claimed = {"id": [self.subject(claims)], "group": groups, "role": roles}
        return {f"{kind}:{value}" for kind, values in claimed.items() for value in values}

    def refusal(self, claims: Mapping[str, Any]) -> str:
        """Why someone who has signed in has no role, and what would give them one."""
        name = self.verified_name(claims)
        words = f"{self.name(claims)} has no role here."
        if name is None:
            words += f" Your provider sent no verified {self.name_claim}, so that cannot give one."
        if claims.get("hasgroups") or self.groups_claim in claims.get("_claim_names", ()):
            words += " It left out your groups, since you are in too many; an app role would work."
        entry = name or f"id:{self.subject(claims)}"
        return f"{words} Ask whoever runs covaudit to list {entry} or your group under [access]."


def _texts(claim: Any, *path: str) -> list[str]:
    """The text or texts at that path in the claims."""
    for key in path:
        claim = claim.get(key) if isinstance(claim, Mapping) else None
    values = claim if isinstance(claim, list) else [claim]
    return [value for value in values if isinstance(value, str)]


class Access(Section):
    """A role lists names, `*@domain` for a mail domain, `group:NAME`, `role:NAME` and `id:ID`."""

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

    def actor(self, claims: Mapping[str, Any]) -> Actor | None:
        """The person with their highest role. None if they have none."""
        if not self.oidc:
            return None
        name, memberships = self.oidc.verified_name(claims), self.oidc.entries(claims)
        listed = {
            Role.APPROVER: self.approvers,
            Role.OPERATOR: self.operators,
            Role.VIEWER: self.viewers,
        }
        for role, entries in listed.items():
            if any(_admits(entry, name, memberships) for entry in entries):
                return Actor(self.oidc.name(claims), role, verified=True)
        return None


def _admits(entry: str, name: str | None, memberships: set[str]) -> bool:
    if name is None or entry.startswith(("id:", "group:", "role:")):
        return entry in memberships
    # Only addresses ignore case, and only in ASCII: the Kelvin sign must not pass for a "k".
    if "@" in entry and name.isascii():
        entry, name = entry.lower(), name.lower()
    return name.endswith(entry[1:]) if entry.startswith("*@") else name == entry
