"""Building blocks of the expressions that run over UTF-8 bytes, escaped to any depth or not at all."""

import re
from typing import NamedTuple

QUOTE = r"""\\*["']"""
BLANK = r"(?:\s|\\+[nrt])"
# An escape or a terminal colour code. It ends in a letter or digit, yet what follows starts a new word.
ESCAPE = r"\\[nrtbf]|\\u[0-9a-fA-F]{4}|(?:\\x|%)[0-9a-fA-F]{2}|\[[0-9;]*m"
COLOUR = r"(?:\x1b|\\+u001[bB]|\\+x1b)\[[0-9;]*m"

# Stands in for each byte of a mark while a text is searched. UTF-8 never uses it.
FILLER = b"\xff"


class Finding(NamedTuple):
    """Bytes to mask. `quote` goes around the mark, where a bare one would spoil the JSON around it."""

    start: int
    end: int
    rule: str
    quote: bytes = b""


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def any_spelling(expression: str) -> str:
    """Let each non-ASCII character, none of them inside a class, match its JSON escape as well."""

    def spellings(found: re.Match[str]) -> str:
        units = found[0].encode("utf-16-be").hex(" ", 2).split()
        return "(?:" + found[0] + "|" + "".join(rf"\\+u{unit}" for unit in units) + ")"

    return re.sub(r"[^\0-\x7f]", spellings, expression)


IS = any_spelling(" is:? | was | ?(?:是|为|為)")
SIGN = any_spelling("[:=]|%3[dD]|：")
