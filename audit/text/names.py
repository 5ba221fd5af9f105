"""The names of tracks and pools, and lists of names."""

from collections.abc import Iterable, Mapping

from .numbers import level_words


def pool_name(pool: str) -> str:
    return "The fleet" if pool == "fleet" else "All series"


def subject_name(labels: Mapping[str, str]) -> str:
    """Such as "North, gbm, day-ahead, 90%" or "All series, region=east, 90%"."""
    parts = [labels.get(key, "") for key in ("series", "model", "horizon")]
    if parts[2].lstrip("-").isdigit():
        parts[2] = f"horizon {parts[2]}"
    if pool := labels.get("pool"):
        parts[0] = pool_name(pool)
        parts += [f"{k}={v}" for k, v in labels.items() if pool == "group"][:1]
    if "level" in labels:
        parts.append(level_words(float(labels["level"])))
    return ", ".join(filter(None, parts))


def some_of(names: Iterable[str], most: int = 4) -> str:
    """The first few distinct ones, and how many more there are."""
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - most
    return ", ".join(distinct[:most]) + (f" and {more:,} more" if more > 0 else "")
