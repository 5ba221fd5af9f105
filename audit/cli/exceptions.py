"""The commands `backtest` and `exceptions`."""

from typing import Annotated

from ..errors import InputError
from ..paths import user_path
from .declaring import Group, argument, option
from .options import AuthorOption, OpenAudit, SelectionOptions, Text, Texts, command
from .output import TRACK, OutputFormat, Table, say, show

app = Group()
register = Group(help="Each miss, or run of misses, and a person's explanation of it.")

_TESTS = ("zone", "n", "exceptions", "expected", "kupiec_p", "christoffersen_p", "first_day")
_LISTED = ("id", *TRACK, "misses", "side", "size", "status", "explained_by", "explanation")


@command(app)
def backtest(
    audit: OpenAudit,
    output: OutputFormat,
    *,
    last: Annotated[Text, option("--last N", "How many observations. Default: 250.")] = None,
    selection: SelectionOptions,
    chart: Annotated[Text, option("--chart FILE", "Draw one track as .svg or .png.")] = None,
) -> None:
    """Each track's Basel zone, and Kupiec's and Christoffersen's tests, on its newest rows."""
    table = audit.backtest(last, **selection)
    if chart is not None:
        _draw(audit.backtest_rows(last, **selection), chart)
    show(table, output, brief=("zone", *TRACK, *_TESTS[1:], "last_day"))
    if output is OutputFormat.TABLE and len(table):
        say("These tests assume independent rows. Misses that come in runs make them too harsh.")


def _draw(rows: Table, file: str) -> None:
    from ..charts.backtests import backtest_page

    if (path := user_path(file)).suffix not in (".svg", ".png"):
        raise InputError(f"{file} is no name for a chart. End it in .svg or .png.")
    try:
        backtest_page(rows).save(path)
    except OSError as error:
        raise InputError(f"{file} cannot be written: {error.strerror}. Check the path.") from None


@command(register, "list")
def list_exceptions(
    audit: OpenAudit,
    output: OutputFormat,
    selection: SelectionOptions,
    unexplained: Annotated[bool, option("--unexplained", "Only those still to explain.")] = False,
) -> None:
    """List each run of misses, or each miss of a daily band of 95% or more, with its size."""
    _show(audit.exceptions(**selection, unexplained=unexplained), output)


@command(register, author=AuthorOption)
def explain(
    audit: OpenAudit,
    output: OutputFormat,
    *,
    ids: Annotated[Texts, argument("[ID]...", "From `exceptions list`.")] = None,
    note: Annotated[str, option("--note --reason TEXT", "What happened. Reports show it.")],
    selection: SelectionOptions,
) -> None:
    """Explain some exceptions, or all from --since to --until that have no explanation yet."""
    _show(audit.explain(ids or (), note=note, **selection), output)


def _show(table: Table, output: OutputFormat) -> None:
    from ..text.exceptions import register_summary, size_texts

    if output is OutputFormat.TABLE and len(table):
        say(register_summary(table))
        table = table.assign(size=size_texts(table)).dropna(axis="columns", how="all")
    show(table, output, brief=_LISTED)


app.add_command(register, "exceptions")
