"""The Planner page."""

from .. import words


def render() -> None:
    words.headline("Planner")
