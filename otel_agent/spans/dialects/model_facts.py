"""What a model call's span says: which model, what it used, and how it ended."""

import re
from typing import Any

from otel_agent.spans.dialects.values import as_text, count, digest, label, parsed
from otel_agent.spans.dialects.vocabulary import LOGFIRE_TYPE, Keys
from otel_agent.spans.providers.finish import finish_reason
from otel_agent.spans.providers.usage import read_usage
from otel_agent.spans.record import Attributes
from otel_agent.spans.step import Billing, Step
from otel_agent.spans.usage import Usage

_STANDARD_TIERS = (None, "default", "standard", "auto")

# These pass on Anthropic's own input count, which leaves out the cache, and give no total that shows it.
_RAW_INPUT_EMITTERS = ("opentelemetry.instrumentation.ag2",)

_RESPONSE_ID = re.compile(r'"id": ?"((?:chatcmpl-|resp_)[^"]+)')
_MESSAGE_ID = re.compile(r'"id": ?"(msg_[^"]+)')
_PRINTED_COUNT = re.compile(r"\b(\w{1,40}_tokens)(?:=|': )(\d{1,10})\b", re.ASCII)
_PER_CALL_FIELDS = re.compile(r'"(?:id|call_id|toolCallId|toolUseId|signature)": ?"[^"]*"')
_FROM_THE_MODEL = re.compile(r'"role": ?"(?:assistant|model)"')
_SAYS_SOMETHING = re.compile(r'"(?:content|text|refusal|name|uri|file_id)": ?"(?!(?:\s|\\n)*")')
_FLAT_OUTPUT_FIELDS = {
    "llm.output_messages.0.message.role": (
        "llm.output_messages.0.message.content",
        "llm.output_messages.0.message.contents.0.message_content.text",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.name",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments",
        "llm.output_messages.0.message.tool_calls.1.tool_call.function.arguments",
    ),
    "gen_ai.completion.0.role": (
        "gen_ai.completion.0.content",
        "gen_ai.completion.0.tool_calls.0.name",
        "gen_ai.completion.0.tool_calls.0.arguments",
        "gen_ai.completion.0.tool_calls.1.arguments",
    ),
}


def read_model(step: Step, attributes: Attributes, keys: Keys) -> None:
    """Fill in the model's name and provider, and the usage."""
    get = attributes.get
    step.provider = label(get(keys.provider))
    step.model = label(get(keys.model))
    if keys.response_model:
        step.response_model = label(attributes[keys.response_model])
    if step.model is None and keys.request and type(request := parsed(attributes[keys.request])) is dict:
        step.model = label(request.get("model") or request.get("model_name"))
    # The provider's own usage object may break out the cache where the attributes do not.
    if keys.usage_object and not keys.cache_read_tokens:
        step.usage = _usage_object(attributes[keys.usage_object])
    step.usage = step.usage or _stated_usage(step, attributes, keys)
    if keys.printed_usage and step.usage and not keys.cache_read_tokens:
        step.usage = _with_printed_details(step.usage, as_text(attributes[keys.printed_usage]))
    if keys.service_tier or keys.hour_cache_write_tokens:
        tier, hour_tokens = label(get(keys.service_tier)), count(get(keys.hour_cache_write_tokens))
        if hour_tokens or tier not in _STANDARD_TIERS:
            step.billing = Billing(None if tier in _STANDARD_TIERS else tier, hour_tokens or 0)


def read_exchange(step: Step, attributes: Attributes, keys: Keys) -> None:
    """Fill in the response's id and finish reason, and the digests of the prompt and the reply."""
    get = attributes.get
    if reason := get(keys.finish_reason):
        reason = reason if type(reason) is list else parsed(reason)
        step.finish_reason = finish_reason(reason[0] if type(reason) is list and reason else reason)

    step.is_report = get(LOGFIRE_TYPE) == "log"
    raw_reply = get(keys.output)
    if keys.response_id:
        step.call_id = label(attributes[keys.response_id])
    elif type(raw_reply) is str:
        # In a reply of OpenAI's, "msg_" starts the id of one of its items.
        found = _RESPONSE_ID.search(raw_reply) or (
            step.provider != "openai" and _MESSAGE_ID.search(raw_reply)
        )
        step.call_id = found[1] if found else None

    # A prompt is long and its emitter always writes it the same way, so it is not parsed.
    if prompt := get(keys.input_messages) or get(keys.input):
        step.input_digest = digest(prompt)
    reply: Any
    if keys.flat_output:
        reply = "\n".join([str(get(key, "")) for key in _FLAT_OUTPUT_FIELDS[keys.flat_output]])
    else:
        reply = get(keys.output_messages) or raw_reply
    if reply is not None:
        text = as_text(reply).strip()
        if text == '""' or (not _SAYS_SOMETHING.search(text) and _FROM_THE_MODEL.search(text)):
            text = ""
        step.output_size = len(text)
        step.output_digest = digest(_PER_CALL_FIELDS.sub("", text))


def _stated_usage(step: Step, attributes: Attributes, keys: Keys) -> Usage | None:
    get = attributes.get
    read, written = count(get(keys.input_tokens)), count(get(keys.output_tokens))
    total = count(attributes[keys.total_tokens]) if keys.total_tokens else None
    if read is None and written is None:
        return Usage(total) if total and step.embedding else None
    cache_read = count(attributes[keys.cache_read_tokens]) or 0 if keys.cache_read_tokens else 0
    cache_write = count(attributes[keys.cache_write_tokens]) or 0 if keys.cache_write_tokens else 0
    reasoning = count(attributes[keys.reasoning_tokens]) or 0 if keys.reasoning_tokens else 0
    if total and (read is None or written is None):
        rest = max(total - (read or written or 0), 0)
        read, written = (rest, written) if read is None else (read, rest)
    read, written, cached = read or 0, written or 0, cache_read + cache_write
    # Some emitters leave the cache out of the input, or the reasoning out of the output. That shows
    # where a part exceeds its whole, or where the stated total is larger by just that part.
    missing = total - read - written if total else 0
    if cached and (
        cached > read
        or missing in (cached, cached + reasoning)
        or (step.emitter in _RAW_INPUT_EMITTERS and "claude" in (step.model or ""))
    ):
        read += cached
    if reasoning and (reasoning > written or missing in (reasoning, cached + reasoning)):
        written += reasoning
    # No call is answered for no tokens at all: zeros are what an emitter writes when it was not told.
    return Usage(read, written, cache_read, cache_write, reasoning) if read or written else None


def _with_printed_details(usage: Usage, reply: str) -> Usage:
    """smolagents and LiteLLM state only the totals, but include the `repr` of the provider's usage."""
    place = 0 if reply.startswith("{'") else reply.rfind("usage=")
    printed = (
        {name: int(number) for name, number in _PRINTED_COUNT.findall(reply, place)} if place >= 0 else {}
    )
    cache_read = printed.get("cached_tokens", 0)
    cache_write = printed.get("cache_write_tokens") or printed.get("cache_creation_input_tokens", 0)
    reasoning = printed.get("reasoning_tokens", 0)
    if printed.get("prompt_tokens") != usage.input_tokens or cache_read + cache_write > usage.input_tokens:
        return usage
    return Usage(
        usage.input_tokens, usage.output_tokens, cache_read, cache_write, min(reasoning, usage.output_tokens)
    )


def _usage_object(value: Any) -> Usage | None:
    counts = parsed(value)
    if type(counts) is dict and "usage" in counts:
        counts = counts["usage"]
    if type(counts) is not dict:
        return None
    usage = _bucketed_usage(counts) if "input" in counts or "output" in counts else read_usage(counts)
    return usage if usage != Usage() else None  # zeros, as above


def _bucketed_usage(counts: dict[str, Any]) -> Usage:
    """Langfuse's own buckets do not overlap: "input" leaves out "input_cached_tokens"."""
    read = written = cache_read = cache_write = reasoning = 0
    for bucket, stated in counts.items():
        tokens = count(stated) or 0
        if "output" in bucket:
            written += tokens
            reasoning += tokens if "reasoning" in bucket else 0
        elif "input" in bucket or "cache" in bucket:
            read += tokens
            if "creation" in bucket or "write" in bucket:
                cache_write += tokens
            elif "cache" in bucket:
                cache_read += tokens
    return Usage(read, written, cache_read, cache_write, reasoning)
