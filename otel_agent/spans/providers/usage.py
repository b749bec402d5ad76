"""Each provider's usage object, brought under the one rule of `Usage`."""

import msgspec

from otel_agent.spans.providers.shapes import Object, as_object
from otel_agent.spans.usage import Usage

_LARGEST_COUNT = 2**53


def read_usage(usage: object) -> Usage | None:
    """Read the usage object of OpenAI, Anthropic, Gemini or LangChain. None if it holds no count."""
    if not isinstance(usage, dict):
        return None
    return _openai_or_anthropic(usage) or _gemini(usage)


def added(a: Usage | None, b: Usage | None) -> Usage | None:
    if a is None or b is None:
        return a or b
    return Usage(*map(sum, zip(msgspec.structs.astuple(a), msgspec.structs.astuple(b), strict=True)))


def _count(data: Object, *keys: str) -> int | None:
    for key in keys:
        value = data.get(key)
        if value is None or isinstance(value, bool):
            continue
        if isinstance(value, str) and value.isdecimal() and len(value) < 16:
            return int(value)
        if isinstance(value, int | float) and 0 <= value < _LARGEST_COUNT:
            return int(value)
    return None


def _openai_or_anthropic(usage: Object) -> Usage | None:
    given = _count(usage, "prompt_tokens", "input_tokens")
    made = _count(usage, "completion_tokens", "output_tokens")
    if given is None and made is None:
        return None
    given, made = given or 0, made or 0
    of_input = as_object(
        usage.get("prompt_tokens_details")
        or usage.get("input_tokens_details")
        or usage.get("input_token_details")
    )
    of_output = as_object(
        usage.get("completion_tokens_details")
        or usage.get("output_tokens_details")
        or usage.get("output_token_details")
    )
    read_apart = _count(usage, "cache_read_input_tokens") or 0
    written_apart = _count(usage, "cache_creation_input_tokens") or 0
    read = _count(of_input, "cached_tokens", "cache_read") or _count(usage, "prompt_cache_hit_tokens")
    written = _count(of_input, "cache_write_tokens", "cache_creation")
    reasoning = _count(of_output, "reasoning_tokens", "thinking_tokens", "reasoning") or 0
    total = _count(usage, "total_tokens")

    # Anthropic leaves the cache out of its input count. Gateways such as LiteLLM repeat Anthropic's
    # fields beside a count that includes it, which they name as OpenAI does or add up in a total.
    seems_included = "prompt_tokens" in usage or total == given + made
    if not seems_included or read_apart + written_apart > given:
        given += read_apart + written_apart
    # Some OpenAI-compatible servers, such as xAI's, leave reasoning out of the output count.
    if total == given + made + reasoning:
        made += reasoning
    return Usage(given, made, read or read_apart, written or written_apart, reasoning)


def _gemini(usage: Object) -> Usage | None:
    prompt = _count(usage, "prompt_token_count", "promptTokenCount")
    answer = _count(usage, "candidates_token_count", "candidatesTokenCount")
    if prompt is None and answer is None:
        return None
    tool_use = _count(usage, "tool_use_prompt_token_count", "toolUsePromptTokenCount") or 0
    thoughts = _count(usage, "thoughts_token_count", "thoughtsTokenCount") or 0
    cached = _count(usage, "cached_content_token_count", "cachedContentTokenCount") or 0
    return Usage((prompt or 0) + tool_use, (answer or 0) + thoughts, cached, 0, thoughts)
