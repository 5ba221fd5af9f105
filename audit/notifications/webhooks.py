"""One attempt at a webhook, as Standard Webhooks specifies it, or at the heartbeat."""

import json
import math
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from ..errors import InputError
from ..settings.routes import Heartbeat, Route, from_environment
from ..store.outbox import OutboxMessage
from ..times import DAY, instant_text
from .compose import webhook_data
from .failures import Blame, Failure, blame_for

TIMEOUT_SECONDS = 30  # the specification recommends 15 to 30
_LONGEST_RETRY_AFTER = DAY
_GONE = (
    "The receiver answered HTTP 410, Gone, so it is sent nothing more. Remove the route, or mend "
    "it and send the waiting messages."
)


def ping(heartbeat: Heartbeat) -> Failure | None:
    try:
        return _request("GET", heartbeat.url or from_environment(heartbeat.url_env or ""))
    except InputError as error:
        return Failure(str(error))


def post(route: Route, message: OutboxMessage) -> Failure | None:
    """Each attempt is signed anew, since receivers reject an old timestamp."""
    from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

    about = {"type": message.type, "timestamp": instant_text(message.at)}
    body = json.dumps(about | {"data": webhook_data(message)}, allow_nan=False)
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
        client = httpx.Client(timeout=TIMEOUT_SECONDS)  # reads the environment
    except OSError:
        return Failure("SSL_CERT_FILE or SSL_CERT_DIR holds no certificates. Mend or unset it.")
    except (ValueError, httpx.InvalidURL):
        return Failure("ALL_PROXY, HTTP(S)_PROXY or NO_PROXY cannot be read. Mend or unset it.")
    try:
        with client, client.stream(method, url, headers=headers, content=body) as response:
            status, wait = response.status_code, _seconds(response.headers.get("retry-after", ""))
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.InvalidURL, UnicodeError) as error:
        return Failure(f"The receiver could not be reached ({type(error).__name__}).")
    except httpx.HTTPError as error:
        return Failure(f"The receiver gave no answer ({type(error).__name__}).", Blame.UNKNOWN)
    if httpx.codes.is_success(status):
        return None
    if status == httpx.codes.GONE:
        return Failure(_GONE, wait=math.inf)
    blame = Blame.ROUTE if wait else blame_for(status)
    return Failure(f"The receiver answered HTTP {status}.", blame, wait)


def _seconds(retry_after: str) -> float:
    """The header is a number of seconds or a date. One that is neither asks for no wait."""
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        if retry_after.isdecimal():
            seconds = int(retry_after)
        else:
            date = parsedate_to_datetime(retry_after)
            seconds = (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return min(max(seconds, 0), _LONGEST_RETRY_AFTER)
