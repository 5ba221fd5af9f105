"""The `alerts` commands."""

import sys
from typing import Annotated

from .checks import say_failures
from .declaring import Group, argument, option
from .options import OpenAudit, OpenStanding, Text, WhereOption, command
from .output import TRACK, OutputFormat, say, show, show_listing

app = Group(help="Alerts and their delivery.")

AlertIds = Annotated[list[int], argument("ID...", "From `alerts list`.")]
AllOption = Annotated[bool, option("--all", "Past ones too.")]
NoteOption = Annotated[str, option("--note TEXT", "Kept in the alert's timeline.")]
AuthorOption = Annotated[Text, option("--author --by NAME", "Default: your user name.")]


@command(app, "list")
def list_alerts(
    audit: OpenStanding,
    output: OutputFormat,
    everything: AllOption = False,
    where: WhereOption = None,
) -> None:
    """List the open alerts."""
    brief = (
        "id",
        "incident",
        "kind",
        *TRACK,
        "slice",
        "fired_on",
        "resolved_on",
        "status",
        "summary",
    )
    show_listing(audit.list_alerts(where=where, all=everything), output, brief=brief)


@command(app)
def timeline(
    audit: OpenAudit,
    output: OutputFormat,
    alert: Annotated[int | None, argument("[ID]", "One alert.")] = None,
    where: WhereOption = None,
) -> None:
    """List each step of the alerts, with who took it, when, and their note."""
    chosen = [*(where or ()), *([] if alert is None else [f"id={alert}"])]
    show(audit.alert_timeline(where=chosen), output)


@command(app, author=AuthorOption)
def ack(audit: OpenAudit, ids: AlertIds, note: NoteOption = "") -> None:
    """Say that you are on it, which stops reminders."""
    audit.acknowledge(*ids, note=note)
    say(*(f"Alert {alert} is acknowledged." for alert in ids))


@command(app, author=AuthorOption)
def resolve(audit: OpenAudit, ids: AlertIds, note: NoteOption = "") -> None:
    """Close an alert by hand. If the fault lasts, a new one opens."""
    audit.resolve(*ids, note=note)
    say(*(f"Alert {alert} is resolved." for alert in ids))
    say("States and routes follow at the next check.")


@command(app, author=AuthorOption)
def silence(
    audit: OpenAudit,
    output: OutputFormat,
    reason: Annotated[str, option("--reason TEXT", "Why.")],
    alert: Annotated[int | None, argument("[ID]", "One alert.")] = None,
    where: WhereOption = None,
    lasts: Annotated[Text, option("--for DURATION", "Such as 2d.")] = None,
    until: Annotated[Text, option("--until DAY|TIME", "In UTC, unless it has an offset.")] = None,
) -> None:
    """Mute one alert, or all that match, for a while. They are still recorded."""
    number = audit.silence(alert, where=where, reason=reason, lasts=lasts, until=until)
    table, matching = audit.silences(all=True), audit.alerts(where=where)
    show(table[table["id"] == number], output)
    if alert is None and not (matching["status"] == "silenced").any():
        say("It mutes none of the open alerts. It holds for any that match later.")


@command(app)
def silences(audit: OpenAudit, output: OutputFormat, everything: AllOption = False) -> None:
    """List the silences in force."""
    show(audit.silences(all=everything), output)


@command(app, author=AuthorOption)
def unsilence(
    audit: OpenAudit, number: Annotated[int, argument("ID", "From `alerts silences`.")]
) -> None:
    """End a silence early."""
    audit.unsilence(number)
    say(f"Silence {number} has ended.")


@command(app)
def rehearse(
    audit: OpenAudit,
    output: OutputFormat,
    budget: Annotated[float | None, option("--budget N", "False alerts a year, per track.")] = None,
    fleet_budget: Annotated[float | None, option("--fleet-budget N", "The same in all.")] = None,
    deadband: Annotated[float | None, option("--deadband SIZE", "Smaller misses pass.")] = None,
    floor: Annotated[Text, option("--floor SHARE", "The floor of a slip.")] = None,
    window: Annotated[int | None, option("--window PERIODS", "The recent window.")] = None,
    where: WhereOption = None,
) -> None:
    """Replay your history under the policy, and say how often it would have paged."""
    from ..text.numbers import counted

    changes = {"false_alerts_per_year": budget, "floor": floor, "window": window}
    changes |= {"fleet_false_alerts_per_year": fleet_budget, "deadband": deadband}
    table = audit.rehearse(where=where, **{k: v for k, v in changes.items() if v is not None})
    show(table, output, brief=table.columns[4:])
    fired, escalated = (counted(table[f"{noun}s"].sum(), noun) for noun in ("alert", "escalation"))
    days = counted(table.attrs["paging_days"], "day")
    say(f"In all: {fired} and {escalated}, on {days}. Each day's are sent together.")


@command(app)
def deliveries(
    audit: OpenAudit,
    output: OutputFormat,
    failed: Annotated[bool, option("--failed", "Only undelivered ones.")] = False,
) -> None:
    """List the notifications, and what became of each."""
    brief = ("id", "at", "route", "status", "attempts", "retry_at", "title", "error")
    show(audit.deliveries(failed=failed), output, brief=brief)


@command(app)
def retry(audit: OpenAudit) -> None:
    """Send the waiting notifications now. Exits 1 if any is left."""
    audit.deliveries(limit=1)  # says so if there is no store
    audit.deliver(at_once=True)
    say_failures(audit)
    left = len(audit.deliveries(failed=True))
    say(f"Notifications left waiting: {left:,}.")
    sys.exit(1 if left else 0)


@command(app, author=AuthorOption)
def discard(
    audit: OpenAudit, ids: Annotated[list[str], argument("ID...", "From `alerts deliveries`.")]
) -> None:
    """Give up on notifications that their receiver will never take."""
    audit.discard(*ids)
    say(*(f"Message {message} is discarded." for message in ids))


@command(app, "test")
def send_test(
    audit: OpenAudit,
    output: OutputFormat,
    route: Annotated[Text, argument("[ROUTE]", "Default: every route.")] = None,
) -> None:
    """Send a test message. Exits 1 if a route does not take it."""
    table = audit.send_test(route)
    show(table, output)
    sys.exit(0 if table["delivered"].all() else 1)
