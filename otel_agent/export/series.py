"""A series of journal files, with its lock, its owner and how far it has been delivered.

A series has one writer at a time and belongs to one destination. A process takes the first series that
is free, so their number follows how many processes run at once, not how many have ever run.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from otel_agent.export.locks import Lock, is_locked, try_lock
from otel_agent.export.segments import Mark, Segment, names_in, segments_among, traces_folder
from otel_agent.home import open_private

NO_DESTINATION = "local"

_NAME = re.compile(r"(local|[0-9a-f]{12})-\d+", re.ASCII)
_NOTE_BYTES = 80


def state_folder(home: Path) -> Path:
    return home / "writers"


class Series(NamedTuple):
    home: Path
    name: str

    @property
    def destination(self) -> str:
        return self.name.partition("-")[0]

    @property
    def folder(self) -> Path:
        return traces_folder(self.home) / self.name

    def segments(self, first: int = 0) -> list[Segment]:
        return segments_among(self.folder, names_in(self.folder), first)

    def claim(self, writer: str = "") -> Lock | None:
        """Take the series, as `writer` or for upkeep. None if another has it."""
        state_folder(self.home).mkdir(mode=0o700, exist_ok=True)
        lock = try_lock(self._state("lock"))
        if lock:
            with suppress(OSError):
                self._write_note("writer", writer)
        return lock

    def is_claimed(self) -> bool:
        return is_locked(self._state("lock"))

    def is_written_by(self, writer: str) -> bool:
        return self._read_note("writer") == writer and self.is_claimed()

    def delivered(self) -> Mark:
        with suppress(ValueError, TypeError):
            return Mark(*map(int, self._read_note("sent").split()))
        return Mark()

    def save_delivered(self, mark: Mark) -> None:
        """A mark that cannot be saved only means that some spans are sent again."""
        with suppress(OSError):
            self._write_note("sent", " ".join(map(str, mark)))

    def _state(self, kind: str) -> Path:
        return state_folder(self.home) / f"{self.name}.{kind}"

    def _read_note(self, kind: str) -> str:
        try:
            return self._state(kind).read_bytes().decode(errors="replace").strip()
        except OSError:
            return ""

    def _write_note(self, kind: str, text: str) -> None:
        # One write of a fixed length, in place: a kill cannot tear it, and a full disk allows it.
        descriptor = open_private(self._state(kind), os.O_WRONLY | os.O_CREAT)
        try:
            os.write(descriptor, text.ljust(_NOTE_BYTES).encode())
        finally:
            os.close(descriptor)


def series_named(home: Path, name: str) -> Series | None:
    """None for a name that no writer makes, such as that of a folder that the user added."""
    return Series(home, name) if _NAME.fullmatch(name) else None


def series_in(home: Path, destination: str | None = None) -> list[Series]:
    named = (series_named(home, name) for name in sorted(names_in(traces_folder(home))))
    return [series for series in named if series and destination in (None, series.destination)]
