"""Following the data folder's journal into the store."""

import platform
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from otel_agent.export.journal_reader import read_new
from otel_agent.spans.record import Span
from otel_agent.store.engine import Engine, digest_of

_SAVE_SECONDS = 5
_CLEANING_SECONDS = 30


def position_mark(home: Path) -> str:
    """Replicas share a store, but each follows a folder of its own."""
    return f"journal {digest_of(ascii((platform.node(), str(home.resolve()))).encode())}"


class Follower:
    """Thread-safe. The position is saved after the spans, so a crash only makes some arrive twice."""

    def __init__(self, engine: Engine, home: Path, add: Callable[[Iterable[Span]], set[str]]) -> None:
        self._engine = engine
        self._home = home
        self._add = add
        self._mark = position_mark(home)
        self._position = self._saved = engine.mark(self._mark) or ""
        self._following = threading.Lock()
        self._saved_at = self._cleaned_at = -float("inf")
        self._stragglers: set[str] = set()  # pruned runs that went on writing

    def follow(self, stop: threading.Event) -> None:
        with self._following:
            for batch in read_new(self._home, self._position):
                self._stragglers |= self._add(batch.spans)
                self._position = batch.position
                if time.monotonic() - self._saved_at > _SAVE_SECONDS:
                    self._save()
                if stop.is_set():
                    break
            if time.monotonic() - self._cleaned_at > _CLEANING_SECONDS:
                self._clean()

    def finish(self) -> None:
        with self._following:
            self._save()
            self._clean()

    def _save(self) -> None:
        if self._position != self._saved:
            self._engine.set_mark(self._mark, self._position)
            self._saved, self._saved_at = self._position, time.monotonic()

    def _clean(self) -> None:
        if self._stragglers:
            from otel_agent.export.journal_pruning import remove_traces

            self._cleaned_at = time.monotonic()
            remove_traces(self._home, self._stragglers)
            self._stragglers.clear()
