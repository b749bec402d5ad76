"""Blocks that an undecorated generator holds open across its yields.

Starlette and others resume such a generator on a worker thread, in a fresh copy of their own context each
time. What its `with guard(...)` had set would be gone after the first item, and nothing would be stopped.
"""

import inspect
import sys
from collections.abc import Callable
from contextvars import ContextVar
from types import FrameType

from otel_agent.tracing.ambient import Place

# By the generator's frame: where its code was after entering each of its open blocks.
held: dict[FrameType, list[Place]] = {}

# A context that lacks one of those places has lost that block.
_known: ContextVar[frozenset[Place]] = ContextVar("otel_agent.held_blocks", default=frozenset())


def hold(frame: FrameType) -> Callable[[], None]:
    """The code in `frame` has just entered a block. Call the result when it leaves it."""
    if not frame.f_code.co_flags & inspect.CO_GENERATOR or _is_looked_after(frame):
        return _nothing
    place, places = Place(), held.setdefault(frame, [])
    places.append(place)
    _known.set(_known.get() | {place})

    def release() -> None:
        _known.set(_known.get() - {place})
        places.remove(place)
        if not places:
            del held[frame]

    return release


def restore_lost_blocks() -> None:
    """Put the caller back inside the blocks of the nearest generator that it is called from."""
    frame: FrameType | None = sys._getframe(1) if held else None
    while frame is not None and not (places := held.get(frame)):
        frame = frame.f_back
    if frame is not None and places and places[-1] not in _known.get():
        places[-1].move_in()
        _known.set(_known.get().union(places))


def _is_looked_after(generator: FrameType) -> bool:
    """A context manager hands its blocks to its caller, and a decorated generator keeps its own."""
    frame: FrameType | None = generator
    while frame is not None and frame.f_code.co_flags & inspect.CO_GENERATOR:
        frame = frame.f_back
    module = "" if frame is None else str(frame.f_globals.get("__name__"))
    return module.startswith(("contextlib", "otel_agent.tracing.", "otel_agent.control."))


def _nothing() -> None:
    pass
