"""One attempt to hand one message to one receiver."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

from ..errors import InputError
from ..settings.routes import Heartbeat, Route, from_environment
from ..store.outbox import Message
from ..times import instant_text

TIMEOUT_SECONDS = 10
# The receiver is up and objects to this message alone, so later ones need not wait for it.
_REFUSALS = (400, 409, 413, 415, 422)


@dataclass(frozen=True)
class Failure:
    """Its reason is stored and shown, so it never holds an address or a secret."""

    reason: str
    refused: bool = False


def send(route: Route, message: Message) -> Failure | None:
    try:
        return _apprise(route, message) if route.apprise_env else _webhook(route, message)
    except InputError as error:
        return Failure(str(error))


def ping(heartbeat: Heartbeat) -> Failure | None:
    try:
        return _request("GET", heartbeat.url or from_environment(heartbeat.url_env or ""))
    except InputError as error:
        return Failure(str(error))


def _webhook(route: Route, message: Message) -> Failure | None:
    """Standard Webhooks. Each attempt is signed anew, since receivers reject an old timestamp."""
    from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

    payload = {"type": message.type, "timestamp": instant_text(message.at), "data": message.data}
    body = json.dumps(payload, allow_nan=False)
    signed_at = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": message.id,
        "webhook-timestamp": str(int(signed_at.timestamp())),
    }
    if route.secret_env:
        secret = from_environment(route.secret_env)
        try:
            headers["webhook-signature"] = Webhook(secret).sign(message.id, signed_at, body)
        except (ValueError, EmptyWebhookSecretError):
            return Failure(f"{route.secret_env} is not a secret of the form whsec_<base64>.")
    url = route.webhook or from_environment(route.webhook_env or "")
    return _request("POST", url, headers, body)


def _request(
    method: str, url: str, headers: dict[str, str] | None = None, body: str | None = None
) -> Failure | None:
    import httpx

    try:
        with httpx.stream(
            method, url, headers=headers, content=body, timeout=TIMEOUT_SECONDS
        ) as response:
            if response.is_success:
                return None
            status = response.status_code
            return Failure(f"The receiver answered HTTP {status}.", refused=status in _REFUSALS)
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        return Failure(f"The receiver could not be reached ({type(error).__name__}).")


def _apprise(route: Route, message: Message) -> Failure | None:
    import apprise

    services = apprise.Apprise()
    if not services.add(from_environment(route.apprise_env or "")):
        return Failure(f"{route.apprise_env} does not hold an Apprise URL, such as mailto://...")
    kinds = {"alert.fired": "failure", "alert.resolved": "success"}
    result = services.notify(
        title=" ".join(message.title.split()),
        body=f"{message.text}\n\nMessage {message.id}",
        body_format="text",
        notify_type=kinds.get(message.type, "info"),
        timeout=3 * TIMEOUT_SECONDS,
    )
    if result:
        return None
    failed = ", ".join(str(service.name) for service in result if not service)
    return Failure(f"{failed or 'The service'} did not take the message.")
