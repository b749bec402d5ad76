"""Twins that are siblings or cousins: two emitters saw one call, and neither saw the other's span.

A span is only ever paired with spans of other emitters, one of each, and only if they ran at the same
time or share a reply. So any number of identical parallel calls stay that number of calls.
"""

from bisect import bisect_left, insort
from collections.abc import Callable, Hashable
from itertools import islice

from otel_agent.analysis.twins.call import (
    MOST_SOURCES,
    Call,
    have_different_ids,
    have_different_models,
    tokens_of,
)
from otel_agent.analysis.walk import time_order
from otel_agent.spans.step import Step

# JavaScript emitters round times to the millisecond.
CLOCK_SLACK = 1_000_000
# The share of their common time by which twins may be offset.
STAGGER = 0.1
# Providers' ids are random and longer than this; those of local and mock servers often are neither.
UNIQUE_ID_LENGTH = 20
# A bound on the search for one span's twin, which keeps hostile traces linear.
MOST_CANDIDATES = 16

Key = Callable[[Step], Hashable | None]

# From the strongest evidence to the weakest, so that each span finds its own twin among its look-alikes.
_MODEL_KEYS: tuple[Key, ...] = (tokens_of, lambda step: step.embedding)
_TOOL_KEYS: tuple[Key, ...] = (
    lambda step: None if step.input_digest is None else (step.name, step.input_digest),
    lambda step: step.name,
)


def pair_up(calls: list[Call]) -> None:
    """Merge the twins among finished calls of one kind."""
    calls = sorted(calls, key=lambda call: time_order(call.step))
    for alike in _grouped(calls, lambda step: step.call_id):
        _sweep(alike, by_id=True)
    if len({span.emitter for call in calls for span in call.spans}) > 1:
        for key in _MODEL_KEYS if calls[0].step.kind == "model" else _TOOL_KEYS:
            for alike in _grouped(calls, key):
                _sweep(alike, by_id=False)


def _grouped(calls: list[Call], key: Key) -> list[list[Call]]:
    groups: dict[Hashable, list[Call]] = {}
    for call in calls:
        if call.spans and (value := key(call.step)) is not None:
            groups.setdefault(value, []).append(call)
    return [group for group in groups.values() if len(group) > 1]


def _sweep(calls: list[Call], by_id: bool) -> None:
    """Give each call, by start time, the tightest span around it. That choice leaves none unpaired."""
    running: dict[frozenset[Hashable], list[Call]] = {}
    for call in calls:
        sources = _sources(call, by_id)
        for others, candidates in islice(reversed(running.items()), MOST_SOURCES):
            if others.isdisjoint(sources) and (outer := _take_twin(call, candidates, by_id)):
                outer.absorb(call)
                call, sources = outer, sources | others
                break
        insort(running.setdefault(sources, []), call, key=_end)


def _sources(call: Call, by_id: bool) -> frozenset[Hashable]:
    # Some servers give every reply the same id, so even an id pairs only spans of different sorts.
    return frozenset([(span.emitter, span.span_name) if by_id else span.emitter for span in call.spans])


def _end(call: Call) -> int:
    return call.step.end or 0


def _take_twin(inner: Call, candidates: list[Call], by_id: bool) -> Call | None:
    step = inner.step
    first = bisect_left(candidates, _end(inner), key=_end)
    # After those that contain it, the last to end before it does: a stream may outlive its caller's span.
    for index in (*range(first, min(first + MOST_CANDIDATES, len(candidates))), first - 1):
        if index < 0:
            break
        outer = candidates[index]
        overlaps = index >= first or _end(outer) > step.start
        if _share_a_reply(outer.step, step, overlaps) if by_id else overlaps and _are_alike(outer, inner):
            return candidates.pop(index)
    return None


def _share_a_reply(a: Step, b: Step, overlap: bool) -> bool:
    """Of two spans with one id. Only an id too long to recur pairs them across a gap, as between clocks."""
    if a.emitter == b.emitter:
        return overlap and not have_different_models(a, b)
    if not overlap and len(a.call_id or "") < UNIQUE_ID_LENGTH:
        return False
    return not have_different_models(a, b) or tokens_of(a) == tokens_of(b)


def _are_alike(outer: Call, inner: Call) -> bool:
    a, b = outer.step, inner.step
    # Two callbacks on one call start, and then end, one after the other, so neither span holds the other.
    slack = max(CLOCK_SLACK, (_end(outer) - b.start) * STAGGER)
    is_within = _end(inner) <= _end(outer) + slack or b.start <= a.start + slack
    if not is_within or outer.is_related_to(inner) or a.service != b.service or have_different_ids(a, b):
        return False
    if a.kind != "model":
        return True
    if a.usage and b.usage:
        if tokens_of(a) == tokens_of(b):
            return not have_different_models(a, b) or not (a.response_model and b.response_model)
        # Emitters disagree on whether input includes the cache, or output the reasoning, but not on both.
        agrees = a.usage.input_tokens == b.usage.input_tokens or (
            a.usage.output_tokens == b.usage.output_tokens
            and abs(a.usage.input_tokens - b.usage.input_tokens) in (_cached(a), _cached(b))
        )
        return agrees and not have_different_models(a, b)
    return a.failed == b.failed and not have_different_models(a, b)


def _cached(step: Step) -> int:
    return step.usage.cache_read_tokens + step.usage.cache_write_tokens if step.usage else 0
