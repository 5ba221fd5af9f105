"""Mistakes in the settings, in the words of TOML and not of Python."""

from pydantic import ValidationError

_MOST_FAULTS = 5
_TABLE = "It must be a table: a heading in single brackets, or { key = value }"
_WORDS = {
    "missing": "It is missing. Add it",
    "tuple_type": 'It must be a list: ["a", "b"], or for tables a heading in [[double brackets]]',
    "model_type": _TABLE,
    "dict_type": _TABLE,
    "string_type": "It must be text. Put it in quotes",
    "too_short": "It is empty. Fill it in, or remove it",
}


def faults_in_words(error: ValidationError) -> str:
    faults = [_fault(item["loc"], item["type"], item["msg"]) for item in error.errors()]
    more = len(faults) - _MOST_FAULTS
    return " ".join(faults[:_MOST_FAULTS]) + f" There are {more:,} more." * (more > 0)


def _fault(location: tuple[int | str, ...], kind: str, message: str) -> str:
    key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p:.60}" for p in location).lstrip(".")
    if kind == "extra_forbidden":
        return f"{key} is not a setting. Correct its spelling or remove it."
    message = _WORDS.get(kind) or message.removeprefix("Value error, ").rstrip(".")
    # A value that is quoted comes first, and the cure last.
    return f"{key}: {message if len(message) < 300 else f'{message[:100]}…{message[-100:]}'}."
