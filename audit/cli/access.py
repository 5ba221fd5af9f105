"""tokens."""

from typing import Annotated

import typer

from .common import (
    ConfigOption,
    Format,
    FormatOption,
    StoreOption,
    open_audit,
    say,
    show,
    text_option,
)

app = typer.Typer(name="tokens", help="Tokens for the HTTP API.", no_args_is_help=True)


@app.command()
def create(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Who uses it, for the event log.")],
    scope: Annotated[
        list[str] | None,
        text_option(
            metavar="SCOPE,...", help="read (the default), metrics, forecasts, actuals. Repeatable."
        ),
    ] = None,
    lasts: Annotated[
        str | None, text_option("--for", metavar="DURATION", help="Such as 90d. Default: no end.")
    ] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Make a token and print it, once."""
    scopes = ",".join(scope or ["read"])
    with open_audit(store, config) as audit:
        print(audit.create_token(name, scopes=scopes, lasts=lasts))
        say(f"This token for {audit.store.name} (scopes: {scopes}) cannot be shown again.")


@app.command("list")
def list_tokens(
    output: FormatOption = Format.TABLE, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """List every token's name, scopes and status."""
    with open_audit(store, config) as audit:
        show(audit.tokens(), output)


@app.command()
def revoke(
    token: Annotated[str, typer.Argument(metavar="ID|NAME", help="From `tokens list`.")],
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """End a token. A running server refuses it from its next request."""
    with open_audit(store, config) as audit:
        audit.revoke_token(token)
    say(f"Token {token} is revoked.")
