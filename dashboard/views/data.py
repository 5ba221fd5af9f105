"""The Data page."""

from .. import words


def render() -> None:
    words.headline("Data")
