"""Tables of figures, as Markdown."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import check

_NOT_MEASURED = "–"


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""  # sizes and rounds; the machine is added


@dataclass(frozen=True)
class Comparison:
    """One of our figures beside a peer's. `at_most` or `at_least` is the target for ours ÷ theirs."""

    work: str
    unit: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    at_most: float | None = None
    at_least: float | None = None

    def cells(self) -> list[str]:
        ratio = self.ours / self.theirs if self.theirs else None
        target, met = "", None
        if self.at_most is not None:
            target, met = f"≤ {self.at_most:g}×", ratio and ratio <= self.at_most
        elif self.at_least is not None:
            target, met = f"≥ {self.at_least:g}×", ratio and ratio >= self.at_least
        if met is not None:
            target += ", met" if met else ", **missed**"
        theirs = figure(self.theirs, self.unit)
        return [self.work, figure(self.ours, self.unit), self.peer, theirs, times(ratio), target]


def compared(comparisons: Iterable[Comparison], note: str = "") -> Table:
    header = ["Work", "otel-agent", "Peer", "Peer's", "Ratio", "Target"]
    return Table(header, [comparison.cells() for comparison in comparisons], note)


def figure(value: float | None, unit: str = "") -> str:
    if value is None:
        return _NOT_MEASURED
    decimals = 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2
    return f"{value:,.{decimals}f} {unit}".rstrip()


def times(ratio: float | None) -> str:
    return _NOT_MEASURED if ratio is None else f"{figure(ratio)}×"


def markdown(table: Table) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (table.header, *table.rows)]
    lines.insert(1, "|---" * len(table.header) + "|")
    return "\n".join([*lines, "", f"{table.note} {_machine()}".strip()])


def write_into(page: Path, part: str, text: str) -> None:
    """Replace what stands between the part's two markers."""
    start, end = f"<!-- figures: {part} -->", "<!-- end of figures -->"
    before, _, rest = page.read_text(encoding="utf-8").partition(start)
    check(end in rest, f"{page} has no place for {part}. Add the lines {start} and {end} to it.")
    page.write_text(f"{before}{start}\n{text}\n{rest[rest.index(end) :]}", encoding="utf-8")


def _machine() -> str:
    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", details.read_text()) if details.exists() else None
    processor = model[1] if model else platform.processor() or platform.machine()
    return f"{processor}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}."
