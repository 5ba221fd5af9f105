"""A page names its boxes and tabs where the command line names options and commands."""

from covaudit.errors import Command, CovauditError, Option, worded

_LABELS = {
    "lower": "Lower bound",
    "upper": "Upper bound",
    "timezone": "Time zone",
    "utc": "UTC",
    "note": "What happened?",
}
# Each page has boxes of its own for these.
_SELECTION = {"since": "the first day", "until": "the last day", "where": "the selection"}
_PLACES = {
    "loads undo ID": "on the Loads tab",
    "loads list": "The Loads tab",
    "exclusions list": "The Exclusions tab",
    "alerts list --all": "The History tab",
    "coverage": "The Overview",
}
_BLANKS = (None, "COLUMN", "NAME")


def box_label(name: str, role: str = "") -> str:
    """Of an option's box. `map` and `set` have one for each role."""
    words = _LABELS.get(role or name) or (role or name).replace("_", " ").capitalize()
    return words + {"map": " column", "set": " of all rows"}.get(name, "") * bool(role)


def page_text(message: str) -> str:
    text: str = worded(message, _spell)
    starts_with_option = text[:1] != message[:1]
    return text[0].upper() + text[1:] if starts_with_option else text


def error_text(error: CovauditError) -> str:
    return page_text(error.args[0])


def _spell(named: Option | Command) -> str:
    if isinstance(named, Command):
        return _PLACES.get(named.words, str(named))
    if named.name in _SELECTION:
        return _SELECTION[named.name]
    box = f"“{box_label(named.name, named.role)}”"
    return box if named.value in _BLANKS else f"{named.value or '(no column)'} under {box}"
