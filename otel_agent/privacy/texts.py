"""Masks free text and JSON. Only what is masked is rewritten; all else keeps its bytes."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import takewhile

from otel_agent.faults import warn_once
from otel_agent.privacy.expressions import FILLER, Finding, to_bytes, to_text
from otel_agent.privacy.fields import LONGEST_NAME, Fields
from otel_agent.privacy.fingerprints import Fingerprints
from otel_agent.privacy.marks import MARK, MARK_BYTES, MARK_START, WITHHELD
from otel_agent.privacy.patterns import is_labelled_harmless
from otel_agent.privacy.scanner import Scanner
from otel_agent.privacy.settings import Masking

# Real texts stay far below both. One that does not is withheld, so that time stays linear.
_DEEPEST_JSON_IN_JSON = 24
_MOST_ROUNDS = 6

_JSON_START = re.compile(rb'\s*+[\[{"]')
_TOKEN = re.compile(rb'"[^"]*+"|-?\d[\d.eE+-]*+')
_NUMBER_BYTES = b"0123456789.eE+-"
# Other emitters write NaN and halves of surrogate pairs, which msgspec refuses.
_decode = json.JSONDecoder(parse_int=str).decode

Edit = tuple[int, int, bytes]


@lru_cache(maxsize=16)
def _rules(extra: tuple[str, ...], allowed: tuple[str, ...]) -> tuple[Fields, Scanner]:
    fields = Fields(extra, allowed)
    return fields, Scanner(fields)


class Texts:
    def __init__(self, masking: Masking, fingerprints: Fingerprints) -> None:
        allowed = tuple(item for item in masking.allow if isinstance(item, str))
        self.fields, self.scanner = _rules(masking.fields, allowed)
        # Users' patterns and hooks are Python's, so the one quick pass says nothing about them.
        self.reads_everything = bool(masking.patterns or masking.hook)
        self._patterns = masking.patterns
        self._hook = masking.hook
        self._allowed_values = frozenset(map(to_bytes, allowed))
        self._allowed_patterns = [item for item in masking.allow if not isinstance(item, str)]
        self._fingerprints = fingerprints

    def text(self, text: str, *, hooked: bool = True, depth: int = 0) -> str:
        data = to_bytes(text)
        suspects = self.scanner.suspects(data)
        if not suspects and not self.reads_everything:
            return text
        if depth > _DEEPEST_JSON_IN_JSON:
            return WITHHELD
        if _is_json(data):
            return to_text(self.json(data, suspects, hooked=hooked, depth=depth + 1))
        text = to_text(self._free_text(data, suspects))
        return self._through_hook(text) if hooked else text

    def json(self, data: bytes, suspects: list[int] | None, *, hooked: bool = True, depth: int = 0) -> bytes:
        from otel_agent.privacy.pairs import Pairs  # slow to load, and clean text never needs it

        # With the escaped quotes out of the way, every quote opens or closes a string.
        outline = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        if self.reads_everything:
            tokens: Iterable[tuple[int, int]] = (token.span() for token in _TOKEN.finditer(outline))
        else:
            tokens = _tokens_at(outline, self.scanner.places(data, suspects or []))
        pairs = Pairs(data)
        edits: list[Edit] = []
        hidden: deque[Edit] = deque()  # fields' values that lie ahead, and need no look inside
        for start, end in tokens:
            while hidden and hidden[0][1] <= start:
                hidden.popleft()
            if hidden and hidden[0][0] <= start:
                continue
            if data[start] != ord('"'):
                edits += self._number(data, start, end)
                continue
            text = _decoded(data[start + 1 : end - 1])
            is_key = outline[end : end + 20].lstrip().startswith(b":")
            masked = self.text(text, hooked=hooked and not is_key, depth=depth)
            if masked != text:
                edits.append(
                    (start, end, to_bytes(json.dumps(masked, ensure_ascii=data[start:end].isascii())))
                )
            if len(text) <= LONGEST_NAME and (rule := self.fields.rule_for(text)):
                for found in pairs.after(text, end - 1, rule):
                    value = data[found.start : found.end]
                    mark = self.mark(rule, value if found.quote else to_bytes(_decoded(value)))
                    if mark:
                        edge = 0 if found.quote else 1  # a string's own quotes
                        edits.append((found.start - edge, found.end + edge, b'"%b"' % mark.encode()))
                        hidden.append(edits[-1])
        return _edited(data, edits)

    def hits(self, text: str) -> list[tuple[int, int, str]]:
        masked = self.text(text)
        if masked == text:
            return []
        data = to_bytes(text)
        edits = self._edits(data, self.scanner.suspects(data))
        if _edited(data, edits) != to_bytes(masked):
            return [_difference(text, masked)]
        hits, size, characters = [], 0, 0
        for start, end, mark in edits:
            first = characters + len(to_text(data[size:start]))
            size, characters = end, first + len(to_text(data[start:end]))
            hits.append((first, characters, mark.decode()))
        return hits

    def mark(self, rule: str, value: bytes) -> str | None:
        """The mark for a value, or None if the user allows the value."""
        if value in self._allowed_values:
            return None
        if any(allowed.fullmatch(value.decode(errors="replace")) for allowed in self._allowed_patterns):
            return None
        return self._fingerprints.mark(rule, value)

    def _number(self, data: bytes, start: int, end: int) -> list[Edit]:
        number = data[start:end]
        if self.reads_everything and is_labelled_harmless(data, start):
            return []
        masked = self._free_text(number, self.scanner.suspects(number))
        return [] if masked == number else [(start, end, b'"%b"' % masked)]

    def _free_text(self, data: bytes, suspects: list[int] | None) -> bytes:
        """Mask until nothing is left: a mark can bare the edge of the value beside it."""
        for _ in range(_MOST_ROUNDS):
            edits = self._edits(data, suspects)
            if not edits:
                return data
            data = _edited(data, edits)
        return WITHHELD.encode()

    def _edits(self, data: bytes, suspects: list[int] | None) -> list[Edit]:
        view = data
        if MARK_START.encode() in data:
            view = MARK_BYTES.sub(lambda mark: FILLER * len(mark[0]), data)
            suspects = self.scanner.suspects(view)
        findings = [*self.scanner.findings(view, suspects or []), *self._users_findings(data)]
        return [
            (start, end, quote + mark.encode() + quote)
            for start, end, rule, quote in _merged(findings)
            if view[start:end].strip(FILLER) and (mark := self.mark(rule, data[start:end]))
        ]

    def _users_findings(self, data: bytes) -> Iterator[Finding]:
        if not self._patterns:
            return
        text = to_text(data)
        edges = [0, *(edge for mark in MARK.finditer(text) for edge in mark.span()), len(text)]
        for rule, pattern in self._patterns:
            characters = size = 0
            for start, end in zip(edges[::2], edges[1::2], strict=True):
                for found in pattern.finditer(text, start, end):
                    if found[0]:
                        size += len(to_bytes(text[characters : found.start()]))
                        characters = found.start()
                        yield Finding(size, size + len(to_bytes(found[0])), rule)

    def _through_hook(self, text: str) -> str:
        if self._hook is None:
            return text
        try:
            # Fails on anything but a text that can be stored.
            return str.encode(self._hook(text), errors="replace").decode()
        except Exception as error:
            message = "The masking hook failed (%s), so its texts are withheld. Make it return a str."
            warn_once("masking hook", message, type(error).__name__)
            return WITHHELD


def _is_json(data: bytes) -> bool:
    if not _JSON_START.match(data):
        return False
    try:
        _decode(to_text(data))
    except (ValueError, RecursionError):
        return False
    return True


def _decoded(inside: bytes) -> str:
    text = to_text(inside)
    return str(_decode(f'"{text}"')) if "\\" in text else text


def _tokens_at(outline: bytes, places: list[int]) -> Iterator[tuple[int, int]]:
    """The string or number around each place, once."""
    end = 0
    for place in places:
        if place < end:
            continue
        if outline.count(b'"', end, place) % 2:
            start = outline.rindex(b'"', end, place)
        else:
            start = end + len(outline[end:place].rstrip(_NUMBER_BYTES))
        if token := _TOKEN.match(outline, start):
            start, end = token.span()
            yield start, end


def _merged(findings: list[Finding]) -> list[Finding]:
    """Overlapping findings as one, under the rule of the first and longest."""
    passwords = {found.end for found in findings if found.rule == "url_password"}
    merged: list[Finding] = []
    for found in sorted(findings, key=lambda found: (found.start, found.rule != "url_password", -found.end)):
        if not merged or found.start >= merged[-1].end:
            merged.append(found)
        # In a URL, `password@host.com` is no e-mail address.
        elif found.end > merged[-1].end and not (found.rule == "email" and merged[-1].end in passwords):
            merged[-1] = merged[-1]._replace(end=found.end)
    return merged


def _edited(data: bytes, edits: list[Edit]) -> bytes:
    """Apply the edits. Of two that start together the earlier wins, and one inside another is dropped."""
    pieces: list[bytes] = []
    at = 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[0]):
        if start >= at:
            pieces += (data[at:start], replacement)
            at = end
    return b"".join((*pieces, data[at:]))


def _difference(text: str, masked: str) -> tuple[int, int, str]:
    """One edit, of at least one character, that turns `text` into `masked`."""
    start = _common_length(text[:-1], masked)
    tail = _common_length(text[start + 1 :][::-1], masked[start:][::-1])
    return start, len(text) - tail, masked[start : len(masked) - tail]


def _common_length(one: str, other: str) -> int:
    return sum(1 for _ in takewhile(bool, map(str.__eq__, one, other)))
