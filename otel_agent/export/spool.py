"""Lines that wait in memory for delivery, because the journal is off or its disk refuses them."""

import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from otel_agent.export.delivery import Delivery
from otel_agent.export.drops import CAUSES, Drops
from otel_agent.export.segments import CHUNK_BYTES, Chunk, Mark
from otel_agent.faults import warn_once

MOST_BYTES = 64 << 20


class Spool:
    def __init__(self, drops: Drops) -> None:
        self._drops = drops
        self._lines: deque[bytes] = deque()
        self._bytes = 0
        self._mutex = threading.RLock()

    def is_empty(self) -> bool:
        return not self._lines

    def add(self, line: bytes) -> None:
        """When it is full, the line is dropped and counted."""
        size = len(line)
        with self._mutex:
            if self._bytes < MOST_BYTES:
                self._bytes += size
                self._lines.append(line)
                return
        self._lose(1)

    def abandon(self) -> None:
        with self._mutex:
            lines, self._lines, self._bytes = self._lines, deque(), 0
        if lines:
            self._lose(len(lines))

    def deliver(self, delivery: Delivery) -> None:
        """Deliver what is here now. A line stays until it is confirmed."""
        with self._mutex:
            lines = list(self._lines)
        confirmed = 0

        def confirm(mark: Mark) -> None:
            nonlocal confirmed
            with self._mutex:
                while confirmed < mark.offset and self._lines:
                    size = len(self._lines.popleft())
                    self._bytes -= size
                    confirmed += size

        delivery.send(_chunks(lines), confirm)

    def _lose(self, count: int) -> None:
        self._drops.add("memory", count)
        warn_once("spool", "otel-agent is losing spans: they are %s. %s", *CAUSES["memory"])


def _chunks(lines: list[bytes]) -> Iterator[Chunk]:
    start = offset = size = 0
    for end, line in enumerate(lines, 1):
        size += len(line)
        if size >= CHUNK_BYTES or end == len(lines):
            yield Chunk(b"".join(lines[start:end]), Mark(offset=offset), Path())
            start, offset, size = end, offset + size, 0
