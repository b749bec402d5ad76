"""Text in columns, measured in terminal cells. It has tones, which a terminal turns into colours."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size

Tone = Literal["plain", "faint", "strong", "good", "warning", "bad", "agent", "model", "tool"]
Piece = tuple[str, Tone]  # its text has been through `wording.safe_line`
Line = list[Piece]

GAP = "  "


class Column(NamedTuple):
    title: str
    right: bool = False
    least: int | None = None  # if given, the column may be cut down to this width
    spare: int = 0  # if above 0, the column is left out where it does not fit, the highest first


def plain_text(lines: Iterable[Line]) -> str:
    return "\n".join("".join(text for text, _ in line).rstrip() for line in lines)


def width_of(line: Line) -> int:
    return sum(len(text) if text.isascii() else cell_len(text) for text, _ in line)


def cut(line: Line, width: int | None) -> Line:
    """The line, ending in an ellipsis if it was wider than `width`."""
    if width is None or width_of(line) <= width:
        return line
    kept: Line = []
    room = width - 1
    for text, tone in line:
        if cell_len(text) > room:
            return [*kept, (set_cell_size(text, max(room, 0)).rstrip() + "…", tone)]
        kept.append((text, tone))
        room -= cell_len(text)
    return kept


def wrapped(lead: Line, text: str, tone: Tone, width: int | None) -> list[Line]:
    """`lead` and then `text`, broken between words where it can be, each further line indented as far."""
    indent = width_of(lead)
    room = None if width is None else max(width - indent, 10)
    rows = [text] if room is None or cell_len(text) <= room else _broken(text, room)
    return [
        [*(lead if index == 0 else [(" " * indent, tone)]), (row, tone)] for index, row in enumerate(rows)
    ]


def _broken(text: str, room: int) -> list[str]:
    rows: list[str] = []
    words: list[str] = []
    used = 0
    for word in text.split(" "):
        for part in chop_cells(word, room) if cell_len(word) > room else [word]:
            if words and used + cell_len(part) > room:
                rows.append(" ".join(words))
                words, used = [], 0
            words.append(part)
            used += cell_len(part) + 1
    return [*rows, " ".join(words)]


def table(columns: Sequence[Column], rows: Sequence[Sequence[Line]], width: int | None) -> list[Line]:
    """A line of titles, then one for each row. Empty columns are left out. A `width` of None cuts nothing."""
    sizes = [[width_of(cell) for cell in row] for row in rows]
    widths = _column_widths(columns, sizes, width)
    titles: list[Line] = [[(column.title, "faint")] for column in columns]
    lines = []
    for row, row_sizes in zip([titles, *rows], [[width_of(title) for title in titles], *sizes], strict=True):
        line: Line = []
        owed = 0  # spaces before the next cell that has text
        for index, room in widths.items():
            cell, size = row[index], row_sizes[index]
            if size > room:
                cell = cut(cell, room)
                size = width_of(cell)
            before = room - size if columns[index].right else 0
            if size:
                line += [(" " * (owed + before), "plain"), *cell]
                owed = room - size - before + len(GAP)
            else:
                owed += room + len(GAP)
        lines.append(line)
    return lines


def _column_widths(columns: Sequence[Column], sizes: list[list[int]], width: int | None) -> dict[int, int]:
    widest = [max(column) for column in zip(*sizes, strict=True)]
    widths = {index: max(size, len(columns[index].title)) for index, size in enumerate(widest) if size}
    if width is None:
        return widths
    least = {index: min(size, columns[index].least or size) for index, size in widths.items()}

    def excess(chosen: dict[int, int]) -> int:
        return sum(chosen.values()) + len(GAP) * (len(chosen) - 1) - width

    for index in sorted(widths, key=lambda index: -columns[index].spare):
        if columns[index].spare and excess(least) > 0:
            del widths[index], least[index]
    over = excess(widths)
    while over > 0 and (loose := [index for index in widths if widths[index] > least[index]]):
        widths[max(loose, key=lambda index: widths[index] - least[index])] -= 1
        over -= 1
    return widths
