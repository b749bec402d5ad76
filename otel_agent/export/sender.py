"""The thread that delivers the journal over OTLP."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from opentelemetry import context

from otel_agent.export.backlog import chunks_so_far, has_backlog
from otel_agent.export.backoff import Backoff
from otel_agent.export.delivery import Delivery, Undelivered
from otel_agent.export.drops import Drops
from otel_agent.export.endpoint import Endpoint
from otel_agent.export.forks import reset_in_children
from otel_agent.export.journal_writer import JournalWriter
from otel_agent.export.lines import NewerJournal
from otel_agent.export.segments import Mark
from otel_agent.export.series import Series, series_in
from otel_agent.export.spool import Spool
from otel_agent.export.transport import Answer
from otel_agent.faults import logger, report_fault, warn_once

_ROUND_SECONDS = 0.25
_ADOPTION_SECONDS = 5.0
_QUIET_SECONDS = 600.0  # between warnings, for an endpoint that comes and goes

Waiter = SimpleQueue[bool]


class Sender:
    """Works in rounds. Each delivers this process's spans, and then those that ended processes left.

    Other threads talk to it through SimpleQueues alone, which are safe in signal handlers and finalizers.
    """

    def __init__(self, endpoint: Endpoint, home: Path, writer: JournalWriter | None, drops: Drops) -> None:
        self._endpoint = endpoint
        self._home = home
        self._writer = writer
        self._drops = drops
        self._inherited: list[Delivery] = []
        self._delivery = Delivery(endpoint, drops, self._should_retry)
        self._is_stopped = False
        self._reset()
        reset_in_children(self)

    def reset_after_fork(self) -> None:
        # The parent's connection is kept from the collector too: closing it here could end it there.
        self._inherited.append(self._delivery)
        self._delivery = Delivery(self._endpoint, self._drops, self._should_retry)
        self._reset()

    def _reset(self) -> None:
        self._spool = Spool(self._drops)
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()
        self._wakeups: SimpleQueue[None] = SimpleQueue()
        self._waiters: deque[Waiter] = deque()
        self._served: list[Waiter] = []  # those that the current round answers
        self._exit_deadline: float | None = None
        self._backoff = Backoff()
        self._marks: dict[Series, Mark] = {}  # in case the disk does not take them
        self._next_adoption = 0.0
        self._accepted_before_failure = 0
        self._is_failing = False
        self._quiet_until = 0.0

    def start(self) -> None:
        if self._starting.acquire(blocking=False):  # Never released: there is one thread.
            thread = threading.Thread(target=self._run, name="otel-agent sender", daemon=True)
            with suppress(RuntimeError):  # No thread can start while the interpreter exits.
                thread.start()
                self._thread = thread

    def hold(self, line: bytes) -> None:
        """Deliver from memory a line that is not in the journal."""
        if self._is_stopped:
            self._drops.add("memory")
        else:
            self._spool.add(line)

    def flush(self, deadline: float) -> bool:
        """Wait for a whole round that starts after this call."""
        if self._is_stopped or deadline <= time.monotonic():
            return self._is_up_to_date()
        self.start()
        waiter = Waiter()
        self._waiters.append(waiter)
        self._wakeups.put(None)
        try:
            return waiter.get(timeout=min(max(deadline - time.monotonic(), 0), threading.TIMEOUT_MAX))
        except Empty:
            for waiters in (self._waiters, self._served):
                with suppress(ValueError):
                    waiters.remove(waiter)
            return self._is_up_to_date()

    def finish(self, deadline: float) -> None:
        """A last flush, which gives up at once on an endpoint that is not there."""
        self._exit_deadline = deadline
        if not self.flush(deadline) and not self._is_failing and self._writer:
            warn_once(
                "exit",
                "otel-agent had no time to deliver every span to %s before exit. The next run, or "
                "`otel-agent send`, delivers the rest. Call otel_agent.flush() to wait for them instead.",
                self._endpoint.shown,
            )

    def stop(self, deadline: float) -> None:
        self._is_stopped = True
        self._wakeups.put(None)
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join(max(deadline - time.monotonic(), 0))
        self._spool.abandon()

    def _is_up_to_date(self) -> bool:
        with suppress(OSError):
            return self._spool.is_empty() and not any(map(has_backlog, self._own() + self._orphans()))
        return False

    def _own(self) -> list[Series]:
        return [series] if (series := self._writer and self._writer.series) else []

    def _orphans(self) -> list[Series]:
        others = series_in(self._home, self._endpoint.destination) if self._writer else []
        return [series for series in others if has_backlog(series) and not series.is_claimed()]

    def _run(self) -> None:
        # Else an instrumented HTTP or gRPC client would make a span of each delivery, without end.
        context.attach(context.set_value("suppress_instrumentation", True))
        while not self._is_stopped:
            if not self._waiters and not self._served:
                self._sleep(_ROUND_SECONDS)
            self._take_waiters()
            try:
                self._answer(self._round())
            except Undelivered as failure:
                if not self._should_retry(failure.answer):
                    self._answer(False)
            except Exception as fault:
                if isinstance(fault, OSError):
                    warn_once("reading", "otel-agent cannot read its journal, so spans wait: %s", fault)
                else:
                    report_fault("delivering spans", fault)
                self._answer(False)
            self._drops.save()
        self._take_waiters()
        self._answer(False)
        self._delivery.close()

    def _round(self) -> bool:
        """True if all was delivered. A source that is stuck does not hold up the others."""
        self._delivery.start_round()
        sources: list[Callable[[], None]] = [partial(self._spool.deliver, self._delivery)]
        sources += [partial(self._deliver, series) for series in self._own()]
        if self._served or time.monotonic() >= self._next_adoption:
            self._next_adoption = time.monotonic() + _ADOPTION_SECONDS
            sources += [partial(self._adopt, series) for series in self._orphans()]
        is_complete = True
        stuck: Undelivered | None = None
        for deliver in sources:
            try:
                deliver()
            except NewerJournal as error:
                warn_once("newer journal", "%s", error)
                is_complete = False
            except Undelivered as failure:
                if failure.answer.verdict not in ("invalid", "failed", "too_large"):
                    raise
                stuck = failure
        if stuck:
            self._next_adoption = 0
            raise stuck
        self._note_recovery()
        return is_complete

    def _adopt(self, series: Series) -> None:
        # The claim only keeps two processes from sending the same spans, so a read-only disk can do without.
        try:
            claim = series.claim()
        except OSError:
            self._deliver(series)
            return
        if claim:
            with claim:
                self._deliver(series)

    def _deliver(self, series: Series) -> None:
        def confirm(mark: Mark) -> None:
            self._marks[series] = mark
            series.save_delivered(mark)
            if self._is_stopped:
                raise Undelivered(Answer("unreachable", "the exporter was shut down"))

        start = max(series.delivered(), self._marks.get(series, Mark()))
        self._delivery.send(chunks_so_far(series, start), confirm)

    def _should_retry(self, answer: Answer) -> bool:
        """Wait out the back-off. A flush cuts it short, though never below what the receiver asked."""
        if self._is_stopped:
            return False
        self._note_recovery()
        self._warn(answer)
        backoff = self._backoff
        backoff.fail(answer)
        if answer.verdict == "misconfigured":
            self._answer(False)
        if self._exit_deadline and (answer.verdict != "busy" or backoff.due > self._exit_deadline):
            self._give_up_for_exit()
        while not self._is_stopped and (remaining := backoff.due - time.monotonic()) > 0:
            if self._sleep(remaining):
                backoff.reset()
                if self._exit_deadline and backoff.due > self._exit_deadline:
                    self._give_up_for_exit()
        return not self._is_stopped

    def _give_up_for_exit(self) -> None:
        self._take_waiters()
        self._answer(False)

    def _warn(self, answer: Answer) -> None:
        self._is_failing = True
        self._accepted_before_failure = self._delivery.accepted
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = float("inf")
            logger.warning(
                "otel-agent cannot deliver spans to %s (%s). %s %s",
                self._endpoint.shown,
                answer.detail,
                answer.remedy,
                "They wait in the journal, for this process, the next one, or `otel-agent send`."
                if self._own() or self._spool.is_empty()
                else "They wait in memory, until it is full or the program ends.",
            )

    def _note_recovery(self) -> None:
        if self._is_failing and self._delivery.accepted > self._accepted_before_failure:
            self._is_failing = False
            self._backoff = Backoff()
            self._quiet_until = min(self._quiet_until, time.monotonic() + _QUIET_SECONDS)
            logger.info("otel-agent delivers spans to %s again.", self._endpoint.shown)

    def _sleep(self, seconds: float) -> bool:
        """True if it was woken."""
        try:
            self._wakeups.get(timeout=seconds)
        except Empty:
            return False
        return True

    def _take_waiters(self) -> None:
        with suppress(Empty):
            while True:
                self._wakeups.get_nowait()
        with suppress(IndexError):
            while True:
                self._served.append(self._waiters.popleft())

    def _answer(self, delivered: bool) -> None:
        served, self._served = self._served, []
        for waiter in served[:]:
            waiter.put(delivered)
