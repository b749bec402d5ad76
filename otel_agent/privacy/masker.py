"""The masker: the one place that text, JSON and spans pass on their way to any destination."""

from pathlib import Path

from msgspec.structs import replace

from otel_agent.faults import report_fault
from otel_agent.privacy.attributes import AttributeMasker
from otel_agent.privacy.content import without_command_line, without_content
from otel_agent.privacy.expressions import to_bytes, to_text
from otel_agent.privacy.fingerprints import Fingerprints
from otel_agent.privacy.marks import WITHHELD
from otel_agent.privacy.settings import Masking
from otel_agent.privacy.texts import Texts
from otel_agent.spans.record import Attributes, Event, Span


class Masker:
    """Thread-safe, and never raises: what cannot be masked is withheld.

    Masking again changes nothing, except that a mark can, very rarely, make the harmless text around it
    look like a field's value. A second pass then masks more, never less.
    """

    def __init__(self, home: Path, masking: Masking, capture_content: bool) -> None:
        self.capture_content = capture_content
        self.fingerprints = Fingerprints(home)
        self._texts = Texts(masking, self.fingerprints)
        self._attributes = AttributeMasker(self._texts)
        self._scanner = self._texts.scanner
        self._reads_everything = self._texts.reads_everything
        # Spans come in long rows with one resource: the last one, and its masked form.
        self._resource: tuple[Attributes, Attributes] = {}, {}

    def text(self, text: str) -> str:
        """A text that is JSON stays valid JSON."""
        try:
            return self._texts.text(text)
        except Exception as fault:
            report_fault("masking a text", fault)
            return WITHHELD

    def json(self, encoded: str | bytes) -> str:
        """Valid JSON in, valid JSON out."""
        try:
            data = to_bytes(encoded) if isinstance(encoded, str) else encoded
            suspects = self._scanner.suspects(data)
            if suspects or self._reads_everything:
                return to_text(self._texts.json(data, suspects))
            return encoded if isinstance(encoded, str) else encoded.decode()
        except Exception as fault:
            report_fault("masking a value", fault)
            return f'"{WITHHELD}"'

    def hits(self, text: str) -> list[tuple[int, int, str]]:
        """The edits that make `self.text(text)`: start, end and replacement, in order and apart."""
        try:
            return self._texts.hits(text) if text else []
        except Exception as fault:
            report_fault("masking a text", fault)
            return [(0, len(text), WITHHELD)]

    def span(self, span: Span) -> Span:
        """The masked span, which is the same object if nothing had to change. `span` is left as it is."""
        try:
            return self._masked(span if self.capture_content else without_content(span))
        except Exception as fault:
            report_fault("masking a span", fault)
            return self._withheld(span)

    def _masked(self, span: Span) -> Span:
        attributes, name = self._attributes.mask(span.attributes, span.name)
        if attributes is not span.attributes or name is not span.name:
            span = replace(span, attributes=attributes, name=str(name))
        given, resource = self._resource
        if span.resource is not given or resource is not given:
            span = self._with_resource(span, given, resource)
        if span.scope is not None and span.scope.attributes:
            span = replace(span, scope=replace(span.scope, attributes=self._mask(span.scope.attributes)))
        if span.events or span.status_message or span.links or span.trace_state:
            span = replace(
                span,
                status_message=str(self._texts.text(span.status_message)) if span.status_message else "",
                trace_state=self._texts.text(span.trace_state, hooked=False),
                events=[self._event(event) for event in span.events],
                links=[
                    replace(
                        link,
                        attributes=self._mask(link.attributes),
                        trace_state=self._texts.text(link.trace_state, hooked=False),
                    )
                    for link in span.links
                ],
            )
        return span

    def _with_resource(self, span: Span, given: Attributes, masked: Attributes) -> Span:
        if span.resource is not given:
            given = span.resource
            masked = self._mask(given if self.capture_content else without_command_line(given))
            self._resource = given, masked
        return span if masked is given else replace(span, resource=masked)

    def _mask(self, attributes: Attributes) -> Attributes:
        return self._attributes.mask(attributes)[0]

    def _event(self, event: Event) -> Event:
        attributes, name = self._attributes.mask(event.attributes, event.name)
        return replace(event, name=str(name), attributes=attributes)

    def _withheld(self, span: Span) -> Span:
        """The span's facts, or else only its place in the trace."""
        try:
            return self._masked(without_content(span))
        except Exception:
            return Span(
                span.v,
                span.trace_id,
                span.span_id,
                span.parent_span_id,
                WITHHELD,
                span.start_time_unix_nano,
                span.end_time_unix_nano,
                span.status,
                attributes={},
                resource={},
                flags=span.flags,
            )


def masker_for(home: Path, masking: Masking | None = None, capture_content: bool = True) -> Masker:
    """The masker for a data folder. It touches the folder only once it has something to mask."""
    return Masker(home, masking or Masking(), capture_content)
