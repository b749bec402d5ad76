"""The exporter: it masks each span, appends it to the journal, and has it delivered over OTLP."""

import atexit
import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal
from weakref import WeakSet

import msgspec
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from otel_agent.export.drops import CAUSES, Drops
from otel_agent.export.endpoint import find_endpoint, remember_endpoint
from otel_agent.export.forks import at_worker_exit, reset_in_children
from otel_agent.export.journal_writer import JournalWriter
from otel_agent.export.limits import DEFAULT_CAP, journal_cap, segment_bytes
from otel_agent.export.lines import is_announcement
from otel_agent.export.records import to_record
from otel_agent.export.series import NO_DESTINATION
from otel_agent.export.upkeep import Upkeep
from otel_agent.faults import UserError, contained, report_fault, warn_once
from otel_agent.home import find_home
from otel_agent.privacy.masker import masker_for
from otel_agent.privacy.settings import Masking, content_capture_enabled
from otel_agent.spans import names
from otel_agent.spans.record import Span

if TYPE_CHECKING:
    from otel_agent.export.sender import Sender

# Exit may take two seconds longer than without us. The rest is a margin for a busy machine.
EXIT_SECONDS = 1.6

_encode_lines = msgspec.json.Encoder().encode_lines


class AgentSpanExporter(SpanExporter):
    """Writes masked spans to the JSONL journal, and delivers them over OTLP once an endpoint is set.

    It works with any span processor. Under `AgentSpanProcessor` a span is in the journal by the time it
    has ended, and open spans are announced.

    `otlp_endpoint` and `headers` add to the standard `OTEL_EXPORTER_OTLP_*` variables; an endpoint of
    False sends nothing, whatever they say. A bad argument raises UserError. A bad variable is logged
    instead, since the program did not ask for it.
    """

    live: ClassVar["WeakSet[AgentSpanExporter]"] = WeakSet()  # those that are not shut down

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        otlp_endpoint: str | Literal[False] | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        journal: bool = True,
        masking: Masking | None = None,
        capture_content: bool | None = None,
        max_journal_bytes: int | None = None,
    ) -> None:
        self.home = find_home(home)
        self.masker = masker_for(self.home, masking, content_capture_enabled(capture_content))
        self.listeners: list[Callable[[Span], None]] = []  # called with each masked, finished record
        self._cannot_send = False
        try:
            self.endpoint = None if otlp_endpoint is False else find_endpoint(otlp_endpoint, headers)
        except UserError as error:
            if otlp_endpoint:
                raise
            warn_once("endpoint", "otel-agent sends no spans. %s", error)
            self.endpoint, self._cannot_send = None, True
        try:
            cap = journal_cap(max_journal_bytes)
        except UserError as error:
            if max_journal_bytes is not None:
                raise
            warn_once("cap", "%s", error)
            cap = DEFAULT_CAP

        self._drops = Drops(self.home if journal else None)
        destination = self.endpoint.destination if self.endpoint else NO_DESTINATION
        self._upkeep = Upkeep(self.home, destination, cap, self._drops)
        self._writer: JournalWriter | None = None
        if journal:
            self._writer = JournalWriter(
                self.home, destination, segment_bytes(cap), self._on_segment, self._on_write_failure
            )
        self._sender: Sender | None = None
        if self.endpoint:
            from otel_agent.export import sender

            self._sender = sender.Sender(self.endpoint, self.home, self._writer, self._drops)
            self._sender.start()  # An earlier process may have left a backlog.

        self._is_shut_down = False
        self.reset_after_fork()
        reset_in_children(self)
        self.live.add(self)
        atexit.register(self._finish)

    def reset_after_fork(self) -> None:
        self._is_running = False
        self._exit_deadline: float | None = None

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        """SUCCESS means that the spans were taken. Only `force_flush` tells whether they were delivered."""
        taken = [self.take(span) for span in spans]
        return SpanExportResult.SUCCESS if all(taken) else SpanExportResult.FAILURE

    def take(self, span: ReadableSpan, *, interrupted: bool = False) -> bool:
        """Export one span. If `interrupted`, it is still open, and is recorded as ending now."""
        try:
            record = to_record(span)
            if record.end_time_unix_nano is None:
                record.end_time_unix_nano = max(time.time_ns(), record.start_time_unix_nano)
                if interrupted:
                    record.attributes.setdefault(names.ENDING, "interrupted")
            record = self.masker.span(record)
            line = _encode_lines([record])
            if self._writer:
                self._writer.append(line)
            elif self._sender:
                self._sender.hold(line)
            if not self._is_running:
                self._start()
        except Exception as fault:
            report_fault("recording a span", fault)
            self._drops.add("fault")
            return False
        for listener in self.listeners:
            with contained("passing a span to a listener"):
                listener(record)
        return True

    def announce(self, span: ReadableSpan) -> None:
        """Note in the journal that a span is still open."""
        if self._writer and not self._is_shut_down and (writer := self._writer.open()):
            record = self.masker.span(to_record(span))
            record = msgspec.structs.replace(record, attributes={**record.attributes, names.WRITER: writer})
            if span.end_time is None:
                self._writer.append(_encode_lines([record]))

    @property
    def writer_name(self) -> str:
        """What announcements carry as `names.WRITER`. Empty while no journal file is open."""
        return self._writer.name if self._writer else ""

    def force_flush(self, timeout_millis: float = 30000) -> bool:
        """True if every span so far has reached the endpoint or, where there is none, the journal.

        Returns by the deadline. Once a span has been lost for good, it stays False.
        """
        delivered = self._sender is None or self._sender.flush(time.monotonic() + timeout_millis / 1000)
        self._drops.save(wait=0)
        # What the disk refused may still have been sent from memory.
        lost = self._drops.causes - {"disk"} if self._sender else self._drops.causes
        return delivered and not lost and not self._cannot_send

    def shutdown(self) -> None:
        """Deliver what time allows. The rest, and any later span, waits in the journal."""
        if self._is_shut_down:
            return
        self._finish()
        self._is_shut_down, self._is_running = True, False
        self.live.discard(self)
        atexit.unregister(self._finish)
        if self._sender:
            self._sender.stop(self._exit_deadline or 0)
        if self._writer:
            self._writer.close()
        self._drops.save()

    def _finish(self) -> None:
        # At exit this leaves the exporter working, as a batch processor may yet hand over its last spans.
        self._exit_deadline = self._exit_deadline or time.monotonic() + EXIT_SECONDS
        with contained("finishing delivery"):
            if self._sender and not self._is_shut_down:
                self._sender.finish(self._exit_deadline)
            self._upkeep.wait(self._exit_deadline)
            self._drops.save()

    def _start(self) -> None:
        """On a process's first span, and on each that comes after shutdown."""
        if self._is_shut_down:
            if self._writer:
                self._writer.close()
            return
        self._is_running = True
        at_worker_exit(self.shutdown)
        if self._sender:
            self._sender.start()

    def _on_segment(self) -> None:
        if self.endpoint:
            remember_endpoint(self.home, self.endpoint)
        if not self._is_shut_down:
            self._upkeep.request()

    def _on_write_failure(self, line: bytes, error: OSError) -> None:
        warn_once(
            "journal",
            "otel-agent cannot write its journal in %s (%s). The program carries on, and spans are %s. %s",
            self.home,
            error.strerror,
            "still sent over OTLP" if self._sender else "lost until it can",
            CAUSES["disk"][1],
        )
        if line and not is_announcement(line):
            self._drops.add("disk")
            if self._sender:
                self._sender.hold(line)
