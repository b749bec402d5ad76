"""Calls inside calls: a twin, a wrapper around several, or a real call that made others."""

import msgspec
from msgspec.structs import replace

from otel_agent.analysis.twins.call import (
    MOST_SOURCES,
    Call,
    have_different_ids,
    have_different_models,
    tokens_of,
    with_facts_of,
)
from otel_agent.spans.step import Step


class Enclosed(msgspec.Struct, gc=False):
    """What a call's span holds, as the span around it sees it: one call, or a wrapper's several."""

    call: Call  # of several, the one whose reply the wrapper returned
    tokens: tuple[int, int] | None  # of all
    is_several: bool = False


def settle(outer: Call, enclosed: list[Enclosed]) -> Enclosed:
    """Decide what `outer` is, given the calls of its kind directly within it, in order of time."""
    if outer.step.kind == "model":
        return _settle_model(outer, enclosed)
    return _settle_tool(outer, enclosed)


def _settle_model(outer: Call, enclosed: list[Enclosed]) -> Enclosed:
    step = outer.step
    tokens = tokens_of(step)
    known = [item.tokens for item in enclosed if item.tokens]
    total = (sum(read for read, _ in known), sum(written for _, written in known)) if known else None
    latest_first = enclosed[::-1]
    twin = next((item for item in latest_first if _is_same_reply(step, item.call.step)), None)
    if twin is None:
        alike = [item for item in latest_first if tokens in (None, total) or _may_be(step, item.call.step)]
        if not alike:
            return Enclosed(outer, tokens)
        twin = next((item for item in alike if not item.call.step.failed), alike[0])

    hides_failure = twin.call.step.failed and not step.failed and step.end is not None
    if len(enclosed) == 1 and not twin.is_several and not hides_failure:
        outer.absorb(twin.call)
        return Enclosed(outer, tokens_of(outer.step))
    if tokens and tokens != total:
        twin.call.step = with_facts_of(twin.call.step, step)
    _demote(outer)
    return Enclosed(twin.call, total or tokens, is_several=True)


def _is_same_reply(outer: Step, inner: Step) -> bool:
    if outer.call_id and outer.call_id == inner.call_id:
        return True
    return outer.usage is not None and tokens_of(outer) == tokens_of(inner)


def _may_be(outer: Step, inner: Step) -> bool:
    """Whether `inner` may be the call whose usage `outer` states, though the two disagree."""
    if inner.failed != outer.failed and inner.usage is None:
        return False
    if inner.embedding != outer.embedding or have_different_ids(outer, inner):
        return False
    # Two emitters may count one call differently, but one emitter does not.
    return inner.usage is None or (outer.emitter != inner.emitter and not have_different_models(outer, inner))


def _settle_tool(outer: Call, enclosed: list[Enclosed]) -> Enclosed:
    step = outer.step
    twins = [item for item in enclosed if _is_same_tool(step, item.call, is_alone=len(enclosed) == 1)]
    if len(twins) == 1 and not twins[0].is_several:
        outer.absorb(twins[0].call)
    elif twins:
        _demote(outer)
        return Enclosed(twins[-1].call, None, is_several=True)
    return Enclosed(outer, None)


def _is_same_tool(outer: Step, call: Call, is_alone: bool) -> bool:
    inner = call.step
    if outer.call_id and outer.call_id == inner.call_id:
        return outer.name == inner.name or outer.emitter != inner.emitter
    # An emitter that sees a tool within a tool has seen a second call, as in recursion.
    if (
        len(call.spans) >= MOST_SOURCES
        or have_different_ids(outer, inner)
        or any(span.emitter == outer.emitter for span in call.spans)
    ):
        return False
    if outer.name == inner.name:
        return True
    # A framework may offer a function to the model under another name.
    return is_alone and outer.input_digest is not None and outer.input_digest == inner.input_digest


def _demote(wrapper: Call) -> None:
    wrapper.step = replace(wrapper.step, kind="step", usage=None)
