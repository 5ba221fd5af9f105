"""The `check` and `status` commands."""

import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from ..errors import CovauditError, InputError
from . import options
from .declaring import Group, option, plain_command
from .options import OpenAudit, OpenStanding, Text, Texts, WhereOption, command, open_audit
from .output import WORST, OutputFormat, say, show_listing

if TYPE_CHECKING:
    from ..monitoring.status import ListedStatus
    from ..text.listings import Listing

app = Group()

_FAIL_ON_HELP = "Exit 1 on this state or a worse one: alert, slip, narrow, wide, thin; or on stale."
FailOnOption = Annotated[Texts, option("--fail-on STATE", _FAIL_ON_HELP)]
AllOption = Annotated[bool, option("--all", f"Every row of the table, not the worst {WORST}.")]


@plain_command(app)  # not `command`: with --every, each round reads the settings anew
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
        sys.exit(once())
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
    audit: OpenStanding,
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
        if not (last := audit.list_checks(limit=1).rows):
            say("No check has run, so nobody has been told. This is what one would find.")
        else:
            say(f"As the check at {last[0].started_at} found it.")
    if pooled:
        [pools] = audit.list_status(where=where, day=day, pooled=[True])
        _show(pools, [], output, everything=everything)
        states = _states(pools.rows)
    else:
        states = _show_tracks(audit, output, failing, where, day, everything=everything)
    sys.exit(1 if states & failing else 0)


def say_failures(audit: OpenAudit) -> None:
    """Each failing route's last error, and when it is tried again."""
    if failures := audit.delivery_failures():
        say(*failures, "`covaudit alerts retry` sends what waits at once.")


def _failing(given: Texts) -> set[str]:
    """The states on which --fail-on exits 1: those named, and any that is worse."""
    from ..stats.state_names import STATES

    failing = set()
    for state in (part.strip() for text in given or () for part in text.split(",")):
        if state not in (choices := (*STATES[:-1], "stale")):
            raise InputError(f"--fail-on takes one of {', '.join(choices)}, not {state!r}.")
        failing |= {state} if state == "stale" else {*STATES[: STATES.index(state) + 1]}
    return failing


def _states(rows: Sequence["ListedStatus"]) -> set[str]:
    return {row.state for row in rows} | {"stale" for row in rows if row.stale}


def _show_tracks(
    audit: OpenStanding,
    output: OutputFormat,
    failing: set[str],
    where: Texts,
    day: Text = None,
    *,
    everything: bool,
) -> set[str]:
    """Print the tracks, and the pools that count. Returns the states of both."""
    tracks, pools = audit.list_status(where=where, day=day)
    # Short of an alert, a pool counts only where it speaks for tracks that are too thin.
    thin = {(row.model, row.horizon, row.level) for row in tracks.rows if row.state == "thin"}
    counting = [
        row
        for row in pools.rows
        if row.state == "alert"
        or (
            row.state in failing
            and row.pool == "model"
            and (row.model, row.horizon, row.level) in thin
        )
    ]
    _show(tracks, counting, output, everything=everything)
    return _states(tracks.rows) | {row.state for row in counting}


def _show(
    chosen: "Listing[ListedStatus]",
    pools: Sequence["ListedStatus"],
    output: OutputFormat,
    *,
    everything: bool,
) -> None:
    """JSON and CSV hold every chosen row and nothing else, so there the pools go to stderr."""
    if output is OutputFormat.TABLE:
        from .states import show_states

        show_states(chosen.rows, pools, everything=everything)
    else:
        show_listing(chosen, output)
        say(*(f"Pooled {pool.state}. {pool.name}: {pool.reason}" for pool in pools[:WORST]))
