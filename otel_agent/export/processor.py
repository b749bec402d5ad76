"""The span processor: it journals a span on the thread that ends it, and announces those that stay open."""

import atexit
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from weakref import WeakSet, WeakValueDictionary

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from otel_agent.export.exporter import AgentSpanExporter
from otel_agent.export.forks import at_worker_exit, reset_in_children
from otel_agent.faults import contained

# A span is announced on the third tick that finds it open: after half a second to three quarters.
_TICK_SECONDS = 0.25
_TICKS_UNANNOUNCED = 2

# Started in case they are needed, as a guard's root is. While here, they do not count as open.
provisional_spans: WeakSet[object] = WeakSet()


class AgentSpanProcessor(SpanProcessor):
    """Has no queue, so it drops nothing. `exporter` may be replaced while spans are open.

    At exit, or on `shutdown`, the spans that are still open are recorded as interrupted.
    """

    def __init__(self, exporter: AgentSpanExporter) -> None:
        self.exporter = exporter
        self._is_shut_down = False
        self.reset_after_fork()
        reset_in_children(self)
        atexit.register(self.shutdown)

    def reset_after_fork(self) -> None:
        # By span id. Long-lived spans are held weakly, so that one which is never ended can be freed.
        self._young: dict[int, ReadableSpan] = {}
        self._announced: WeakValueDictionary[int, ReadableSpan] = WeakValueDictionary()
        self._interrupted: set[int] = set()
        self._is_watching = self._is_shut_down
        self._stop: SimpleQueue[None] = SimpleQueue()

    def on_start(self, span: ReadableSpan, parent_context: Context | None = None) -> None:
        if not self._is_watching:
            self._start_watching()
        self._young[span.context.span_id] = span

    def on_end(self, span: ReadableSpan) -> None:
        context = span.context
        span_id = context.span_id
        if self._young.pop(span_id, None) is None:
            self._announced.pop(span_id, None)
            if span_id in self._interrupted:
                return
        if context.trace_flags & 1:  # Sampled.
            self.exporter.take(span)

    def force_flush(self, timeout_millis: float = 30000) -> bool:
        return self.exporter.force_flush(timeout_millis)

    def shutdown(self) -> None:
        if not self._is_shut_down:
            self._is_shut_down = self._is_watching = True
            self._stop.put(None)
            atexit.unregister(self.shutdown)
            self.interrupt_open_spans()
            self.exporter.shutdown()

    def interrupt_open_spans(self) -> None:
        """Record each open span as interrupted, for good. The SDK's span is left as it is."""
        for span in reversed(self._open_spans()):
            span_id = span.context.span_id
            self._interrupted.add(span_id)
            self._young.pop(span_id, None)
            self._announced.pop(span_id, None)
            self.exporter.take(span, interrupted=True)

    def announce_open_spans(self) -> None:
        self._announce(self._open_spans())

    def _open_spans(self) -> list[ReadableSpan]:
        spans = {id(span): span for span in [*self._long_lived(), *self._young.copy().values()]}
        return [span for span in spans.values() if _is_open(span)]

    def _long_lived(self) -> list[ReadableSpan]:
        return [span for reference in self._announced.valuerefs() if (span := reference()) is not None]

    def _start_watching(self) -> None:
        self._is_watching = True
        at_worker_exit(self.shutdown, first=True)
        with suppress(RuntimeError):  # No thread can start while the interpreter exits.
            threading.Thread(target=self._watch, name="otel-agent announcer", daemon=True).start()

    def _watch(self) -> None:
        ticks: dict[int, int] = {}
        writer = ""
        next_tick = time.monotonic()
        while True:
            next_tick = max(next_tick + _TICK_SECONDS, time.monotonic())
            with suppress(Empty):
                return self._stop.get(timeout=max(next_tick - time.monotonic(), 0))
            with contained("announcing open steps"):
                ticks = {span_id: ticks.get(span_id, 0) + 1 for span_id in self._young.copy()}
                if writer != self.exporter.writer_name or not writer:
                    # Earlier announcements name a writer that is gone, or were never written.
                    self._announce(self._long_lived())
                self._announce(self._retire([key for key in ticks if ticks[key] > _TICKS_UNANNOUNCED]))
                writer = self.exporter.writer_name

    def _retire(self, span_ids: list[int]) -> list[ReadableSpan]:
        spans = []
        for span_id in span_ids:
            if (span := self._young.get(span_id)) is not None:
                self._announced[span_id] = span
                self._young.pop(span_id, None)
                spans.append(span)
        return spans

    def _announce(self, spans: list[ReadableSpan]) -> None:
        for span in filter(_is_open, spans):
            with contained("announcing a step"):
                self.exporter.announce(span)


def _is_open(span: ReadableSpan) -> bool:
    return span.end_time is None and bool(span.context.trace_flags.sampled) and span not in provisional_spans
