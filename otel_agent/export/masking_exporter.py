"""Masks spans on their way to an exporter that is not ours."""

import os
from collections.abc import Sequence

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, Status, TraceState

from otel_agent.export.records import to_record
from otel_agent.faults import contained
from otel_agent.home import find_home
from otel_agent.privacy.masker import masker_for
from otel_agent.privacy.settings import Masking, content_capture_enabled


class MaskingExporter(SpanExporter):
    """Gives `exporter` masked copies of the spans, whichever instrumentor made them."""

    def __init__(
        self,
        exporter: SpanExporter,
        *,
        home: str | os.PathLike[str] | None = None,
        masking: Masking | None = None,
        capture_content: bool | None = None,
    ) -> None:
        self._exporter = exporter
        self._masker = masker_for(find_home(home), masking, content_capture_enabled(capture_content))

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        copies = []
        for span in spans:
            with contained("masking a span for another exporter"):
                copies.append(self._masked(span))
        return self._exporter.export(copies)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return self._exporter.force_flush(timeout_millis)

    def shutdown(self) -> None:
        self._exporter.shutdown()

    def _context(self, context: SpanContext) -> SpanContext:
        header = context.trace_state.to_header() if context.trace_state else ""
        masked = header and self._masker.text(header)
        if masked == header:
            return context
        state = TraceState.from_header([masked])
        return SpanContext(context.trace_id, context.span_id, context.is_remote, context.trace_flags, state)

    def _masked(self, span: ReadableSpan) -> ReadableSpan:
        record = self._masker.span(to_record(span))
        scope = None
        if given := record.scope:
            scope = InstrumentationScope(given.name, given.version, given.schema_url, given.attributes)
        return ReadableSpan(
            name=record.name,
            context=self._context(span.context),
            parent=span.parent and self._context(span.parent),
            resource=Resource(record.resource, record.resource_schema_url),
            attributes=record.attributes,
            events=[Event(event.name, event.attributes, event.time_unix_nano) for event in record.events],
            links=[
                Link(self._context(link.context), masked.attributes)
                for link, masked in zip(span.links, record.links, strict=False)
            ],
            kind=span.kind,
            status=Status(span.status.status_code, record.status_message or None),
            start_time=span.start_time,
            end_time=span.end_time,
            instrumentation_scope=scope,
        )
