"""Writes commands.md from the commands' own help."""

import inspect
from pathlib import Path

import click

from covaudit.cli.main import app


def reference(command=app, parent=None, name="covaudit"):
    context = click.Context(command, parent, name)
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    parts = [
        f"{'#' * len(context.command_path.split())} `{context.command_path}`",
        inspect.cleandoc(command.help),
        f"```console\n$ {usage}\n```",
    ]
    records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
    parts.append("\n".join(f"* `{spelling}`: {text}" for spelling, text in records))
    for name, inner in getattr(command, "commands", {}).items():
        parts.append(reference(inner, context, name))
    return "\n\n".join(filter(None, parts))


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(reference() + "\n", encoding="utf-8")
