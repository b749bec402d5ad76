"""Keeping the journal under its size cap: older files are compressed, and then the oldest removed."""

import os
import threading
import time
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from otel_agent.export.backlog import undelivered_in
from otel_agent.export.drops import Drops
from otel_agent.export.forks import forks_postponed, reset_in_children
from otel_agent.export.limits import CAP_VARIABLE, segment_bytes
from otel_agent.export.locks import Lock, try_lock
from otel_agent.export.segments import Mark, Segment, is_segment_name, names_in, read_chunks
from otel_agent.export.series import NO_DESTINATION, Series, series_in, state_folder
from otel_agent.faults import contained, logger
from otel_agent.home import open_private

_PLAIN_SECONDS = 3600
_UNFINISHED = ".unfinished"


def lock_upkeep(home: Path, wait: float = 0) -> Lock | None:
    """Held by whoever compresses, rewrites or removes segments."""
    state_folder(home).mkdir(mode=0o700, exist_ok=True)
    return try_lock(state_folder(home) / "upkeep.lock", wait=wait)


def replace_segment(old: Segment, path: Path, blocks: Iterable[bytes]) -> None:
    """Put a new version in place of `old`, with the same age. A kill leaves one of the two whole."""
    with forks_postponed():
        from isal import igzip  # the same format as `gzip`, in a quarter of the time

    modified = old.path.stat().st_mtime_ns
    draft = path.with_name(path.name + _UNFINISHED)
    try:
        with open(draft, "wb", opener=open_private) as file:
            gzip_file: Any = igzip.IGzipFile  # it has no annotations
            packing = gzip_file("", "wb", 1, file) if path.suffix == ".gz" else nullcontext(file)
            with packing as target:
                target.writelines(blocks)
            file.flush()
            os.fsync(file.fileno())
        os.utime(draft, ns=(modified, modified))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if path != old.path:
        old.path.unlink()


class _File(NamedTuple):
    modified: float
    size: int
    series: Series
    segment: Segment
    is_newest: bool


class Upkeep:
    """Tidies the journal on a thread that lives only while there is work."""

    def __init__(self, home: Path, destination: str, cap: int, drops: Drops) -> None:
        self._home = home
        self._destination = destination
        self._cap = cap
        self._drops = drops
        self.reset_after_fork()
        reset_in_children(self)

    def reset_after_fork(self) -> None:
        self._wanted = False
        self._running = threading.Lock()

    def request(self) -> None:
        self._wanted = True
        if self._running.acquire(blocking=False):
            try:
                threading.Thread(target=self._run, name="otel-agent upkeep", daemon=True).start()
            except RuntimeError:  # The interpreter is exiting; the next process does it.
                self._running.release()

    def wait(self, deadline: float) -> None:
        if self._running.acquire(timeout=max(deadline - time.monotonic(), 0)):
            self._running.release()

    def _run(self) -> None:
        try:
            while self._wanted:
                self._wanted = False
                with contained("tidying the journal"), suppress(OSError):
                    if lock := lock_upkeep(self._home):
                        with lock:
                            self._tidy()
        finally:
            self._running.release()

    def _tidy(self) -> None:
        while True:
            files = self._remove_oldest(self._files())
            # Plain files are easier to read, so recent ones are spared while few.
            plain = [file for file in files if not file.segment.compressed and not file.is_newest]
            crowded = sum(file.size for file in plain) > self._cap // 8
            if not plain or not (crowded or plain[0].modified < time.time() - _PLAIN_SECONDS):
                return
            segment = plain[0].segment
            blocks = (chunk.lines for chunk in read_chunks([segment], Mark()))
            replace_segment(segment, Path(f"{segment.path}.gz"), blocks)

    def _files(self) -> list[_File]:
        """Oldest first. What an interrupted `replace_segment` left behind is removed on the way."""
        files = []
        for series in series_in(self._home):
            names = names_in(series.folder)
            segments = series.segments()
            for name in set(names) - {segment.path.name for segment in segments}:
                if is_segment_name(name.removesuffix(_UNFINISHED)):
                    with suppress(OSError):
                        (series.folder / name).unlink()
            for segment in segments:
                status = segment.path.stat()
                files.append(_File(status.st_mtime, status.st_size, series, segment, segment is segments[-1]))
        return sorted(files, key=lambda file: (file.modified, file.segment.number))

    def _remove_oldest(self, files: list[_File]) -> list[_File]:
        """Returns the files that are kept."""
        # Room is left for the file being written to reach its full size.
        excess = sum(file.size for file in files) + segment_bytes(self._cap) - self._cap
        kept = []
        for file in files:
            if excess > 0 and self._remove(file):
                excess -= file.size
            else:
                kept.append(file)
        return kept

    def _remove(self, file: _File) -> bool:
        series, segment = file.series, file.segment
        claim = series.claim() if file.is_newest else nullcontext()
        if claim is None:
            return False
        with claim:
            is_sent = series.destination != NO_DESTINATION
            lost = undelivered_in([segment], series.delivered()) if is_sent else 0
            segment.path.unlink()
        logger.warning(
            "Removed %s (%d bytes, last written %s%s) to keep the journal under %d bytes. %s sets that cap.",
            segment.path,
            file.size,
            time.strftime("%Y-%m-%d %H:%M", time.localtime(file.modified)),
            f", {lost} spans not yet delivered" if lost else "",
            self._cap,
            CAP_VARIABLE,
        )
        if lost:
            self._drops.add("size_cap", lost, ours=series.destination == self._destination)
            self._drops.save()
        return True
