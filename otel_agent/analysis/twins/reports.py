"""Streams that an emitter records twice: a span for the request, and a report once the stream is read."""

from otel_agent.analysis.twins.call import Call
from otel_agent.analysis.walk import time_order


def attach_reports(calls: list[Call]) -> None:
    """Merge each report into a request of its emitter and model that came before it and states no usage."""
    waiting: dict[tuple[str, str | None], list[Call]] = {}
    by_id: dict[str, Call] = {}
    answered: set[int] = set()
    for call in sorted(calls, key=lambda call: time_order(call.step)):
        step = call.step
        if not step.is_report:
            for span in call.spans:
                if span.usage is None and not span.failed:
                    waiting.setdefault((span.emitter, span.model), []).append(call)
                    if step.call_id:  # from a twin that saw the stream
                        by_id[step.call_id] = call
            continue
        request = by_id.pop(step.call_id or "", None)
        requests = waiting.get((step.emitter, step.model), [])
        while (request is None or request.first in answered) and requests:
            request = requests.pop()
        if request is not None and request.first not in answered:
            answered.add(request.first)
            request.absorb(call)
