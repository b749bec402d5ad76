"""The text that a search looks through: the values in spans, as a person reads them, with case folded."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from otel_agent.spans.record import Span

LONGEST_SEARCH = 1_000

# A scan holds 2,048 rows in memory at a time.
_PART_LENGTH = 32_000
_BETWEEN_VALUES = b"\x1f"
_MESSAGE_START = b'{"role":'
_MESSAGE_SYNTAX = re.compile(rb'"(?:parts":(?:\[\{"type":"text","content":)?|content":|type":)')
_RARE_ESCAPE = re.compile(r'\\[^"n]')
_read_json_string = json.JSONDecoder(strict=False).decode


def as_searched(text: str) -> str:
    return text.casefold()


def searchable_parts(spans: Sequence[Span]) -> list[str]:
    """One or more texts, overlapping so that whatever can be searched for lies whole in one of them."""
    values: list[Any] = []
    for span in spans:
        values += (span.name, span.status_message, *span.attributes.values())
        if span.events:
            values += [event.attributes for event in span.events]
    texts = [value for value in values if type(value) is str]
    texts += _texts_in([value for value in values if type(value) is not str and type(value) is not int])
    # As bytes, since one Chinese character would make every pass over the joined text slower.
    folded = [
        as_searched(_unescaped(text) if "\\" in text else text).encode() for text in dict.fromkeys(texts)
    ]
    # Every model call repeats the conversation so far. Each message need only be kept once.
    messages = dict.fromkeys(_BETWEEN_VALUES.join(folded).split(_MESSAGE_START))
    words = _MESSAGE_SYNTAX.sub(b"", _BETWEEN_VALUES.join(messages)).decode()
    reach = _PART_LENGTH + 3 * LONGEST_SEARCH  # folding can turn one character into three
    return [words[start : start + reach] for start in range(0, len(words) or 1, _PART_LENGTH)]


def _texts_in(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            yield from _texts_in(value.values())
        elif isinstance(value, list | tuple):
            yield from _texts_in(value)


def _unescaped(text: str, depth: int = 2) -> str:
    """JSON with its escapes resolved, so that a search finds a quotation or escaped Chinese."""
    if text[0] not in '{["':
        return text
    if not _RARE_ESCAPE.search(text):
        return text.replace('\\"', '"').replace("\\n", "\n")
    # Read as one long string, which is far quicker than parsing and walking it.
    quoted = text.replace("\\\\", "\\u005c").replace('\\"', "\\u0022").replace('"', '\\"')
    try:
        plain: str = _read_json_string(f'"{quoted}"')
    except ValueError:
        return text
    if not plain.isascii():
        plain = plain.encode(errors="replace").decode()  # an escape may be half of a pair
    if depth > 1 and ("\\u" in plain or '\\"' in plain):
        # Perhaps JSON within JSON, as a tool call's arguments are; perhaps just a backslash.
        return plain + _BETWEEN_VALUES.decode() + _unescaped(plain, depth - 1)
    return plain
