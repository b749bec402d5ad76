"""The time that a run has had, which leaves out what a person spends at a `--step` prompt."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class _Clock:
    def __init__(self) -> None:
        self._lost = 0.0
        self._paused_at: float | None = None

    def now(self) -> float:
        return (self._paused_at or time.monotonic()) - self._lost

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For one thread at a time."""
        began = self._paused_at = time.monotonic()
        try:
            yield
        finally:
            self._lost += time.monotonic() - began
            self._paused_at = None


clock = _Clock()
