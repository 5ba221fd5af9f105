"""Tables as JSON and CSV, the same from every interface."""

import json
import math
import re
from typing import Any

import pandas as pd

# What a spreadsheet would run as a formula. Plain numbers, such as the horizon -1, are safe.
_FORMULA = re.compile(r"^(?![+-]?\d+(?:\.\d+)?$)(?=[=+\-@\t\r])")


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Flat objects for strict JSON: null for what is missing or not finite, and no rounding."""
    columns = [[_plain(value) for value in table[name].tolist()] for name in table.columns]
    names = [str(name) for name in table.columns]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is pd.NA or value is pd.NaT:
        return None
    return value.isoformat() if hasattr(value, "isoformat") else value


def to_json(table: pd.DataFrame) -> str:
    return json.dumps(records(table), allow_nan=False)


def spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet shows and does not run."""
    return _FORMULA.sub("'", text)


def to_csv(table: pd.DataFrame, *, header: bool = True) -> str:
    safe = table.copy(deep=False)
    for name in table.columns:
        if pd.api.types.is_string_dtype(table[name].dtype) or table[name].dtype == "category":
            texts = (value for value in table[name].unique() if isinstance(value, str))
            risky = {text: f for text in texts if (f := spreadsheet_text(text)) != text}
            if risky:
                safe[name] = table[name].astype(object).replace(risky)
    safe.columns = pd.Index([spreadsheet_text(str(name)) for name in table.columns])
    return safe.to_csv(index=False, header=header, lineterminator="\n")
