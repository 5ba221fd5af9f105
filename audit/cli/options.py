"""The options that commands share, and `command`, which opens the store that they name."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypeVar

import click

from ..actors import Actor
from .declaring import OptionGroup, option, parameter, plain_command
from .output import OutputFormat

if TYPE_CHECKING:
    from ..actions.audit import Audit
    from ..actions.standing import StandingActions

OpenAudit: TypeAlias = "Audit"
OpenStanding: TypeAlias = "StandingActions"  # opens in a fraction of the time
Opened = TypeVar("Opened", bound="StandingActions")
Text = str | None
Texts = list[str] | None

StoreOption = Annotated[
    Text, option("--store PATH|URL", "The store. Default: COVAUDIT_STORE, else covaudit.db.")
]
ConfigOption = Annotated[
    Text, option("--config FILE", "Settings. Default: COVAUDIT_CONFIG, else covaudit.toml.")
]
FormatOption = Annotated[OutputFormat, option("--format", "How to print the table.")]
AuthorOption = Annotated[Text, option("--author NAME", "Default: your user name.")]
WhereOption = Annotated[Texts, option("--where KEY=VALUE", "Keep only what matches. Repeatable.")]
_SELECTION = (
    parameter("where", WhereOption),
    parameter("since", Annotated[Text, option("--since DAY", "First local day.")]),
    parameter("until", Annotated[Text, option("--until DAY", "Last local day.")]),
)
SelectionOptions = Annotated[dict[str, Any], OptionGroup(_SELECTION)]

# --store and --config as given before the command's name.
leading: dict[str, Text] = {}


def open_audit(store: Text, config: Text, author: Text = None) -> "Audit":
    """`author` is a self-declared name for the event log."""
    from ..actions.audit import Audit
    from ..memory import reuse_memory

    reuse_memory()
    return _open(Audit, store, config, author)


def _open_standing(store: Text, config: Text, author: Text) -> "StandingActions":
    from ..actions.standing import StandingActions

    return _open(StandingActions, store, config, author)


def _open(actions: type[Opened], store: Text, config: Text, author: Text) -> Opened:
    actor = Actor(author) if author else None
    return actions(
        store or leading.get("store"), config=config or leading.get("config"), actor=actor
    )


def command(
    app: click.Group,
    name: Text = None,
    *,
    author: Any = None,
    output: OutputFormat = OutputFormat.TABLE,
) -> Callable[[Callable[..., None]], None]:
    """`plain_command` for a function that works on a store, with the shared options added.

    The function's `audit` is opened from --store and --config, and its `output`, if it has one,
    is --format. `author` is the option that names the actor, and `output` the default format.
    """

    def register(function: Callable[..., None]) -> None:
        declared = signature(function).parameters
        opener = _open_standing if declared["audit"].annotation == OpenStanding else open_audit
        shared = [
            *[("author", author, None)] * bool(author),
            *[("output", FormatOption, output)] * ("output" in declared),
            ("store", StoreOption, None),
            ("config", ConfigOption, None),
        ]
        specific = [given for key, given in declared.items() if key not in ("audit", "output")]
        added = (
            Parameter(n, Parameter.KEYWORD_ONLY, annotation=a, default=d) for n, a, d in shared
        )

        @wraps(function)
        def run(store: Text, config: Text, author: Text = None, **values: Any) -> None:
            with opener(store, config, author) as audit:
                function(audit=audit, **values)

        run.__signature__ = Signature([*specific, *added])  # type: ignore[attr-defined]
        plain_command(app, name)(run)

    return register
