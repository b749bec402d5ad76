"""File locks that the operating system releases when their process dies.

They are written here because `filelock` takes longer to import than the rest of the exporter.
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from otel_agent.export.forks import reset_in_children
from otel_agent.home import open_private

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int, shared: bool) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    def _unlock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _lock(descriptor: int, shared: bool) -> None:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)

    def _unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)


class Lock:
    """A lock that is held. A forked child does not keep it."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor: int | None = descriptor
        reset_in_children(self)

    def release(self) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                _unlock(self._descriptor)
        self.reset_after_fork()

    def reset_after_fork(self) -> None:
        # Closing without unlocking leaves the lock to the parent alone.
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            with suppress(OSError):
                os.close(descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def try_lock(path: Path, *, wait: float = 0, shared: bool = False) -> Lock | None:
    """The lock, or None if another holds it for more than `wait` seconds. May raise OSError."""
    descriptor = open_private(path, os.O_RDONLY if shared else os.O_RDWR | os.O_CREAT)
    lock = Lock(descriptor)
    deadline = time.monotonic() + wait
    try:
        while True:
            with suppress(BlockingIOError, PermissionError):
                _lock(descriptor, shared)
                return lock
            if time.monotonic() >= deadline:
                break
            time.sleep(0.01)
    except BaseException:
        lock.reset_after_fork()
        raise
    lock.reset_after_fork()
    return None


def is_locked(path: Path) -> bool:
    try:
        lock = try_lock(path, shared=True)
    except OSError:
        return False
    if lock is None:
        return True
    lock.release()
    return False
