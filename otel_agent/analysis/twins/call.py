"""A real call, and how the accounts of the spans that describe it are combined."""

import re

import msgspec
from msgspec.structs import replace

from otel_agent.spans import names
from otel_agent.spans.model_names import plain_name
from otel_agent.spans.step import Step
from otel_agent.spans.usage import Usage

# More emitters than any program has on one call. Bounds on it keep hostile traces linear.
MOST_SOURCES = 8

_ID_PREFIX = re.compile(r"(?![a-f]{8}-)[a-z]{2,}[-_]")  # but not the start of a UUID


class Call(msgspec.Struct, gc=False):
    step: Step  # all that its spans say, under the id of the one to show
    spans: list[Step]  # none once another call has absorbed it
    depth: int
    first: int  # where its outermost span stands in preorder
    last: int  # and where that span's last descendant does

    def is_related_to(self, other: "Call") -> bool:
        """Whether either one's span descends from the other's."""
        return self.first < other.first <= self.last or other.first < self.first <= other.last

    def absorb(self, inner: "Call") -> None:
        """Take in a twin that is nearer to the real call."""
        self.step = _combined(self.step, inner.step)
        # Of two cousins, one hangs off the root only because it could not see the framework's spans.
        if inner.depth > self.depth and not self.is_related_to(inner):
            self.step.parent_id, self.depth = inner.step.parent_id, inner.depth
        # Growing the longer list keeps a deep chain of twins linear.
        if len(inner.spans) > len(self.spans):
            self.spans, inner.spans = inner.spans, self.spans
        self.spans += inner.spans
        inner.spans = []


def tokens_of(step: Step) -> tuple[int, int] | None:
    return (step.usage.input_tokens, step.usage.output_tokens) if step.usage else None


def have_different_ids(a: Step, b: Step) -> bool:
    """Ids of two sorts prove nothing: a framework may state its own where another states the provider's."""
    if not a.call_id or not b.call_id or a.call_id == b.call_id:
        return False
    return a.emitter == b.emitter or _sort_of(a.call_id) == _sort_of(b.call_id)


def _sort_of(call_id: str) -> str | int:
    """Its prefix, as in "chatcmpl-". Gemini's and Mistral's ids have none, but a fixed length."""
    prefix = _ID_PREFIX.match(call_id)
    return prefix[0] if prefix else len(call_id)


def have_different_models(a: Step, b: Step) -> bool:
    of_a, of_b = _model_names(a), _model_names(b)
    return bool(of_a and of_b) and of_a.isdisjoint(of_b)


def with_facts_of(step: Step, other: Step) -> Step:
    """A copy of `step` in which `other` fills what it does not know about the model."""
    return replace(
        step,
        name=step.name if step.model or step.response_model else other.name,
        provider=step.provider or other.provider,
        model=step.model or other.model,
        response_model=step.response_model or other.response_model,
        finish_reason=step.finish_reason or other.finish_reason,
        usage=_best_usage(step.usage, other.usage),
        billing=step.billing or other.billing,
    )


def _model_names(step: Step) -> set[str]:
    return {plain_name(name) for name in (step.model, step.response_model) if name}


def _combined(outer: Step, inner: Step) -> Step:
    # The inner span saw the provider's own reply, so it is believed where the two disagree.
    step = with_facts_of(inner, outer)
    # Ours is shown, because replay finds its steps by their span ids; else the one with content.
    shows_inner = outer.emitter != names.SCOPE and (
        inner.emitter == names.SCOPE or (outer.output_digest is None and inner.output_digest is not None)
    )
    shown, hidden = (inner, outer) if shows_inner else (outer, inner)
    step.span_id, step.emitter = shown.span_id, shown.emitter
    step.parent_id, step.remote_parent, step.service = outer.parent_id, outer.remote_parent, outer.service
    step.start = outer.start
    if outer.end is None or inner.end is None:
        step.end, step.writer = None, outer.writer or inner.writer
    else:
        step.end = max(outer.end, inner.end)
    if step.kind != "model":
        step.name = outer.name
    step.call_id = inner.call_id or outer.call_id
    step.session, step.user = outer.session or inner.session, outer.user or inner.user
    step.replayed = outer.replayed or inner.replayed
    step.is_report = outer.is_report
    step.embedding = outer.embedding or inner.embedding
    step.declared = shown.declared or hidden.declared
    step.unrecorded = shown.unrecorded or hidden.unrecorded
    step.input_digest = shown.input_digest if shown.input_digest is not None else hidden.input_digest

    # A framework may swallow a tool's error, and another emitter may take a pause or a stop for one.
    step.ending = shown.ending or hidden.ending
    step.failed = (shown.failed or hidden.failed) and step.ending in (None, "closed_early")
    tells_more = not shown.failed if step.failed else shown.output_digest is None and not hidden.failed
    result = hidden if tells_more else shown
    step.error_type, step.error_message = result.error_type, result.error_message
    step.output_digest, step.output_size = result.output_digest, result.output_size
    return step


def _best_usage(trusted: Usage | None, other: Usage | None) -> Usage | None:
    """`trusted`, with the parts that only `other` breaks out."""
    if trusted is None or other is None or trusted == other:
        return trusted or other
    cache, other_cache = ((usage.cache_read_tokens, usage.cache_write_tokens) for usage in (trusted, other))
    read, written, reasoning = trusted.input_tokens, trusted.output_tokens, trusted.reasoning_tokens
    if other.input_tokens == read:
        cache = max(cache, other_cache, key=sum)
    elif not any(cache) and other.input_tokens == read + sum(other_cache):
        read, cache = other.input_tokens, other_cache
    if not reasoning and other.output_tokens in (written, written + other.reasoning_tokens):
        written, reasoning = other.output_tokens, other.reasoning_tokens
    return Usage(read, written, *cache, reasoning)
