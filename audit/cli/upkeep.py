"""upkeep."""

import typer

app = typer.Typer()
