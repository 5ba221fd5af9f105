"""The Overview page."""

from .. import words


def render() -> None:
    words.headline("Overview")
