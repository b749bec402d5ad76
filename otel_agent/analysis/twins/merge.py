"""The twin rule: from spans to the real calls that they describe."""

from collections.abc import Collection

from otel_agent.analysis.twins.beside import pair_up
from otel_agent.analysis.twins.call import Call, tokens_of
from otel_agent.analysis.twins.nested import Enclosed, settle
from otel_agent.analysis.twins.reports import attach_reports
from otel_agent.analysis.walk import in_preorder
from otel_agent.spans.step import CALL_KINDS, Step


def distinct_calls(steps: Collection[Step]) -> list[Step]:
    """Each real model, tool or retrieval call among `steps`, once. They may be any part of a trace."""
    calls = find_calls(*in_preorder(steps))
    return [call.step for call in calls if call.spans and call.step.kind in CALL_KINDS]


def may_have_twins(steps: list[Step]) -> bool:
    """A quick test that clears most runs: each kind of call has one emitter, and no call holds a span."""
    calls = [step for step in steps if step.kind in CALL_KINDS]
    sources = {(call.kind, call.emitter) for call in calls}
    if len(sources) > len({kind for kind, _ in sources}) or any(call.is_report for call in calls):
        return True
    if not {step.parent_id for step in steps}.isdisjoint([call.span_id for call in calls]):
        return True
    ids = [call.call_id for call in calls if call.call_id]
    return len(set(ids)) < len(ids)


def find_calls(ordered: list[Step], depths: list[int]) -> list[Call]:
    """A Call for each span that claims to be one, given steps as `in_preorder` returns them.

    A twin is left with no spans, and a wrapper around several calls becomes a plain step.
    """
    calls: list[Call] = []
    # The calls whose spans are around the current step, each with the calls found in it.
    around: list[tuple[Call, list[Enclosed]]] = []
    for place, step in enumerate(ordered):
        depth = depths[place]
        while around and around[-1][0].depth >= depth:
            _leave(around, place - 1)
        if step.kind in CALL_KINDS:
            call = Call(step, [step], depth, place, place)
            calls.append(call)
            around.append((call, []))
    while around:
        _leave(around, len(ordered) - 1)

    if any(call.step.is_report for call in calls):
        attach_reports([call for call in calls if call.step.kind == "model" and call.spans])
    for kind in CALL_KINDS:
        finished = [call for call in calls if call.step.kind == kind and call.spans and call.step.end]
        if len(finished) > 1:
            pair_up(finished)
    return calls


def _leave(around: list[tuple[Call, list[Enclosed]]], last: int) -> None:
    call, enclosed = around.pop()
    call.last = last
    kind = call.step.kind
    settled = settle(call, enclosed) if enclosed else None
    # A call of another kind in between is a boundary: a tool that runs during a stream may ask a model too.
    if around and around[-1][0].step.kind == kind:
        around[-1][1].append(settled or Enclosed(call, tokens_of(call.step)))
