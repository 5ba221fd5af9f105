"""The command `sync`."""

import sys
from typing import Annotated

from ..errors import InputError
from .declaring import Group, argument
from .options import OpenAudit, Texts, command
from .output import OutputFormat, progress_bar, say, show

app = Group()


@command(app)
def sync(
    audit: OpenAudit,
    output: OutputFormat,
    names: Annotated[Texts, argument("[NAME]...", "Only these sources.")] = None,
) -> None:
    """Pull what is new from the [[sources]] of the settings."""
    from ..actions.sources import pull_table
    from ..text import loads as words

    with progress_bar() as progress:
        pulls = audit.pull(*names or (), progress=progress)
    if not pulls:
        raise InputError(
            "The settings have no [[sources]]. Add one with a name, a url and a table to "
            "covaudit.toml, or give --config."
        )
    for pull in pulls:
        if pull.result:
            say(*words.summary([pull.result]), *words.rejections(pull.result))
            say(*words.findings(pull.result))
        elif pull.error:
            say(str(pull.named_error))
    table = pull_table(pulls)
    show(table, output, brief=table.columns.drop("error"))
    sys.exit(max(pull.error.exit_code if pull.error else 0 for pull in pulls))
