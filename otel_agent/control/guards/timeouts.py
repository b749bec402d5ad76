"""Giving up on a step that outlasts its time."""

import asyncio
import contextvars
import re
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from otel_agent.control.guards.errors import StepTimeout
from otel_agent.control.tasks import in_asyncio_task
from otel_agent.faults import warn_once
from otel_agent.tracing.errors import message_of

T = TypeVar("T")

_GRACE_SECONDS = 0.03  # for a cancelled coroutine to clean up before its caller moves on
_LONGEST_WAIT_SECONDS = 0.2  # on Windows, Ctrl-C is seen only between waits
_UNSET: Any = object()

# What sqlite3, asyncio, signal, greenlet, Tk and SQLAlchemy say when they are used from another thread.
_WRONG_THREAD = re.compile(
    r"same thread|different thread|main thread|no running event loop|no current event loop|greenlet_spawn"
)

# The event loop holds its tasks weakly.
_abandoned_tasks: set["asyncio.Task[Any]"] = set()


class Deadline:
    """One step's allowance. A generator or stream uses it up only while it is being waited for."""

    def __init__(self, name: str, seconds: float) -> None:
        self._name = name
        self.message = f"{name} did not finish within {seconds:g} s (step_timeout)."
        self._left = seconds
        self.is_lifted = False
        self.has_passed = False
        self._context: contextvars.Context | None = None

    def run(self, work: Callable[[], T]) -> T:
        """Python cannot interrupt a call, so it runs on a thread that can be left behind."""
        context, before = self._own_context()
        outcome: Future[T] = Future()

        def work_for_the_caller() -> None:
            try:
                outcome.set_result(context.run(work))
            except BaseException as error:
                outcome.set_exception(error)

        until = time.monotonic() + self._left
        threading.Thread(target=work_for_the_caller, name="otel-agent timed step", daemon=True).start()
        try:
            while not outcome.done():
                self._left = until - time.monotonic()
                if self._left <= 0 and not self.is_lifted:
                    raise StepTimeout(self.message)
                wait(
                    [outcome],
                    _LONGEST_WAIT_SECONDS if self.is_lifted else min(self._left, _LONGEST_WAIT_SECONDS),
                )
        except BaseException:
            self.has_passed = True
            raise
        self._left = until - time.monotonic()
        _hand_back(context, before)
        if (error := outcome.exception()) is not None and _WRONG_THREAD.search(message_of(error)[:1000]):
            warn_once(
                f"same_thread {self._name}",
                "step_timeout ran %s on another thread, where it failed. Pass same_thread=[%r] to the guard.",
                self._name,
                self._name,
            )
        return outcome.result()

    async def run_in_a_task(self, work: Callable[[], Awaitable[T]]) -> T:
        """The caller is on time even if the coroutine is slow to be cancelled, or refuses."""
        if not _can_interrupt():
            return await work()
        context, before = self._own_context()

        async def work_for_the_caller() -> T:
            try:
                return await work()
            except (SystemExit, KeyboardInterrupt) as error:
                raise _Exit(error) from None

        task = asyncio.get_running_loop().create_task(work_for_the_caller(), context=context)
        until = time.monotonic() + self._left
        try:
            await asyncio.wait([task], timeout=self._left)
        except asyncio.CancelledError:
            if not task.cancel():
                _forget(task)
                raise
            return await _outcome_of(task)
        self._left = until - time.monotonic()
        if task.done() or self.is_lifted:
            try:
                return await _outcome_of(task)
            finally:
                _hand_back(context, before)
        self.has_passed = True
        task.cancel()
        _abandoned_tasks.add(task)
        task.add_done_callback(_forget)
        await asyncio.wait([task], timeout=_GRACE_SECONDS)
        raise StepTimeout(self.message)

    async def run_in_place(self, work: Callable[[], Awaitable[T]]) -> T:
        """For a generator, whose own timeouts and cancel scopes need it to stay in its caller's task."""
        if self.is_lifted or self.has_passed or not _can_interrupt():
            return await work()
        until = time.monotonic() + self._left
        limit = asyncio.timeout(None)

        def ring() -> None:
            if not self.is_lifted:
                limit.reschedule(0)

        alarm = asyncio.get_running_loop().call_later(self._left, ring)
        try:
            async with limit:
                return await work()
        except TimeoutError:
            if not limit.expired():
                raise
            self.has_passed = True
            raise StepTimeout(self.message) from None
        finally:
            alarm.cancel()
            self._left = until - time.monotonic()

    def _own_context(self) -> tuple[contextvars.Context, contextvars.Context]:
        """The context to work in, and a snapshot of it. A generator's tokens are valid in one only."""
        if self._context is None or self.has_passed:
            self._context = contextvars.copy_context()
        return self._context, self._context.copy()


class _Exit(Exception):
    """Carries an exit to the step's caller. Out of a task, it would go straight out of the event loop."""


async def _outcome_of(task: "asyncio.Task[T]") -> T:
    try:
        return await task
    except _Exit as carrier:
        error: BaseException = carrier.args[0]
    raise error


def _hand_back(context: contextvars.Context, before: contextvars.Context) -> None:
    """What the step set is seen by its caller, as it would be without a timeout."""
    for variable, value in context.items():
        if before.get(variable, _UNSET) is not value:
            variable.set(value)


def _forget(task: "asyncio.Task[Any]") -> None:
    _abandoned_tasks.discard(task)
    if not task.cancelled():
        task.exception()  # nobody is waiting for it, so asyncio need not report it


def _can_interrupt() -> bool:
    if in_asyncio_task():
        return True
    warn_once("step_timeout", "step_timeout needs asyncio to interrupt a coroutine; use your loop's own.")
    return False
