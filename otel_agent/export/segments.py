"""The journal's files.

`traces/SERIES/NUMBER.jsonl` is a segment. Only the newest of a series grows; an older one may become
`.jsonl.gz`. Pruning rewrites a segment as `NUMBER-REVISION.jsonl`. Any other `.jsonl` file under
`traces/` was put there by the user, and is read as a series of its own.
"""

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedIOBase, BytesIO
from pathlib import Path
from typing import NamedTuple

import msgspec

from otel_agent.faults import warn_once

CHUNK_BYTES = 1 << 20
CLOCK_SLACK_NS = 60 * 10**9  # between a span's times and those of its file

_NAME = re.compile(r"(\d{13})(?:-(\d+))?\.jsonl(\.gz)?", re.ASCII)
_SUFFIXES = (".jsonl", ".jsonl.gz")


class Mark(NamedTuple):
    """A place between two lines of a series. The offset counts uncompressed bytes."""

    number: int = 0
    revision: int = 0
    offset: int = 0


class Segment(NamedTuple):
    path: Path
    number: int  # 0 for a file that the user put there
    revision: int

    @property
    def compressed(self) -> bool:
        return self.path.suffix == ".gz"

    @property
    def plain_path(self) -> Path:
        return self.path.with_suffix("") if self.compressed else self.path

    def open(self) -> BufferedIOBase:
        if not self.compressed:
            with suppress(FileNotFoundError):  # It may have been compressed since it was listed.
                return self.path.open("rb")
        import gzip

        return gzip.open(f"{self.plain_path}.gz")

    def size(self) -> int:
        """Its length once uncompressed."""
        if not self.compressed:
            return self.path.stat().st_size
        with self.path.open("rb") as file:
            file.seek(-4, os.SEEK_END)
            return int.from_bytes(file.read(), "little")

    def offset_of(self, mark: Mark) -> int:
        """Where to read from, to get what follows `mark`. A rewritten segment is read again."""
        return mark.offset if mark[:2] == (self.number, self.revision) else 0


class Chunk(NamedTuple):
    lines: bytes
    start: Mark
    path: Path

    def split(self) -> list[bytes]:
        """Each line with its newline."""
        return BytesIO(self.lines).readlines()  # Many times quicker than `bytes.split` on long lines.

    @property
    def end(self) -> Mark:
        return self.start._replace(offset=self.start.offset + len(self.lines))


def traces_folder(home: Path) -> Path:
    return home / "traces"


def segment_name(number: int, revision: int = 0) -> str:
    return f"{number:013}-{revision}.jsonl" if revision else f"{number:013}.jsonl"


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def segments_among(folder: Path, names: list[str], first: int = 0) -> list[Segment]:
    """The segments from number `first` on, oldest first; of several versions of one, the latest."""
    segments = _parsed(folder, names, first)
    if len(segments) < 2:
        return segments
    # A listing can miss a file that is being renamed, and a reader would then step over it for good.
    listed_twice = _parsed(folder, [*{*names, *names_in(folder)}], first)
    return [segment for segment in listed_twice if segment.number <= segments[-1].number]


def _parsed(folder: Path, names: list[str], first: int) -> list[Segment]:
    lowest = f"{first:013}"
    found = [
        (int(parts[1]), int(parts[2] or 0), bool(parts[3]), name)
        for name in names
        if name >= lowest and (parts := _NAME.fullmatch(name))
    ]
    latest = {number: Segment(folder / name, number, revision) for number, revision, _, name in sorted(found)}
    return list(latest.values())


def is_segment_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def all_series(home: Path, after: dict[str, Mark] | None = None) -> dict[str, list[Segment]]:
    """Each series' segments by its path under `traces/`, less those that end before its mark in `after`."""
    found: dict[str, list[Segment]] = {}
    unvisited = [(traces_folder(home), "")]
    while unvisited:
        folder, prefix = unvisited.pop()
        names = names_in(folder)
        if segments := segments_among(folder, names, (after or {}).get(prefix[:-1], Mark()).number):
            found[prefix[:-1]] = segments
        for name in names:
            if is_segment_name(name):
                continue
            if name.endswith(_SUFFIXES):
                with suppress(FileNotFoundError):
                    # An editor or a prune replaces the file, and so gives it another inode.
                    found[prefix + name] = [Segment(folder / name, 0, (folder / name).stat().st_ino)]
            elif not (folder / name).is_symlink():
                unvisited.append((folder / name, f"{prefix}{name}/"))
    return found


def newest_first(home: Path) -> list[tuple[int, Segment]]:
    """Every segment, with the time in nanoseconds at which it was last written."""
    dated = []
    for segments in all_series(home).values():
        for segment in segments:
            for path in (segment.path, Path(f"{segment.path}.gz")):
                with suppress(FileNotFoundError):
                    dated.append((path.stat().st_mtime_ns, segment))
                    break
    return sorted(dated, reverse=True)


def read_chunks(segments: list[Segment], after: Mark) -> Iterator[Chunk]:
    """Whole lines that follow `after`. A last line that is torn, or still being written, is left out.

    It stops early at a segment that has gone since it was listed; list the series again to go on.
    """
    for segment in segments:
        if segment.number < after.number:
            continue
        try:
            offset = segment.offset_of(after)
            if offset and (size := segment.size()) <= offset:
                if size == offset:
                    continue
                offset = 0  # Someone has shortened it.
            yield from _read_segment(segment, offset)
        except FileNotFoundError:
            return


def _is_json(text: bytes) -> bool:
    with suppress(msgspec.DecodeError, RecursionError):
        return bool(msgspec.json.decode(text, type=msgspec.Raw))
    return False


def _read_segment(segment: Segment, offset: int) -> Iterator[Chunk]:
    with segment.open() as file:
        try:
            file.seek(offset)
            while lines := file.read(CHUNK_BYTES):
                if not lines.endswith(b"\n"):
                    lines += file.readline()
                whole = lines.rfind(b"\n") + 1
                if not segment.number and _is_json(lines[whole:]):  # An editor left out the last newline.
                    whole = len(lines)
                if whole:
                    yield Chunk(lines[:whole], Mark(segment.number, segment.revision, offset), segment.path)
                if whole < len(lines):
                    return
                offset += whole
        except (EOFError, zlib.error, OSError) as error:
            if isinstance(error, OSError) and error.errno:  # gzip's own complaints have no number.
                raise
            warn_once(
                f"damaged {segment.path}",
                "%s is damaged, so the rest of it is skipped. Restore it from a backup, or delete it.",
                segment.path,
            )
