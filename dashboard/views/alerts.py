"""The Alerts page."""

from .. import words


def render() -> None:
    words.headline("Alerts")
