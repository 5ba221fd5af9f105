"""Mail and chat routes, against servers on loopback."""

import json
import os
import re

import pytest
from apprise.plugins.discord import NotifyDiscord
from logs import only
from machine import free_port
from mail import ROUTE
from receivers import socks_proxy
from timelines import configure

from covaudit.store import outbox

CHAT = "[[routes]]\napprise_env = 'CHAT'\n"
LIVE, DEAD = "ops@example.org", "gone@example.org"


def send(audit, *names):
    """An alert on each series, in one check."""
    news = [
        outbox.Notice(
            "alert.fired",
            f"{name}: 33% covered since 26 December, against 90%. {'Demand ran high. ' * 15}",
            {"id": number, "name": name},
            [{"series": name, "model": "gbm_2", "horizon": "", "level": "0.9"}],
            "alert",
        )
        for number, name in enumerate(names)
    ]
    with audit.store.write() as connection:
        outbox.post(connection, news, now=audit.now())
    return audit.deliver()


@pytest.fixture
def chat(sqlite_audit, receiver, monkeypatch):
    """`chat(service)` sets up that route, and gives a function for the texts that it took."""
    monkeypatch.setattr(NotifyDiscord, "notify_url", receiver.url)
    monkeypatch.setattr("apprise.url.URLBase.throttle", lambda *_, **__: None)
    host = receiver.url.removeprefix("http://")
    services = {
        "discord": (f"discord://{'1' * 18}/{'t' * 64}", "content"),
        "mattermost": (f"mmost://{host}/token", "text"),
        "json": (f"json://{host}/hook", "message"),
    }

    def chat(service, limit=10**6):
        url, field = services[service]
        monkeypatch.setenv("CHAT", url)
        configure(sqlite_audit, CHAT)
        receiver.judge = lambda body: 400 if len(json.loads(body)[field]) > limit else None
        return lambda: [one.json[field] for one in receiver.requests if one.status == 200]

    return chat


@pytest.mark.parametrize(("service", "requests"), [("discord", 1), ("json", 2)])
def test_a_message_fits_a_limit_whether_or_not_apprise_knows_it(
    sqlite_audit, receiver, chat, service, requests
):
    taken = chat(service, limit=2000)
    assert send(sqlite_audit, *(f"site_{n}" for n in range(40))) == 0
    (text,) = taken()
    assert len(receiver.requests) == requests
    shown = len(re.findall(r"/track\?series=site_\d+&model=gbm_2&horizon=&level=0.9\n", text))
    assert shown > 2
    assert text.endswith(f"And {40 - shown} more.\n\nMessage {only(sqlite_audit.deliveries()).id}")


def test_one_paragraph_that_is_too_long_is_cut(sqlite_audit, chat):
    taken = chat("discord", limit=2000)
    assert (send(sqlite_audit, "*" * 3000), len(taken())) == (0, 1)


@pytest.mark.parametrize("service", ["mattermost", "discord"])
def test_a_name_is_neither_markup_nor_a_mention(sqlite_audit, chat, service):
    taken = chat(service)
    send(sqlite_audit, "*north* @channel <!all> [a](b)\n# x")
    (text,) = taken()
    assert text.count("\\*north\\* @\u200bchannel \\<!all\\> \\[a\\](b) \\# x") == 2
    assert "@channel" not in text


@pytest.mark.parametrize("recipients", [f"to={DEAD},{LIVE}", f"to={LIVE}&cc={DEAD}"])
def test_a_dead_address_costs_the_others_nothing(audit, mail, monkeypatch, recipients):
    monkeypatch.setenv("MAIL", mail.url(recipients))
    mail.refusals[DEAD] = "550 5.1.1 No such user"
    configure(audit, ROUTE)
    assert [send(audit, "north"), audit.deliver(), send(audit, "south")] == [1, 0, 1]
    assert mail.taken() == [(LIVE, "alert fired: north"), (LIVE, "alert fired: south")]
    assert set(audit.deliveries()["status"]) == {"partly delivered"}
    assert f"{DEAD}: 550 5.1.1 No such user" in audit.deliveries()["error"][0]
    assert "550" in audit.delivery_failures()[0]


def test_only_the_recipient_that_was_put_off_is_tried_again(sqlite_audit, mail, monkeypatch):
    monkeypatch.setenv("MAIL", mail.url(f"to={DEAD},full@example.org,{LIVE}"))
    mail.refusals = {DEAD: "550 No such user", "full@example.org": "452 Mailbox full"}
    configure(sqlite_audit, ROUTE)
    assert [send(sqlite_audit, "north"), sqlite_audit.deliver()] == [1, 1]
    del mail.refusals["full@example.org"]
    sqlite_audit.deliver()
    assert [address for address, _ in mail.taken()] == [LIVE, "full@example.org"]
    assert only(sqlite_audit.deliveries()).status == "partly delivered"


def test_mail_that_nobody_took_goes_to_a_mended_address(sqlite_audit, mail, monkeypatch):
    mail.refusals[LIVE] = "550 No such user"
    configure(sqlite_audit, ROUTE)
    send(sqlite_audit, "north")
    monkeypatch.setenv("MAIL", mail.url("to=new@example.org"))
    assert sqlite_audit.deliver() == 0
    assert mail.taken() == [("new@example.org", "alert fired: north")]


def test_a_service_that_is_down_repeats_nothing_to_another(sqlite_audit, mail, monkeypatch):
    monkeypatch.setenv("MAIL", f"json://127.0.0.1:{free_port()}/s3cret {mail.url()}")
    configure(sqlite_audit, ROUTE)
    assert [send(sqlite_audit, "north"), send(sqlite_audit, "south")] == [1, 2]
    assert [subject for _, subject in mail.taken()] == ["alert fired: north", "alert fired: south"]
    assert "s3cret" not in sqlite_audit.deliveries().to_csv()


def test_chat_and_webhooks_go_through_a_socks_proxy(sqlite_audit, receiver, chat, monkeypatch):
    chat("json")
    for variable in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(variable)
    with socks_proxy(receiver) as (url, connections):
        monkeypatch.setenv("ALL_PROXY", url)
        assert send(sqlite_audit, "north") == 0
        configure(sqlite_audit, receiver.route())
        receiver.judge = lambda body: None
        assert send(sqlite_audit, "south") == 0
    assert len(connections) == len(receiver.requests) == 2


def test_a_name_stays_text_in_mail(sqlite_audit, mail):
    configure(sqlite_audit, ROUTE)
    send(sqlite_audit, "<b>北</b>\nBcc: x@example.org")
    ((_, sent),) = mail.mails
    assert sent["Subject"] == "covaudit: alert fired: <b>北</b> Bcc: x@example.org"
    assert sent["Bcc"] is sent.get_body(("html",)) is None
    assert only(sqlite_audit.deliveries()).id in sent.get_body(("plain",)).get_content()
