import json
from io import StringIO
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mutations import json_values

from covaudit.report.data.packed import PackedList
from covaudit.report.seal import json_pieces

TEXT = '{"a": -1.5e+10, "tracks": [12.25E-3, {"b": "\\u00e9"}, []], "terms": {"tracks": []}}\n'


def plain(content):
    if isinstance(content, dict):
        return {key: plain(value) for key, value in content.items()}
    return list(content) if isinstance(content, PackedList) else content


def parsed(text, piece):
    with patch.object(json_pieces, "PIECE", piece):
        return plain(json_pieces.parse_results(StringIO(text)))


@settings(deadline=None, derandomize=True)
@given(st.lists(json_values(), max_size=3), json_values(), st.integers(1, 40), st.booleans())
def test_pieces_of_any_size_give_what_the_standard_library_reads(items, value, piece, indented):
    content = {"tracks": items, "other": value, "terms": {"tracks": items}, "history": value}
    text = json.dumps(content, indent=1 if indented else None)
    assert json.dumps(parsed(text, piece)) == json.dumps(content)


@pytest.mark.parametrize("piece", [1, 2, 3, 5, 8, 1000])
def test_a_changed_text_is_refused_just_when_the_standard_library_refuses_it(piece):
    for place in range(len(TEXT) + 1):
        head, tail = TEXT[:place], TEXT[place:]
        for text in (head, head + tail[1:], *(head + mark + tail for mark in ',:]}["1 \f')):
            try:
                expected = json.loads(text)
            except ValueError:
                with pytest.raises(ValueError, match="character"):
                    parsed(text, piece)
            else:
                assert parsed(text, piece) == expected


@pytest.mark.parametrize(
    "text",
    [
        '{"tracks": [], "tracks": []}',
        '{"terms": {"since": 1, "since": 2}}',
        '{"history": [{"rows": "1", "rows": "2"}]}',
    ],
)
def test_a_repeated_key_is_refused_at_any_depth(text):
    with pytest.raises(ValueError, match="a key is repeated"):
        parsed(text, 4)
