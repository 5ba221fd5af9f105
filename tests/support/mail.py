"""An SMTP server on loopback."""

from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from machine import free_port

ROUTE = "[[routes]]\napprise_env = 'MAIL'\n"


class MailServer:
    """`refusals` has the reply to each address that it does not take."""

    def __init__(self):
        self.port, self.mails, self.refusals = free_port(), [], {}
        self.controller = Controller(self, hostname="127.0.0.1", port=self.port)

    def url(self, recipients="to=ops@example.org"):
        return f"mailto://127.0.0.1:{self.port}?from=audit@example.org&{recipients}"

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        mail = message_from_bytes(envelope.content, policy=policy.default)
        self.mails += [(address, mail) for address in envelope.rcpt_tos]
        return "250 OK"

    def taken(self):
        """Each recipient and subject since the last call."""
        mails, self.mails = self.mails, []
        return [(address, mail["Subject"].removeprefix("covaudit: ")) for address, mail in mails]


@pytest.fixture
def mail(monkeypatch):
    server = MailServer()
    monkeypatch.setenv("MAIL", server.url())
    server.controller.start()
    yield server
    server.controller.stop()
