"""The Compare page."""

from .. import words


def render() -> None:
    words.headline("Compare")
