"""corrections."""

import typer

app = typer.Typer()
