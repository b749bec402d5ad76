"""Finds values whose field's name stands apart from them, in CSV, tab-separated text or a drawn table."""

import re
from collections.abc import Iterator

from otel_agent.privacy.expressions import Finding
from otel_agent.privacy.fields import Fields, is_sensitive

_LONGEST_HEADER = 2000
_CELLS = {
    b"|": re.compile(rb"\| *+([^|]*+)"),
    b"\t": re.compile(rb"\t([^\t]*+)"),
    b",": re.compile(rb',(?:"((?:[^"]|"")*+)"|([^,]*+))'),
}
_RULED_LINE = re.compile(rb"[ |+:]*+-[ |+:-]*+")
_COLUMN_NAME = re.compile(rb"(?:[A-Za-z_\x80-\xf4][\w .\x80-\xf4-]{0,60})?")


class Tables:
    """Reads the tables of one text, from left to right, and each line once."""

    def __init__(self, data: bytes, fields: Fields) -> None:
        self._data = data
        self._fields = fields
        self._read_to = 0

    def around(self, name_end: int) -> list[Finding]:
        """What to mask if the line of the name that ends here heads a table, or is a name and its value."""
        if name_end < self._read_to:
            return []
        start = self._data.rfind(b"\n", 0, name_end) + 1
        header, self._read_to = self._line(start)
        delimiter = next((sign for sign in _CELLS if sign in header), None)
        if delimiter is None or len(header) > _LONGEST_HEADER:
            return []
        cells = _cells(header, delimiter)
        if delimiter == b"|" and not _RULED_LINE.fullmatch(self._line(self._read_to)[0]):
            return self._pair(start, [cell for cell in cells if cell[1]])
        if not all(_COLUMN_NAME.fullmatch(name) for _, name in cells):
            return []
        return list(self._columns([name.decode(errors="replace") for _, name in cells], delimiter))

    def _line(self, start: int) -> tuple[bytes, int]:
        end = self._data.find(b"\n", start) + 1 or len(self._data)
        return self._data[start:end].rstrip(b"\r\n"), end

    def _columns(self, names: list[str], delimiter: bytes) -> Iterator[Finding]:
        rules = [self._fields.rule_for(name) for name in names]
        while any(rules) and self._read_to < len(self._data):
            start = self._read_to
            row, end = self._line(start)
            if not _RULED_LINE.fullmatch(row):
                cells = _cells(row, delimiter)
                if len(cells) != len(names):
                    return
                for name, rule, (at, value) in zip(names, rules, cells, strict=True):
                    if rule and is_sensitive(rule, name, value):
                        yield Finding(start + at, start + at + len(value), rule)
            self._read_to = end

    def _pair(self, start: int, cells: list[tuple[int, bytes]]) -> list[Finding]:
        """`| password | ... |`, unless the second cell is words that describe the field."""
        if len(cells) != 2 or not self._data.startswith(b"|", start):
            return []
        name, (at, value) = cells[0][1].strip(b"*`").decode(errors="replace"), cells[1]
        rule = self._fields.rule_for(name)
        if not rule or re.fullmatch(rb"[A-Za-z ,.'`()-]+", value) or not is_sensitive(rule, name, value):
            return []
        return [Finding(start + at, start + at + len(value), rule)]


def _cells(line: bytes, delimiter: bytes) -> list[tuple[int, bytes]]:
    """Each cell's offset and text, without quotes or padding."""
    groups = ((cell, cell.lastindex or 0) for cell in _CELLS[delimiter].finditer(delimiter + line))
    return [(cell.start(group) - 1, cell[group].rstrip()) for cell, group in groups]
