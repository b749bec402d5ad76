"""Appending lines to the journal."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from time import monotonic, time_ns

from otel_agent.export.forks import reset_in_children
from otel_agent.export.lines import version_of
from otel_agent.export.locks import Lock
from otel_agent.export.segments import CHUNK_BYTES, segment_name, traces_folder
from otel_agent.export.series import Series
from otel_agent.home import open_private, prepare_home

_CHECK_SECONDS = 0.25


class JournalWriter:
    """Hands each line to the operating system before `append` returns, so a kill cannot lose it.

    Safe across threads and forks, and when a finalizer or signal handler ends a span in mid-append.
    `on_segment` is called after a file was opened, and `on_failure` with each line that was not written.
    """

    def __init__(
        self,
        home: Path,
        destination: str,
        segment_bytes: int,
        on_segment: Callable[[], None],
        on_failure: Callable[[bytes, OSError], None],
    ) -> None:
        self._home = home
        self._destination = destination
        self._segment_bytes = segment_bytes
        self._on_segment = on_segment
        self._on_failure = on_failure
        self._descriptor: int | None = None
        self._claim: Lock | None = None
        self.reset_after_fork()
        reset_in_children(self)

    def reset_after_fork(self) -> None:
        self._mutex = threading.RLock()
        self._close_file()
        self._claim = None
        self.series: Series | None = None
        self.name = ""  # what `writer_is_alive` takes; empty until the first line
        self._size = 0
        self._next_check = 0.0
        self._error = OSError()
        self._is_checking = False
        self._waiting: list[bytes] = []

    def append(self, line: bytes) -> None:
        with self._mutex:
            # The clock comes first: after that, nothing can run a finalizer or a handler before the write.
            if monotonic() < self._next_check and self._size < self._segment_bytes:
                descriptor = self._descriptor
                if descriptor is not None:
                    try:
                        written = os.write(descriptor, line)
                        self._size += written
                        if written < len(line):
                            _finish(descriptor, line, written)
                        return
                    except OSError:
                        pass  # It is tried once more, and reported.
        self._append_with_checks(line)

    def _append_with_checks(self, line: bytes) -> None:
        failures: list[tuple[bytes, OSError]] = []
        opened = False
        with self._mutex:
            self._waiting.append(line)
            # Only this thread can be in here already, and the call that it interrupted takes the line.
            while self._waiting and not self._is_checking:
                try:
                    self._is_checking = True
                    if self._size >= self._segment_bytes or monotonic() >= self._next_check:
                        opened |= self._prepare()
                    line = self._waiting.pop(0)
                    if self._descriptor is None:
                        raise self._error.with_traceback(None)
                    _finish(self._descriptor, line, 0)
                    self._size += len(line)
                except OSError as error:
                    failures.append((line, error))
                finally:
                    self._is_checking = False
        # These may log, which must not happen under the lock.
        if opened:
            self._on_segment()
        for failure in failures:
            self._on_failure(*failure)

    def open(self) -> str:
        """The writer's name, which it has once it has taken a series; empty if it cannot."""
        self.append(b"")
        return self.name

    def close(self) -> None:
        """Give the series back. A later line takes one again."""
        with self._mutex:
            if not self._is_checking:
                self._release()
                self._next_check = 0.0

    def _prepare(self) -> bool:
        """Have a file with room open, if the disk allows. True if it is another than before."""
        self._next_check = monotonic() + _CHECK_SECONDS
        try:
            if self._descriptor is not None:
                if os.fstat(self._descriptor).st_nlink == 0:  # The user has deleted the folder.
                    self._release()
                elif self._size < self._segment_bytes:
                    return False
            self._close_file()
            self._open_segment(self.series or self._claim_series())
        except OSError as error:
            self._error = error
            self._release()
            return False
        return True

    def _claim_series(self) -> Series:
        traces_folder(prepare_home(self._home)).mkdir(mode=0o700, exist_ok=True)
        for slot in count():
            series = Series(self._home, f"{self._destination}-{slot}")
            # Of two announcements of one step, the store keeps that of the later writer.
            name = f"{series.name}.{time_ns():016x}{os.urandom(4).hex()}"
            if claim := series.claim(name):
                break
        self._claim, self.series, self.name = claim, series, name
        series.folder.mkdir(mode=0o700, exist_ok=True)
        return series

    def _open_segment(self, series: Series) -> None:
        segments = series.segments()
        last = segments[-1] if segments else None
        if last and not last.compressed and (size := _mend(last.path)) < self._segment_bytes:
            path = last.path
        else:
            # Numbers follow the clock, so that they still rise after the files have been deleted.
            number = max(time_ns() // 10**6, series.delivered().number + 1, last.number + 1 if last else 0)
            path, size = series.folder / segment_name(number), 0
        self._descriptor = open_private(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._size = size

    def _close_file(self) -> None:
        descriptor, self._descriptor, self._size = self._descriptor, None, 0
        if descriptor is not None:
            with suppress(OSError):
                os.close(descriptor)

    def _release(self) -> None:
        self._close_file()
        if self._claim:
            self._claim.release()
        self._claim, self.series, self.name = None, None, ""


def _finish(descriptor: int, line: bytes, written: int) -> None:
    """Write the rest of a line, or else take back its start."""
    try:
        while written < len(line):
            written += os.write(descriptor, line[written:])
    except OSError:
        if written:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size - written)
        raise


def _mend(path: Path) -> int:
    """Remove a last line that a kill has torn, so that the next starts cleanly. Returns the size."""
    with path.open("r+b") as file:
        size = start = file.seek(0, os.SEEK_END)
        step = 1
        while start:
            end, start = start, max(start - step, 0)
            file.seek(start)
            if whole := file.read(end - start).rfind(b"\n") + 1:
                start += whole
                break
            step = CHUNK_BYTES
        if start == size:
            return size
        file.seek(start)
        if version_of(file.read()):  # Only its newline is missing.
            return size + file.write(b"\n")
        return file.truncate(start)
