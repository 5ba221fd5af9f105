"""Spoiling one value of a JSON or TOML document, so that the rest still reaches its reader."""

import json

from hypothesis import strategies as st

EXTREMES = [
    *(True, False, [], {}, [[]], [{}], {"": []}, ["x"] * 2, [0]),
    *(0, 1, -1, 2**31, 2**40 - 1, 2**63, -(2**63), 10**30, 10**400),
    *(0.5, 1e-320, 1 - 1e-16, 1e308, float("inf"), float("nan")),
    *("", " ", "0", "\0", "\n", "é", "{0}%s", "../x", "~nobody-of-this-name/x", "x" * 100_000),
    *("0s", "1s", "999999999w", "99y", "1mo", "100%", "nan%", "1e999%"),
    *("0001-01-01", "9999-12-31", "Pacific/Kiritimati", "series", "level", "hour", "width_bin"),
]


def json_values():
    numbers = st.integers() | st.floats(allow_nan=False, allow_infinity=False)
    return st.recursive(
        st.none() | st.booleans() | numbers | st.text(),
        lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
        max_leaves=12,
    )


def places(content, path=()):
    """The path of every value. Of a list, the first two items stand for the rest."""
    inner = content.items() if isinstance(content, dict) else ()
    for key, value in enumerate(content[:2]) if isinstance(content, list) else inner:
        yield (*path, key)
        yield from places(value, (*path, key))


def changed(content, path, value):
    """A copy with another value at the path, or without one if that is `...`."""
    content = holder = json.loads(json.dumps(content))
    for key in path[:-1]:
        holder = holder[key]
    if value is ...:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return content


def mutants(content, values):
    return st.builds(
        changed,
        st.just(content),
        st.sampled_from(list(places(content))),
        st.sampled_from([..., *EXTREMES]) | values,
    )
