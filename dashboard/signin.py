"""The one gate before every page, and the provider's settings as `st.login` wants them."""

import os
import time
from importlib.util import find_spec
from typing import Any
from urllib.parse import urljoin, urlsplit

import streamlit as st

from covaudit.actors import Actor
from covaudit.errors import ForbiddenError, InputError
from covaudit.settings.access import Provider, is_private
from covaudit.settings.file import Settings

_SHORTEST_COOKIE_SECRET = 32


def current_actor(settings: Settings) -> Actor:
    """Who is looking. For anyone without a role this shows the sign-in page and ends the run."""
    provider = settings.access.oidc
    if provider is None:
        return Actor.local()
    claims, now = st.user.to_dict(), time.time()
    actor = settings.access.actor(claims, now)
    if actor is None:
        st.title("covaudit")
        if provider.signed_in(claims, now):
            st.text(_refusal(provider, provider.name(claims)))
            st.button("Sign out", on_click=st.logout)
        else:
            st.text("Sign in with your organisation's account to continue.")
            st.button("Sign in", on_click=st.login, type="primary")
        st.stop()
    with st.sidebar:
        st.text(f"{actor.name} ({actor.role.name.lower()})")
        st.button("Sign out", on_click=st.logout, type="tertiary", icon=":material/logout:")
    return actor


def check_session(settings: Settings) -> None:
    """For fragments and callbacks, which run without passing the gate again."""
    if settings.access.oidc and not settings.access.actor(st.user.to_dict(), time.time()):
        raise ForbiddenError("Your session has ended. Reload the page to sign in again.")


def _refusal(provider: Provider, name: str | None) -> str:
    if name:
        return f"{name} has no role here. Ask whoever runs covaudit to list you under [access]."
    return (
        f"Your provider sent no verified {provider.name_claim}, so you have no role here. "
        "Verify it there, or ask whoever runs covaudit to check name_claim under [access.oidc]."
    )


def login_secrets(settings: Settings) -> dict[str, Any] | None:
    """Streamlit's `[auth]` section. Refuses settings with which signing in would be unsafe."""
    provider = settings.access.oidc
    if provider is None:
        return None
    if find_spec("authlib") is None:
        raise InputError("Sign-in needs Authlib. Install covaudit with the `auth` extra.")
    if "dashboard_url" not in settings.model_fields_set:
        raise InputError(
            "The provider must know where to send people back to. Set dashboard_url, at the top "
            "of the settings, to the address that they open."
        )
    if not is_private(settings.dashboard_url):
        raise InputError(
            "dashboard_url starts with http://, so sign-in cookies would cross the network "
            "unencrypted. Put a proxy with TLS in front, and give its https:// address."
        )
    if urlsplit(settings.dashboard_url).path.strip("/"):
        raise InputError(
            "dashboard_url has a path, and the other sites of that host would be sent the sign-in "
            "cookies. Give covaudit a host name of its own."
        )
    cookie_secret = _secret(provider.cookie_secret_env)
    if len(cookie_secret) < _SHORTEST_COOKIE_SECRET:
        raise InputError(
            f"{provider.cookie_secret_env} is short enough to guess, and it signs everyone in. "
            f"Give it {_SHORTEST_COOKIE_SECRET} random characters or more: `openssl rand -hex 32`."
        )
    discovery = "/.well-known/openid-configuration"
    return {
        "auth": {
            "redirect_uri": urljoin(settings.dashboard_url, "/oauth2callback"),
            "cookie_secret": cookie_secret,
            "client_id": provider.client_id,
            "client_secret": _secret(provider.client_secret_env),
            "server_metadata_url": provider.issuer.removesuffix(discovery).rstrip("/") + discovery,
            "client_kwargs": {"scope": provider.scope},
        }
    }


def _secret(variable: str) -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    raise InputError(f"{variable} is not set. Set it in the environment of `covaudit serve`.")
