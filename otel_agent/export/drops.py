"""Counts of the spans that were lost, by cause, kept in the data folder for `otel-agent doctor`."""

import os
from collections import Counter, deque
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from otel_agent.export.forks import reset_in_children
from otel_agent.export.locks import try_lock
from otel_agent.export.series import state_folder
from otel_agent.home import open_private, prepare_home

Cause = Literal["disk", "memory", "size_cap", "refused", "damaged", "fault"]

# What happened to the spans, and the remedy.
CAUSES: dict[str, tuple[str, str]] = {
    "disk": (
        "could not be written to the journal",
        "Free some disk space, or set OTEL_AGENT_HOME to a folder that can be written.",
    ),
    "memory": (
        "not delivered, with no journal to wait in",
        "Keep the journal on, in a folder that can be written.",
    ),
    "size_cap": (
        "removed by the journal's size cap before they were delivered",
        "Bring the endpoint back sooner, or raise OTEL_AGENT_MAX_JOURNAL_BYTES.",
    ),
    "refused": (
        "refused by the receiver",
        "See the receiver's log; `otel-agent send --since` sends them again from the journal.",
    ),
    "damaged": (
        "damaged in the journal",
        "Check the disk, and that no other program writes to the journal's files.",
    ),
    "fault": ("lost to a fault in otel-agent", "Please report the error that the program logged."),
}

_FOLD_AT = 1000


def drops_path(home: Path) -> Path:
    return state_folder(home) / "drops.json"


def read_drops(home: Path) -> dict[str, int]:
    try:
        return msgspec.json.decode(drops_path(home).read_bytes(), type=dict[str, int])
    except (OSError, msgspec.DecodeError):
        return {}


class Drops:
    """This process's losses. With no `home` they are never saved. It takes no lock between threads."""

    def __init__(self, home: Path | None) -> None:
        self._home = home
        self.reset_after_fork()
        reset_in_children(self)

    def reset_after_fork(self) -> None:
        self.causes: set[Cause] = set()
        self._unsaved: deque[tuple[str, int]] = deque()

    def add(self, cause: Cause, count: int = 1, *, ours: bool = True) -> None:
        """Spans that are not `ours` to deliver are counted, but do not make a flush fail."""
        if ours:
            self.causes.add(cause)
        self._unsaved.append((cause, count))
        if len(self._unsaved) > _FOLD_AT:
            self.save(wait=0)

    def save(self, wait: float = 0.1) -> None:
        """Add the counts to the folder's. What cannot be saved now is kept for the next time."""
        counts: Counter[str] = Counter()
        with suppress(IndexError):
            while True:
                cause, count = self._unsaved.popleft()
                counts[cause] += count
        if not counts or self._home is None:
            return
        with suppress(OSError):
            folder = state_folder(prepare_home(self._home))
            folder.mkdir(mode=0o700, exist_ok=True)
            if lock := try_lock(folder / "drops.lock", wait=wait):
                with lock, open(open_private(drops_path(self._home), os.O_WRONLY | os.O_CREAT), "wb") as file:
                    file.write(msgspec.json.encode(counts + Counter(read_drops(self._home))))
                return
        self._unsaved.extend(counts.items())
