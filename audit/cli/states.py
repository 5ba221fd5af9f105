"""States for a person at a terminal: counts, then the worst, one incident at a time."""

import shutil
from collections import Counter
from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..monitoring.status import ListedStatus
from ..stats.state_names import STATES
from ..text.incidents import followers_words, incident_places
from ..text.numbers import counted, percent
from .output import WORST, printable, say, write

_UNLIMITED = 10_000


def show_states(
    chosen: Sequence[ListedStatus], pools: Sequence[ListedStatus], *, everything: bool
) -> None:
    """`chosen` are counted and listed, after the `pools` that speak for them."""
    if not chosen:
        say("Nothing to show.")
        return
    rows = [*pools, *chosen]
    table = Table("state", "name", "recent", "reason", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    table.columns[2].justify = "right"
    left = len(rows)
    incidents = incident_places((row.alert_id, row.incident) for row in rows)
    for places in incidents[: None if everything else WORST]:
        incident = [rows[place] for place in places]
        left -= len(incident)
        for place, row in enumerate(incident[: None if everything else 1]):
            state, reason = row.state + ", stale" * row.stale, row.reason
            if len(incident) > 1 and not everything:
                reason += f" {followers_words(other.series for other in incident[1:])}"
            cells = state, "- " * (place > 0) + row.name, percent(row.picp_recent), reason
            table.add_row(*(Text(printable(cell).replace("\n", " ")) for cell in cells))

    # In a pipe, each row keeps to one line.
    width = shutil.get_terminal_size((_UNLIMITED, 0)).columns
    if width < _UNLIMITED:
        table.columns[1].max_width = width // 4
    console = Console(width=width, color_system=None, markup=False, highlight=False)
    with console.capture() as drawn:
        console.print(_counts(chosen, rows), table, sep="\n")
        if left:
            console.print(f"{left:,} more. Narrow them with --where, or list them with --all.")
    write(f"{line.rstrip()}\n" for line in drawn.get().splitlines())


def _counts(chosen: Sequence[ListedStatus], rows: Sequence[ListedStatus]) -> str:
    counts = Counter(row.state for row in chosen)
    text = counted(len(chosen), "pool" if all(row.pool for row in chosen) else "track")
    text += f": {', '.join(f'{counts[state]:,} {state}' for state in STATES if counts[state])}"
    if stale := sum(row.stale for row in chosen):
        text += f"; {stale:,} stale"
    if incidents := len({row.incident for row in rows} - {None}):
        text += f"; {counted(incidents, 'incident')}"
    return f"{text}."
