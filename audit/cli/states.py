"""States for a person at a terminal: counts, then the worst, one incident at a time."""

import shutil
from itertools import islice

import pandas as pd
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..stats.states import STATES
from ..text.incidents import by_incident, followers_words
from ..text.numbers import counted, percent
from .output import WORST, printable, say, write

_UNLIMITED = 10_000


def show_states(chosen: pd.DataFrame, pools: pd.DataFrame, *, everything: bool) -> None:
    """`chosen` are counted and listed, after the `pools` that speak for them."""
    if chosen.empty:
        say("Nothing to show.")
        return
    rows = pd.concat([pools, chosen], ignore_index=True)
    table = Table("state", "name", "recent", "reason", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    table.columns[2].justify = "right"
    left = len(rows)
    for incident in islice(by_incident(rows, "alert_id"), None if everything else WORST):
        left -= len(incident)
        for place, row in enumerate(incident[: None if everything else 1].to_dict("records")):
            state, name, reason = (
                row["state"] + ", stale" * row["stale"],
                row["name"],
                row["reason"],
            )
            if len(incident) > 1 and not everything:
                reason += f" {followers_words(incident[1:])}"
            cells = state, "- " * (place > 0) + name, percent(row["picp_recent"]), reason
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


def _counts(chosen: pd.DataFrame, rows: pd.DataFrame) -> str:
    counts = chosen["state"].value_counts().reindex(STATES).dropna().astype(int)
    text = counted(len(chosen), "pool" if chosen["pool"].notna().all() else "track")
    text += f": {', '.join(f'{count:,} {state}' for state, count in counts.items())}"
    if stale := chosen["stale"].sum():
        text += f"; {stale:,} stale"
    if incidents := rows["incident"].nunique():
        text += f"; {counted(incidents, 'incident')}"
    return f"{text}."
