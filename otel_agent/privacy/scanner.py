"""Finds what is to be masked. One pass over a text proves it clean, or names the expressions to run."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any
from weakref import WeakSet

import re2

from otel_agent.privacy.expressions import BLANK, COLOUR, ESCAPE, IS, QUOTE, SIGN, Finding, any_spelling
from otel_agent.privacy.fields import LONGEST_NAME, Fields
from otel_agent.privacy.patterns import SHAPES, Shape, is_labelled_harmless

# The next column's name or, after the last column, the first cell of the next row.
_AFTER_COLUMN_NAME = (
    rf",[\w\x80-\xff\\]|\t|\\+t| +\||(?:{QUOTE})?(?:\r|\\+r)?(?:\n|\\+n)"
    rf"(?:(?:[\w\x80-\xff.@/-]|\\+u|{QUOTE})*(?: \w+)?(?:[,\t]|\\+t)|--)"
)
# What follows a name when a value may come next. `Pairs` and `Tables` take the closer look.
_AFTER_NAME = (
    rf"(?:(?:{QUOTE})?(?:\]|\*\*|`|{COLOUR})?{BLANK}*(?:{SIGN}|value[:=])|>|{QUOTE},{BLANK}*(?:b?{QUOTE}|value)"
    rf"|(?:{IS}) ?(?:{QUOTE}|`)|(?:{IS}| ) ?[A-Za-z@#$%^&*!_+(-]*[0-9@!]| '"
    rf"|{_AFTER_COLUMN_NAME})"
)
# The options whose values need not look like secrets.
_OPTION = r"(--(?:password|passphrase|secret|token|api-key)) [^ ]"
# Chinese needs nothing at all between the word and the password.
_UNSPACED = any_spelling("(密码|密碼|口令)[A-Za-z@#$%^&*!_+-]*[0-9]")
# Some JSON writers escape `/`, `=`, `&`, `+` or quotes, which hides them until the string is decoded.
_NEEDLESS_ESCAPE = r"(\\(?:/|u00[2-7]))"


class Scanner:
    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        names = [f"({fields.expression()}){_AFTER_NAME}", _OPTION, _UNSPACED]
        self._expressions = [*(shape.expression for shape in SHAPES), *names, _NEEDLESS_ESCAPE]
        hints = [shape.hint or shape.expression for shape in SHAPES]
        self._hints = [*hints, *names, _NEEDLESS_ESCAPE]
        self._sets: list[Any] = []
        # The numbers of the expressions that may match somewhere; None for a clean text.
        self.suspects: Callable[[bytes], list[int] | None] = self._first_suspects
        _scanners.add(self)

    def _first_suspects(self, data: bytes) -> list[int] | None:
        together = re2.Set.SearchSet(_options())
        for hint in self._hints:
            together.Add(hint.encode())
        together.Compile()
        self._sets.append(together)
        self.suspects = together.Match
        return self.suspects(data)

    def findings(self, data: bytes, suspects: list[int]) -> Iterator[Finding]:
        """What to mask in free text, in no order and perhaps overlapping."""
        for number in suspects:
            expression = self._expressions[number]
            if number < len(SHAPES):
                yield from _values(SHAPES[number], data)
            elif expression is not _NEEDLESS_ESCAPE:
                yield from self._pairs(expression, data)

    def places(self, data: bytes, suspects: list[int]) -> list[int]:
        """In JSON, an offset inside each string or number that needs a closer look, in order."""
        places = []
        for number in suspects:
            if number < len(SHAPES):
                places += [found.start for found in _values(SHAPES[number], data)]
            else:
                search, at = _compiled(self._expressions[number], _forks).search, 0
                while found := search(data, at):
                    at = found.end(1)
                    places.append(at - 1)
        return sorted(places)

    def _pairs(self, expression: str, data: bytes) -> Iterator[Finding]:
        from otel_agent.privacy.pairs import Pairs  # slow to load, and clean text never needs it
        from otel_agent.privacy.tables import Tables

        pairs, tables = Pairs(data), Tables(data, self._fields)
        search, at = _compiled(expression, _forks).search, 0
        while found := search(data, at):
            start, at = found.span(1)
            name = _name_at(data, start, at)
            if rule := self._fields.rule_for(name):
                yield from tables.around(at)
                for finding in pairs.after(name, at, rule):
                    yield finding
                    at = finding.end


_scanners: WeakSet[Scanner] = WeakSet()
_forks = 0


def _after_fork() -> None:
    """RE2 works outside the GIL, under locks of its own, which a thread of the parent may have held.

    So a child compiles anew. The old automata are kept, since one may be half changed and unsafe to free.
    """
    global _forks
    _forks += 1
    for scanner in _scanners:
        scanner.suspects = scanner._first_suspects


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # one byte, one character
    options.log_errors = False
    options.max_mem += _forks  # or re2's cache would hand back the parent's automaton
    return options


@cache
def _compiled(expression: str, forks: int) -> Any:
    return re2.compile(expression.encode(), _options())


def _values(shape: Shape, data: bytes) -> Iterator[Finding]:
    search, at = _compiled(shape.expression, _forks).search, 0
    while found := search(data, at):
        start, at = found.span(1)
        value = data[start:at]
        if shape.check and not shape.check(value):
            if shape.is_number and b" " in value:
                at = start + 1  # the real number may start at a later group of digits
        elif not (shape.is_number and is_labelled_harmless(data, start)) and not (
            shape.rule == "email" and _is_no_mailbox(data, start, at)
        ):
            yield Finding(start, at, shape.rule)


def _is_no_mailbox(data: bytes, start: int, end: int) -> bool:
    r"""Neither the `n` in `\n@app.route` is one, nor the user in `ssh://user@host.com:22/`."""
    if data.endswith(b"://", 0, start) and re.match(rb"(?::\d+)?/", data[end : end + 7]):
        return b"@" in data[start:end]
    return start > 0 and data.startswith((b"\\n@", b"\\t@"), start - 1)


def _name_at(data: bytes, start: int, end: int) -> str:
    """The whole name of which a part was found, with the word before it: "IP address"."""
    text = data[max(0, start - 40, end - LONGEST_NAME) : end].decode("utf-8", "replace")
    if "\\" in text or "%" in text or "[" in text:
        text = re.sub(r"\\+u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), text)
        text = re.sub(ESCAPE, "\n", text)
    # Matched backwards, since a search for an expression that ends at the end tries every start.
    name = re.match(rf"[\w.-]*(?: [\w-]+){{0,{data.count(b' ', start, end) + 1}}}", text[::-1])
    words = name[0][::-1] if name else ""
    # A name of several parts is complete: in "secret max_token", the first word is not part of it.
    last = words.rpartition(" ")[2]
    return last if b" " not in data[start:end] and re.search(r"[_.-]", last) else words
