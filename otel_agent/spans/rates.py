"""What one token costs, and the arithmetic of a call's cost."""

from collections.abc import Callable

import msgspec

from otel_agent.spans.usage import Usage


class Rates(msgspec.Struct, frozen=True, gc=False):
    """Dollars for a million tokens of each sort, and for the request itself."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    hour_cache_write: float
    reasoning: float
    request: float = 0.0

    def cost(self, usage: Usage, hour_cache_write_tokens: int = 0) -> float:
        read, written = usage.cache_read_tokens, usage.cache_write_tokens
        total = (
            (usage.input_tokens - read - written) * self.input
            + read * self.cache_read
            + written * self.cache_write
            + (usage.output_tokens - usage.reasoning_tokens) * self.output
            + usage.reasoning_tokens * self.reasoning
        )
        if hour_cache_write_tokens:
            total += min(hour_cache_write_tokens, written) * (self.hour_cache_write - self.cache_write)
        return total / 1e6 + self.request


# A model's rates for a call, given its start in nanoseconds and its input tokens. None if unknown.
Tariff = Callable[[int, int], Rates | None]
