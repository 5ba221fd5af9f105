"""The `check` and `status` commands."""

import time
from typing import Annotated

import typer

from ..errors import CovauditError, InputError
from . import options
from .options import OpenAudit, Text, Texts, WhereOption, command, open_audit, option
from .output import WORST, OutputFormat, Table, say, show

app = typer.Typer()

_FAIL_ON_HELP = "Exit 1 on this state or a worse one: alert, slip, narrow, wide, thin; or on stale."
FailOnOption = Annotated[Texts, option("--fail-on STATE", _FAIL_ON_HELP)]
AllOption = Annotated[bool, option("--all", f"Every row of the table, not the worst {WORST}.")]


@app.command()  # not `command`: with --every, each round reads the settings anew
def check(
    fail_on: FailOnOption = None,
    every: Annotated[Text, option("--every DURATION", "Keep checking, such as every 15m.")] = None,
    where: WhereOption = None,
    everything: AllOption = False,
    output: options.FormatOption = OutputFormat.TABLE,
    store: options.StoreOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Sync, advance the monitors, open and resolve alerts, deliver, and print the states."""
    from ..times import parse_duration

    failing = _failing(fail_on)

    def once() -> int:
        with open_audit(store, config) as audit:
            errors = audit.run_check()
            say(*audit.checks(limit=1)["problems"].dropna())
            say_failures(audit)
            for alert in audit.alerts(where={"kind": "data"}).dropna(subset="feed").itertuples():
                say(f"Alert {alert.id}, {alert.feed}: {alert.summary}")
            states = _show_tracks(audit, output, failing, where, everything=everything)
        return max([1 if states & failing else 0, *(error.exit_code for error in errors)])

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


@command(app)
def status(
    audit: OpenAudit,
    output: OutputFormat,
    day: Annotated[Text, option("--day DAY", "As it stood on this past day.")] = None,
    pooled: Annotated[bool, option("--pooled", "The pooled monitors instead.")] = False,
    fail_on: FailOnOption = None,
    where: WhereOption = None,
    everything: AllOption = False,
) -> None:
    """Print what the last check found, without running one."""
    failing = _failing(fail_on)
    if day is None:
        if (last := audit.checks(limit=1)).empty:
            say("No check has run, so nobody has been told. This is what one would find.")
        else:
            say(f"As the check at {last['started_at'][0]} found it.")
    if pooled:
        pools = audit.status(where=where, day=day, pooled=True)
        _show(pools, pools[:0], output, everything=everything)
        states = _states(pools)
    else:
        states = _show_tracks(audit, output, failing, where, day, everything=everything)
    raise typer.Exit(1 if states & failing else 0)


def say_failures(audit: OpenAudit) -> None:
    """Each failing route's last error, and when it is tried again."""
    if failures := audit.delivery_failures():
        say(*failures, "`covaudit alerts retry` sends what waits at once.")


def _failing(given: Texts) -> set[str]:
    """The states on which --fail-on exits 1: those named, and any that is worse."""
    from ..stats.states import STATES

    failing = set()
    for state in (part.strip() for text in given or () for part in text.split(",")):
        if state not in (choices := (*STATES[:-1], "stale")):
            raise InputError(f"--fail-on takes one of {', '.join(choices)}, not {state!r}.")
        failing |= {state} if state == "stale" else {*STATES[: STATES.index(state) + 1]}
    return failing


def _states(status: Table) -> set[str]:
    return {*status["state"], "stale"} if status["stale"].any() else {*status["state"]}


def _show_tracks(
    audit: OpenAudit,
    output: OutputFormat,
    failing: set[str],
    where: Texts,
    day: Text = None,
    *,
    everything: bool,
) -> set[str]:
    """Print the tracks, and the pools that count. Returns the states of both."""
    tracks, pools = audit.status_and_pools(where=where, day=day)
    # Short of an alert, a pool counts only where it speaks for tracks that are too thin.
    keys = ["model", "horizon", "level"]
    thin = pools.merge(tracks.loc[tracks["state"] == "thin", keys].drop_duplicates(), on=keys)
    speaking = (pools["pool"] == "model") & pools["name"].isin(thin["name"])
    pools = pools[(pools["state"] == "alert") | (speaking & pools["state"].isin(failing))]
    _show(tracks, pools, output, everything=everything)
    return _states(tracks) | {*pools["state"]}


def _show(chosen: Table, pools: Table, output: OutputFormat, *, everything: bool) -> None:
    """JSON and CSV hold every chosen row and nothing else, so there the pools go to stderr."""
    if output is OutputFormat.TABLE:
        from .states import show_states

        show_states(chosen, pools, everything=everything)
    else:
        show(chosen, output)
        say(*("Pooled " + pools["state"] + ". " + pools["name"] + ": " + pools["reason"])[:WORST])
