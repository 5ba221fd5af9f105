"""reports."""

import typer

app = typer.Typer()
