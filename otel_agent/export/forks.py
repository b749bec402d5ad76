"""Starting afresh in a forked child, which inherits locks and open files but no threads."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol
from weakref import WeakSet

_LONGEST_FORK_DELAY = 10.0


class Resettable(Protocol):
    def reset_after_fork(self) -> None: ...


_resettables: WeakSet[Resettable] = WeakSet()
_busy = threading.RLock()


def reset_in_children(resettable: Resettable) -> None:
    _resettables.add(resettable)


@contextmanager
def forks_postponed() -> Iterator[None]:
    """For imports on our threads: a child forked in the middle of one would hang on the same import."""
    with _busy:
        yield


def at_worker_exit(finish: Callable[[], object], *, first: bool = False) -> None:
    """Call `finish` when this `multiprocessing` worker ends, as forked workers skip `atexit`."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.parent_process():
        from multiprocessing.util import Finalize

        Finalize(None, finish, exitpriority=-99 if first else -100)


def _before_fork() -> None:
    _busy.acquire(timeout=_LONGEST_FORK_DELAY)


def _in_parent() -> None:
    try:
        _busy.release()
    except RuntimeError:  # The wait for it timed out.
        return


def _in_child() -> None:
    global _busy
    _busy = threading.RLock()
    for resettable in list(_resettables):
        resettable.reset_after_fork()


if sys.platform != "win32":
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
