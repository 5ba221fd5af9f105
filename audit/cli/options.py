"""How a command is declared, and the options that commands share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypeVar, get_args

import typer

from ..actors import Actor
from .output import OutputFormat

if TYPE_CHECKING:
    from ..actions.audit import Audit
    from ..actions.standing import StandingActions

OpenAudit: TypeAlias = "Audit"
OpenStanding: TypeAlias = "StandingActions"  # opens in a fraction of the time
Opened = TypeVar("Opened", bound="StandingActions")
Text = str | None
Texts = list[str] | None


def option(usage: str, help: str) -> Any:
    """An option as --help shows it, such as "--since DAY", "--note --reason TEXT" or "--all"."""
    flags = [word for word in usage.split() if word.startswith("--")]
    metavar = " ".join(usage.split()[len(flags) :])
    return typer.Option(*flags, metavar=metavar or None, help=help)


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help)


def parameter(name: str, annotation: Any, default: Any = None) -> Parameter:
    """What `name: annotation = default` declares in a command's signature."""
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


@dataclass(frozen=True)
class OptionGroup:
    """A parameter annotated with this stands for all these options, and gets `collect(values)`."""

    options: Sequence[Parameter]
    collect: Callable[[dict[str, Any]], object] = dict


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
    app: typer.Typer,
    name: Text = None,
    *,
    author: Any = None,
    output: OutputFormat = OutputFormat.TABLE,
) -> Callable[[Callable[..., None]], None]:
    """`app.command` for a function that works on a store, with the shared options added.

    The function's `audit` is opened from --store and --config, and its `output`, if it has one,
    is --format. `author` is the option that names the actor, and `output` the default format.
    """

    def register(function: Callable[..., None]) -> None:
        declared = signature(function).parameters
        opener = _open_standing if declared["audit"].annotation == OpenStanding else open_audit
        groups, options = {}, list[Parameter]()
        for key, given in declared.items():
            match get_args(given.annotation):
                case (_, OptionGroup() as group):
                    groups[key] = group
                    options += group.options
                case _ if key not in ("audit", "output"):
                    options.append(parameter(key, given.annotation, given.default))
        if author:
            options.append(parameter("author", author))
        if "output" in declared:
            options.append(parameter("output", FormatOption, output))
        options += [parameter("store", StoreOption), parameter("config", ConfigOption)]

        @wraps(function)
        def run(store: Text, config: Text, author: Text = None, **values: Any) -> None:
            for key, group in groups.items():
                values[key] = group.collect({o.name: values.pop(o.name) for o in group.options})
            with opener(store, config, author) as audit:
                function(audit=audit, **values)

        # Typer reads both of these.
        run.__signature__ = signature(function).replace(parameters=options)  # type: ignore[attr-defined]
        run.__annotations__ = {given.name: given.annotation for given in options}
        app.command(name)(run)

    return register
