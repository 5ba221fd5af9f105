"""The Reports page."""

from .. import words


def render() -> None:
    words.headline("Reports")
