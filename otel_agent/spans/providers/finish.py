"""Why a model stopped, in one vocabulary."""

_WORDS_FOR = {
    "stop": ("end_turn", "stop_sequence", "completed"),
    "length": ("max_tokens", "max_output_tokens", "model_context_window_exceeded"),
    "tool_calls": ("tool_call", "tool-calls", "tool_use", "function_call"),
    "content_filter": (
        "content-filter",
        "refusal",
        "safety",
        "recitation",
        "blocklist",
        "prohibited_content",
        "spii",
        "image_safety",
    ),
    "error": ("failed", "malformed_function_call"),
}
_REASONS = {word: reason for reason, words in _WORDS_FOR.items() for word in words}


def finish_reason(raw: object) -> str | None:
    """stop, length, tool_calls, content_filter or error; else the provider's own word, in lower case."""
    if not isinstance(raw, str) or not raw:
        return None
    word = raw.lower()
    return _REASONS.get(word, word)
