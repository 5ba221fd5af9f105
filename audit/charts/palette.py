"""Colours and shapes, after Okabe and Ito's colour-blind-safe set.

Each is a mid-tone or translucent, so one palette serves light pages, dark pages and paper.
"""

from dataclasses import dataclass

BLUE, SKY, GREEN, AMBER = "#2b83c6", "#56b4e9", "#009e73", "#e69f00"
VERMILION, PURPLE, GREY = "#e0560b", "#cc79a7", "#848d99"
INK = "#737d8b"  # for lines and labels

CATEGORIES = (BLUE, AMBER, GREEN, PURPLE, SKY, VERMILION, "#b3a622", GREY)
ABOVE, BELOW = VERMILION, BLUE
BEFORE, AFTER = GREY, BLUE


@dataclass(frozen=True)
class StateStyle:
    """A state is never told by colour alone."""

    shape: str
    colour: str
    meaning: str


STATE_LOOKS = {
    "alert": StateStyle("▲", VERMILION, "coverage has dropped"),
    "stale": StateStyle("◌", PURPLE, "data is overdue"),
    "slip": StateStyle("▼", AMBER, "under the floor lately"),
    "narrow": StateStyle("◆", AMBER, "lastingly under target"),
    "wide": StateStyle("■", BLUE, "lastingly over target"),
    "thin": StateStyle("○", GREY, "too little data to say"),
    "ok": StateStyle("●", GREEN, "no sign of a drop"),
}
