"""The Recalibrate page."""

from .. import words


def render() -> None:
    words.headline("Recalibrate")
