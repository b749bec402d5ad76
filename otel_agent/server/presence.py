"""How commands find the service that holds a data folder.

The service leaves its address in a private file and holds a lock for as long as it lives. A file whose
lock is free was left by a killed service, and whoever has that port now is never contacted.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from otel_agent.faults import UserError
from otel_agent.home import open_private

if TYPE_CHECKING:
    from filelock import BaseFileLock

_FILE = "service.json"
_ALIVE_LOCK = "service.lock"
# Whoever tests the first lock holds it for a moment. Taking turns keeps that from passing for a service.
_TURN_LOCK = "service-turn.lock"


class Presence(msgspec.Struct):
    v: int
    url: str
    key: str  # accepted as a token until this service stops; the real token is never written down


class FolderTaken(UserError):
    """Another service holds the data folder."""


def find_service(home: Path) -> Presence | None:
    """The service that holds this folder now, if any."""
    with suppress(OSError, msgspec.DecodeError):
        if (home / _FILE).exists():
            with _lock(home / _TURN_LOCK):
                alive = _lock(home / _ALIVE_LOCK)
                if not _take(alive):
                    return msgspec.json.decode((home / _FILE).read_bytes(), type=Presence)
                alive.release()
                (home / _FILE).unlink()
    return None


@contextmanager
def announced(home: Path, url: str, key: str) -> Iterator[None]:
    """Be the folder's service for the length of the block."""
    path, alive = home / _FILE, _lock(home / _ALIVE_LOCK)
    with _lock(home / _TURN_LOCK):
        if not _take(alive):
            raise FolderTaken(f"A service already holds {home}. Stop it, or give this one another --home.")
        path.unlink(missing_ok=True)
        with open(path, "xb", opener=open_private) as file:
            file.write(msgspec.json.encode(Presence(1, url, key)))
    try:
        yield
    finally:
        with suppress(OSError), _lock(home / _TURN_LOCK):
            alive.release()
            path.unlink()


def _lock(path: Path) -> "BaseFileLock":
    from filelock import FileLock  # slow to import, and commands need it only beside a service

    return FileLock(path, timeout=10, mode=0o600)


def _take(lock: "BaseFileLock") -> bool:
    try:
        lock.acquire(blocking=False)
    except TimeoutError:
        return False
    return True
