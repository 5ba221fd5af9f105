"""The Track page."""

from .. import picker, words


def render() -> None:
    words.headline(picker.pick_track().name)
