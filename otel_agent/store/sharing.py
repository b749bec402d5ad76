"""Taking turns with a database file: between processes, and between threads."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from otel_agent.store.views import StoreUnavailable


def hold_file(path: Path, wait: float, share_within_process: bool = False) -> Callable[[], None]:
    """Wait for `path` to be free, and return what frees it again.

    DuckDB's own lock does not wait, and would lapse while a rewritten file takes the old one's place.
    """
    lock = filelock.FileLock(f"{path}.lock", thread_local=False, is_singleton=share_within_process)
    try:
        lock.acquire(timeout=wait, poll_interval=0.02)
    except filelock.Timeout:
        raise StoreUnavailable(
            f"Another process is using the store at {path}. Let it finish, or, if it is a service, "
            "ask it with --url."
        ) from None
    except OSError as error:
        raise StoreUnavailable(
            f"The store at {path} cannot be opened: {error.strerror}. Choose a writable folder with --home."
        ) from None
    return lock.release


class Gate:
    """Lets in any number of threads together, or one alone."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._inside = 0
        self._shut = False

    @contextmanager
    def together(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._shut)
            self._inside += 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify_all()

    def if_empty(self, action: Callable[[], None]) -> None:
        with self._changed:
            if not self._inside and not self._shut:
                action()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._shut)
            self._shut = True
            try:
                self._changed.wait_for(lambda: not self._inside)
                yield
            finally:
                self._shut = False
                self._changed.notify_all()
