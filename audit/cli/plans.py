"""plans."""

import typer

app = typer.Typer()
