"""One attempt at the mail and chat services of an Apprise route."""

import hashlib
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from threading import Lock
from typing import Any

import apprise
from apprise.conversion import convert_between
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.email import NotifyEmail
from apprise.plugins.mattermost import NotifyMattermost

from ..settings.notice_types import notice_type
from ..settings.routes import Route, from_environment
from ..store.outbox import OutboxMessage
from .compose import text_within
from .failures import Blame, Failure, blame_for
from .webhooks import TIMEOUT_SECONDS

# They read Markdown in what Apprise takes for plain text. For the others, it escapes it.
_READ_MARKDOWN = (NotifyDiscord, NotifyMattermost)
_MARKUP = re.compile(r"[\\*_~`\[\]<>|#]")
# Lengths to fall back on where a service refuses what Apprise believes that it takes.
_SHORTER = (1800, 450)
_LONGEST_TITLE = 150
# Apprise gives the cause of a failure only in its log.
_LOGGER_LOCK = Lock()
_SMTP_REPLY = re.compile(r"""(?:'([^']+)': )?\(([45]\d\d), b(['"])(.*?)\3""")
_HTTP_STATUS = re.compile(r"error=(\d{3})\b")


def notify(route: Route, message: OutboxMessage) -> Failure | None:
    """Recipients who have taken the message are not sent it again."""
    services = apprise.Apprise()
    if not services.add(from_environment(route.apprise_env or "")):
        return Failure(f"{route.apprise_env} does not hold an Apprise URL, such as mailto://...")
    taken = set(message.taken_by)
    failures = [failure for service in services if (failure := _notify(service, message, taken))]
    if not failures:
        return None
    blames = {failure.blame for failure in failures}
    if taken:
        blame = Blame.ADDRESS if blames == {Blame.ADDRESS} else Blame.MESSAGE
    else:
        blame = Blame.MESSAGE if blames <= {Blame.ADDRESS, Blame.MESSAGE} else Blame.UNKNOWN
    reasons = [failure.reason for failure in failures] + ["The others have it."] * bool(taken)
    return Failure(" ".join(reasons), blame, taken_by=sorted(taken))


def _notify(service: Any, message: OutboxMessage, taken: set[str]) -> Failure | None:
    """Adds to `taken` the service's recipients who take it, and the service if all do."""
    if (whole := _digest(service.url(privacy=True))) in message.taken_by:
        return None
    reached = _track_recipients(service, message)
    service.overflow_mode = "truncate"  # for a paragraph that is too long by itself
    title = _plain(service, message.title[:_LONGEST_TITLE])
    room = service.body_maxlen
    if service.title_maxlen <= 0 or service.overflow_amalgamate_title:
        room -= _size(service, f"# {title}\r\n") + service.overflow_buffer
    for body in dict.fromkeys(_body(service, message, min(room, n)) for n in (room, *_SHORTER)):
        with _detailed_log():
            result = apprise.Apprise(service).notify(
                body,
                title,
                notice_type(message.type).tone,
                body_format="text",
                timeout=2 * TIMEOUT_SECONDS,
                log_level=logging.DEBUG,
            )
        taken |= reached
        if result:
            taken.add(whole)
            return None
        log = "\n".join(entry.message for entry in result.logs())
        failure = _failure(service, log, missed=len(service) - len(reached))
        if failure.blame is not Blame.MESSAGE:
            break
    return failure


@contextmanager
def _detailed_log() -> Iterator[None]:
    """A mail server's reply is a debug message. Others hold secrets, so none is passed on."""
    logger = logging.getLogger("apprise")
    with _LOGGER_LOCK:
        level, propagate, logger.propagate = logger.level, logger.propagate, False
        logger.setLevel(logging.DEBUG)
        try:
            yield
        finally:
            logger.setLevel(level)
            logger.propagate = propagate


def _track_recipients(service: Any, message: OutboxMessage) -> set[str]:
    """Apprise asks who has a message already, but remembers that for one call only."""
    reached: set[str] = set()
    digest = partial(_digest, service.url_id())
    service.mark_delivered = lambda key, **_: reached.add(digest(key))
    service.is_delivered = lambda key, **_: digest(key) in {*reached, *message.taken_by}
    if isinstance(service, NotifyEmail):
        # A copy travels with every recipient's mail, which a dead one would then fail.
        copies = (service.cc | service.bcc) - {address for _, address in service.targets}
        service.targets += [(False, address) for address in sorted(copies)]
        service.cc, service.bcc, service.retry = set(), set(), 0
        reached |= {digest(address) for _, address in service.targets} & {*message.taken_by}
    return reached


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _body(service: Any, message: OutboxMessage, room: int) -> str:
    return text_within(message, lambda text: _size(service, text) <= room, partial(_plain, service))


def _size(service: Any, text: str) -> int:
    sent = convert_between("text", service.resolve_format("text"), text)  # type: ignore[no-untyped-call]
    return len(sent.encode() if service.maxlen_in_bytes else sent)


def _plain(service: Any, text: str) -> str:
    """One line in which nothing is markup, and nobody is mentioned."""
    text = " ".join(text.split())
    if isinstance(service, _READ_MARKDOWN) and service.resolve_format("text") == "text":
        text = _MARKUP.sub(r"\\\g<0>", text)
    # Mentions cannot be escaped. A space without width breaks them.
    return text if isinstance(service, NotifyEmail) else text.replace("@", "@\u200b")


def _failure(service: Any, log: str, *, missed: int) -> Failure:
    name = service.service_name
    if isinstance(service, NotifyEmail) and (replies := _SMTP_REPLY.findall(log)):
        words = [f"{to and f'{to}: '}{code} {text[:200]}" for to, code, _, text in replies]
        final = sum(code.startswith("55") for _, code, *_ in replies)  # RFC 5321: do not repeat
        blame = Blame.ADDRESS if final == missed else Blame.UNKNOWN
        return Failure(f"The mail server refused {'; '.join(dict.fromkeys(words))}.", blame)
    if status := _HTTP_STATUS.search(log):
        refused = blame_for(int(status[1])) in (Blame.MESSAGE, Blame.SIZE)
        blame = Blame.MESSAGE if refused else Blame.UNKNOWN
        return Failure(f"{name} answered HTTP {status[1]}.", blame)
    reason = f"{name} did not take the message."
    if "CA certificate bundle" in log:
        reason += " REQUESTS_CA_BUNDLE holds no certificates. Mend or unset it."
    return Failure(reason, Blame.UNKNOWN)
