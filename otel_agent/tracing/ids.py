"""Trace and span ids that neither depend on `random.seed` nor use up the program's random numbers."""

import os
import random

from opentelemetry.sdk.trace.id_generator import IdGenerator, RandomIdGenerator

_source = random.Random()  # seeded by the operating system
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_source.seed)


class IndependentIds(IdGenerator):
    def generate_span_id(self) -> int:
        return _source.getrandbits(64) or 1

    def generate_trace_id(self) -> int:
        return _source.getrandbits(128) or 1

    def is_trace_id_random(self) -> bool:
        return True


def replace_stock_ids(holder: object) -> None:
    """Give a provider or tracer our ids, unless the application chose its own."""
    if type(getattr(holder, "id_generator", None)) is RandomIdGenerator:
        holder.id_generator = IndependentIds()  # type: ignore[attr-defined]
