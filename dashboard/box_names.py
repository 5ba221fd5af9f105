"""A message names a page's boxes and tabs where the command line names options and commands."""

import re

from covaudit.errors import CovauditError, Option, OptionError
from covaudit.settings.load_options import LoadOptions

_WORDS = {"lower": "Lower bound", "upper": "Upper bound", "timezone": "Time zone", "utc": "UTC"}
_ELSEWHERE = {
    "--since": "the first day",
    "--until": "the last day",
    "--where": "the selection",
    "--reason": "one",
    "with --note": "in the box",
    "--method": "“Method”",
    "covaudit loads undo ID": "on the Loads tab",
    "`covaudit loads list`": "the Loads tab",
    "`covaudit exclusions list`": "the Exclusions tab",
    "`covaudit alerts list --all`": "the History tab",
    "`covaudit coverage`": "the Overview",
}
_OPTIONS = {option.flag: option for option in LoadOptions.offered()}
_SPELLING = re.compile(
    r"(?P<quoted>(?<!\w)'[^']*'(?!\w))"  # a user's own text
    rf"|(?P<stop>^|(?<=\. ))?(?P<phrase>{'|'.join(map(re.escape, _ELSEWHERE))})"
    r"|(?:--(?P<name>map|set) )?(?P<role>\w+)=(?:COLUMN|NAME|VALUE)\b"
    r"|--(?P<valued>map|set) (?P<of>\w+)=(?P<given>[\w.%-]*[\w%])"
    r"|(?P<flag>--[a-z][a-z-]*)(?: (?P<value>start|end|\d\w*|[A-Z]\w+/\w+)\b| COLUMN| NAME)?"
)


def box_label(name: str, role: str = "") -> str:
    """Of a field of `LoadOptions` on the Data page. `map` and `set` have a box for each role."""
    words = _WORDS.get(role or name) or (role or name).replace("_", " ").capitalize()
    return words + {"map": " column", "set": " of all rows"}.get(name, "") * bool(role)


def error_text(error: CovauditError) -> str:
    return error.worded(_spell) if isinstance(error, OptionError) else respelled(str(error))


def respelled(text: str) -> str:
    """For sentences that are kept as text, such as the reason of a rejected row."""
    return _SPELLING.sub(_respell, text)


def _spell(option: Option) -> str:
    box = f"“{box_label(option.name, option.role)}”"
    return box if option.value is None else f"{option.value or '(no column)'} under {box}"


def _respell(found: re.Match[str]) -> str:
    if phrase := _ELSEWHERE.get(found["phrase"]):
        return phrase if found["stop"] is None else phrase[0].upper() + phrase[1:]
    if found["role"]:
        return _spell(Option(found["name"] or "map", found["role"]))
    if found["valued"]:
        return _spell(Option(found["valued"], found["of"], found["given"]))
    if option := _OPTIONS.get(found["flag"]):
        return _spell(Option(option.name, value=found["value"]))
    return found[0]
