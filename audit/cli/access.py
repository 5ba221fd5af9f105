"""The `tokens` commands."""

from typing import Annotated

from .declaring import Group, argument, option
from .options import OpenAudit, Text, Texts, command
from .output import OutputFormat, say, show

app = Group(help="Tokens for the HTTP API.")

_SCOPE_HELP = "read (the default), metrics, forecasts, actuals. Repeatable."


@command(app)
def create(
    audit: OpenAudit,
    name: Annotated[str, argument("NAME", "Who uses it, for the event log.")],
    scope: Annotated[Texts, option("--scope SCOPE,...", _SCOPE_HELP)] = None,
    lasts: Annotated[Text, option("--for DURATION", "Such as 90d. Default: no end.")] = None,
) -> None:
    """Make a token and print it, once."""
    scopes = ",".join(scope or ["read"])
    print(audit.create_token(name, scopes=scopes, lasts=lasts))
    say(f"This token for {audit.store.name} (scopes: {scopes}) cannot be shown again.")


@command(app, "list")
def list_tokens(audit: OpenAudit, output: OutputFormat) -> None:
    """List every token's name, scopes and status."""
    show(audit.tokens(), output)


@command(app)
def revoke(
    audit: OpenAudit, token: Annotated[str, argument("ID|NAME", "From `tokens list`.")]
) -> None:
    """End a token. A running server refuses it from its next request."""
    audit.revoke_token(token)
    say(f"Token {token} is revoked.")
