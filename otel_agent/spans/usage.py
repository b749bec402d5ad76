"""Token counts, by one rule for every provider."""

import msgspec

CHARACTERS_PER_TOKEN = 4  # for estimates


class Usage(msgspec.Struct, frozen=True, gc=False):
    """Input includes cache reads and writes, and output includes reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens
