"""The `store` commands."""

import sys
from typing import Annotated

from .declaring import Group, option
from .options import OpenAudit, Texts, command
from .output import OutputFormat, say, show

app = Group(help="Check or mend the store.")

Kinds = Annotated[Texts, option("--type TYPE", "Such as load.undone, or alert. for all alerts.")]


@command(app)
def check(audit: OpenAudit, output: OutputFormat) -> None:
    """Verify the event chain, and the roll-ups against the rows. Exits 1 on a fault."""
    table = audit.check_store()
    show(table, output)
    sys.exit(0 if table["ok"].all() else 1)


@command(app)
def rebuild(audit: OpenAudit) -> None:
    """Recompute every roll-up from the rows."""
    say(f"Rebuilt the roll-ups of {audit.rebuild_store():,} tracks.")


@command(app)
def events(audit: OpenAudit, output: OutputFormat, kinds: Kinds = None) -> None:
    """Print the event log: who did what, and when."""
    table = audit.events(kinds=kinds or ())
    show(table, output, brief=table.columns.drop("hash"))
