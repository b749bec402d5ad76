"""Trace and span ids that neither depend on `random.seed` nor use up the program's random numbers."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from opentelemetry.sdk.trace.id_generator import IdGenerator, RandomIdGenerator

_source = random.Random()  # seeded by the operating system
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_source.seed)

_chosen_trace_id = ContextVar("otel_agent.trace_id", default=0)


class IndependentIds(IdGenerator):
    def generate_span_id(self) -> int:
        return _source.getrandbits(64) or 1

    def generate_trace_id(self) -> int:
        return _chosen_trace_id.get() or _source.getrandbits(128) or 1

    def is_trace_id_random(self) -> bool:
        return True


@contextmanager
def roots_in_trace(trace_id: int) -> Iterator[None]:
    """A root span started inside joins that trace, unless the application chose its own ids."""
    token = _chosen_trace_id.set(trace_id)
    try:
        yield
    finally:
        _chosen_trace_id.reset(token)


def replace_stock_ids(holder: object) -> None:
    """Give a provider or tracer our ids, unless the application chose its own."""
    if type(getattr(holder, "id_generator", None)) is RandomIdGenerator:
        holder.id_generator = IndependentIds()  # type: ignore[attr-defined]
