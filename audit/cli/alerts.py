"""The `alerts` commands."""

from typing import Annotated

import typer

from . import checks
from .common import (
    ConfigOption,
    Format,
    FormatOption,
    StoreOption,
    WhereOption,
    open_audit,
    say,
    show,
    text_option,
)

alerts = typer.Typer(name="alerts", help="Alerts and their delivery.", no_args_is_help=True)
app = typer.Typer()
app.add_typer(checks.app)
app.add_typer(alerts)

_BRIEF = (
    *("id", "kind", "series", "model", "horizon", "level", "slice"),
    *("fired_on", "resolved_on", "status", "summary"),
)

AlertIds = Annotated[list[int], typer.Argument(metavar="ID...", help="From `alerts list`.")]
AllOption = Annotated[bool, typer.Option("--all", help="Past ones too.")]
NoteOption = Annotated[str, text_option("--note", metavar="TEXT", help="For the event log.")]
AuthorOption = Annotated[
    str | None, text_option("--author", "--by", metavar="NAME", help="Default: your user name.")
]


@alerts.command("list")
def list_alerts(
    everything: AllOption = False,
    where: WhereOption = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """List the open alerts."""
    with open_audit(store, config) as audit:
        show(audit.alerts(where=where, all=everything), output, brief=_BRIEF)


@alerts.command()
def ack(
    ids: AlertIds,
    note: NoteOption = "",
    author: AuthorOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Say that you are on it, which stops reminders."""
    with open_audit(store, config, name=author) as audit:
        audit.acknowledge(*ids, note=note)
    say(*(f"Alert {alert} is acknowledged." for alert in ids))


@alerts.command()
def resolve(
    ids: AlertIds,
    note: NoteOption = "",
    author: AuthorOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Close an alert by hand. If the fault lasts, a new one opens."""
    with open_audit(store, config, name=author) as audit:
        audit.resolve(*ids, note=note)
    say(*(f"Alert {alert} is resolved." for alert in ids))
    say("States and routes follow at the next check.")


@alerts.command()
def silence(
    reason: Annotated[str, text_option(metavar="TEXT", help="Why.")],
    alert: Annotated[int | None, typer.Argument(metavar="[ID]", help="One alert.")] = None,
    where: WhereOption = None,
    lasts: Annotated[
        str | None, text_option("--for", metavar="DURATION", help="Such as 2d.")
    ] = None,
    until: Annotated[
        str | None, text_option(metavar="DAY|TIME", help="In UTC, unless it has an offset.")
    ] = None,
    author: AuthorOption = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Mute one alert, or all that match, for a while. They are still recorded."""
    with open_audit(store, config, name=author) as audit:
        number = audit.silence(alert, where=where, reason=reason, lasts=lasts, until=until)
        table, matching = audit.silences(all=True), audit.alerts(where=where)
    show(table[table["id"] == number], output)
    if alert is None and not (matching["status"] == "silenced").any():
        say("It mutes none of the open alerts. It holds for any that match later.")


@alerts.command()
def silences(
    everything: AllOption = False,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """List the silences in force."""
    with open_audit(store, config) as audit:
        show(audit.silences(all=everything), output)


@alerts.command()
def unsilence(
    number: Annotated[int, typer.Argument(metavar="ID", help="From `alerts silences`.")],
    author: AuthorOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """End a silence early."""
    with open_audit(store, config, name=author) as audit:
        audit.unsilence(number)
    say(f"Silence {number} has ended.")


@alerts.command()
def rehearse(
    budget: Annotated[
        float | None, text_option(metavar="N", help="False alerts a year, per track.")
    ] = None,
    floor: Annotated[str | None, text_option(metavar="SHARE", help="The floor of a slip.")] = None,
    window: Annotated[int | None, text_option(metavar="PERIODS", help="The recent window.")] = None,
    where: WhereOption = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Replay your history under the policy, and say how often it would have paged."""
    from ..text.numbers import counted

    changes = {"false_alerts_per_year": budget, "floor": floor, "window": window}
    with open_audit(store, config) as audit:
        table = audit.rehearse(where=where, **{k: v for k, v in changes.items() if v is not None})
    show(table, output, brief=list(table.columns[4:]))
    fired, escalated = (counted(table[f"{noun}s"].sum(), noun) for noun in ("alert", "escalation"))
    say(
        f"In all: {fired} and {escalated}, on {counted(table.attrs['paging_days'], 'day')}. "
        "Each day's are sent together."
    )


@alerts.command()
def deliveries(
    failed: Annotated[bool, typer.Option("--failed", help="Only undelivered ones.")] = False,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """List the notifications, and what became of each."""
    with open_audit(store, config) as audit:
        brief = ("id", "at", "route", "status", "attempts", "retry_at", "title", "error")
        show(audit.deliveries(failed=failed), output, brief=brief)


@alerts.command()
def retry(store: StoreOption = None, config: ConfigOption = None) -> None:
    """Send the waiting notifications now. Exits 1 if any is left."""
    with open_audit(store, config) as audit:
        audit.deliveries(limit=1)  # says so if there is no store
        audit.deliver(at_once=True)
        checks.say_failures(audit)
        left = len(audit.deliveries(failed=True))
    say(f"Notifications left waiting: {left:,}.")
    raise typer.Exit(int(left > 0))


@alerts.command()
def discard(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="From `alerts deliveries`.")],
    author: AuthorOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Give up on notifications that their receiver will never take."""
    with open_audit(store, config, name=author) as audit:
        audit.discard(*ids)
    say(*(f"Message {message} is discarded." for message in ids))


@alerts.command("test")
def send_test(
    route: Annotated[str | None, typer.Argument(help="Default: every route.")] = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Send a test message. Exits 1 if a route does not take it."""
    with open_audit(store, config) as audit:
        table = audit.send_test(route)
    show(table, output)
    raise typer.Exit(int(not table["delivered"].all()))
