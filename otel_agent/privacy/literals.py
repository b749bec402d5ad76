"""Where a quoted or bracketed value ends, in JSON or a Python repr that may itself be escaped."""

import re

_STRUCTURE = re.compile(rb"""[\[\]{}()"']""")
_KEY_END = re.compile(rb"""\\*+["']\s*+:\s*+""")


def string_end(data: bytes, start: int, quote: bytes) -> int:
    """Where the closing `quote`, with its backslashes, begins. A string that was cut runs to the end."""
    sign = quote.lstrip(b"\\")
    depth = len(quote) - len(sign)
    at = data.find(sign, start)
    while at >= 0:
        backslashes = _backslashes_before(data, at, start)
        # Each round of escaping doubles the backslashes, and adds one to a quote.
        closes = backslashes % (2 * depth + 2) == depth or backslashes < depth
        if closes and not (backslashes > depth and data[at + 1 : at + 2].isalnum()):
            return at - min(depth, backslashes)
        at = data.find(sign, at + 1)
    return len(data)


def container_end(data: bytes, start: int) -> tuple[int, dict[bytes, int]]:
    """The end of the brackets that open at `start`, and where the value of each of their own keys starts."""
    members: dict[bytes, int] = {}
    depth, at = 0, start
    while found := _STRUCTURE.search(data, at):
        at = found.end()
        if found[0] in b"[{(":
            depth += 1
        elif found[0] in b"]})":
            depth -= 1
            if depth == 0:
                return at, members
        else:
            quote = data[at - 1 - _backslashes_before(data, at - 1, start) : at]
            end = string_end(data, at, quote)
            if depth == 1 and (key := _KEY_END.match(data, end)):
                members[data[at:end]] = key.end()
            at = end + len(quote)
    return len(data), members


def _backslashes_before(data: bytes, end: int, limit: int) -> int:
    start = end
    while start > limit and data[start - 1] == ord("\\"):
        start -= 1
    return end - start
