"""The `check` and `status` commands."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import CovauditError, InputError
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

if TYPE_CHECKING:
    from ..actions.audit import Audit

app = typer.Typer()

_BRIEF = ("series", "model", "horizon", "level", "state", "stale", "picp_recent", "reason")

FailOnOption = Annotated[
    list[str] | None,
    text_option(
        "--fail-on",
        metavar="STATE",
        help="Exit 1 on this state or a worse one: alert, slip, narrow, wide, thin; or on stale.",
    ),
]


@app.command()
def check(
    fail_on: FailOnOption = None,
    every: Annotated[
        str | None, text_option(metavar="DURATION", help="Keep checking, such as every 15m.")
    ] = None,
    where: WhereOption = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Sync, advance the monitors, open and resolve alerts, deliver, and print each state."""
    from ..times import parse_duration

    failing = _failing(fail_on)

    def once() -> int:
        with open_audit(store, config) as audit:
            errors = audit.run_check()
            say(*audit.checks(limit=1)["problems"].dropna())
            say_failures(audit)
            failed = _show_states(audit, where, output, failing)
        return max([int(failed), *(error.exit_code for error in errors)])

    if every is None:
        raise typer.Exit(once())
    if not (interval := parse_duration(every)) or failing:
        raise InputError("--every takes a duration such as 15m, and does not go with --fail-on.")
    open_audit(store, config).close()  # faulty settings stop it now, and only now
    while True:
        started = time.monotonic()
        try:
            once()
        except CovauditError as error:
            say(str(error))
        print(end="", flush=True)
        time.sleep(max(0, started + interval - time.monotonic()))


@app.command()
def status(
    day: Annotated[
        str | None, text_option("--day", metavar="DAY", help="As it stood on this past day.")
    ] = None,
    pooled: Annotated[bool, typer.Option("--pooled", help="The pooled monitors instead.")] = False,
    fail_on: FailOnOption = None,
    where: WhereOption = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Print what the last check found, without running one."""
    failing = _failing(fail_on)
    with open_audit(store, config) as audit:
        if day is None:
            if (last := audit.checks(limit=1)).empty:
                say("No check has run, so nobody has been told. This is what one would find.")
            else:
                say(f"As the check at {last['started_at'][0]} found it.")
        raise typer.Exit(_show_states(audit, where, output, failing, day=day, pooled=pooled))


def say_failures(audit: "Audit") -> None:
    """Each failing route's last error, and when it is tried again."""
    from ..times import instant_text

    waiting = audit.deliveries(failed=True).dropna(subset="error").drop_duplicates("route")
    for message in waiting.to_dict("records"):
        again = "The next check tries again."
        if message["retry_at"] > instant_text(audit.now()):
            again = (
                f"After {message['attempts']} attempts, checks leave it until "
                f"{message['retry_at']}; `covaudit alerts retry` sends it now."
            )
        say(f"{message['route']}, at the last attempt: {message['error']} {again}")


def _failing(given: Sequence[str] | None) -> set[str]:
    """The states on which --fail-on exits 1: those named, and any that is worse."""
    from ..stats.states import STATES

    failing = set()
    for state in (part.strip() for text in given or () for part in text.split(",")):
        if state not in (choices := (*STATES[:-1], "stale")):
            raise InputError(f"--fail-on takes one of {', '.join(choices)}, not {state!r}.")
        failing |= {state} if state == "stale" else {*STATES[: STATES.index(state) + 1]}
    return failing


def _show_states(
    audit: "Audit",
    where: Sequence[str] | None,
    output: Format,
    failing: set[str],
    *,
    day: str | None = None,
    pooled: bool = False,
) -> int:
    """Returns 1 if a track, or a pool that is named on stderr, is in a failing state."""
    if pooled:
        table = audit.status(where=where, day=day, pooled=True)
    else:
        table, pools = audit.status_and_pools(where=where, day=day)
    show(table, output, brief=("name", "tracks", *_BRIEF[4:]) if pooled else _BRIEF)
    states = {*table["state"], *["stale"] * bool(table["stale"].any())}
    if not pooled:
        # Short of an alert, a pool counts only where it speaks for tracks that are too thin.
        keys = ["model", "horizon", "level"]
        thin = pools.merge(table.loc[table["state"] == "thin", keys].drop_duplicates(), on=keys)
        speaking = (pools["pool"] == "model") & pools["name"].isin(thin["name"])
        pools = pools[(pools["state"] == "alert") | (speaking & pools["state"].isin(failing))]
        say(*("Pooled " + pools["state"] + ". " + pools["name"] + ": " + pools["reason"]))
        states |= {*pools["state"]}
    return int(bool(states & failing))
