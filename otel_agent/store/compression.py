"""Zstandard for stored values, primed with what spans commonly hold so that small ones shrink too."""

import sys
import threading

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Part of the stored format: with one byte changed, existing stores cannot be read.
_PRIMER = zstd.ZstdDict(
    b'"events":[{"name":"exception","time_unix_nano":17,"attributes":{"exception.type":"exception.message":'
    b'"exception.stacktrace":"Traceback (most recent call last):\\n  File \\"error.type":"status_message":'
    b'"openinference.span.kind":"input.value":"output.value":"llm.token_count.prompt":"llm.input_messages.0.'
    b'message.content":"gen_ai.agent.name":"invoke_agent","gen_ai.conversation.id":"user.id":"otel_agent.'
    b'step.name":"otel_agent.input":"otel_agent.output":"otel_agent.writer":"gen_ai.tool.definitions":'
    b'"gen_ai.provider.name":"openai","gen_ai.request.model":"gen_ai.response.model":"gen_ai.response.id":'
    b'"gen_ai.response.finish_reasons":["stop"],"gen_ai.usage.input_tokens":"gen_ai.usage.output_tokens":'
    b'"gen_ai.usage.cache_read.input_tokens":"gen_ai.input.messages":"[{\\"role\\":\\"user\\",\\"parts\\":'
    b'[{\\"type\\":\\"text\\",\\"content\\":\\""gen_ai.output.messages":"[{\\"role\\":\\"assistant\\",'
    b'\\"tool_call_response\\",\\"id\\":\\"name\\":\\"arguments\\":\\"finish_reason\\":"kind":"client",'
    b'{"v":1,"trace_id":"","span_id":"","parent_span_id":"","name":"execute_tool ","start_time_unix_nano":17'
    b',"end_time_unix_nano":17,"status":"unset","attributes":{"gen_ai.operation.name":"execute_tool",'
    b'"gen_ai.tool.name":"gen_ai.tool.call.id":"gen_ai.tool.call.arguments":"{\\"gen_ai.tool.call.result":'
    b'"},"resource":{"telemetry.sdk.language":"python","telemetry.sdk.name":"opentelemetry",'
    b'"telemetry.sdk.version":"1.","service.instance.id":"service.name":"},"scope":{"name":"otel_agent",'
    b'"version":"0.1.0"},"flags":256}\n',
    is_raw=True,
)

_this_thread = threading.local()


def compress(data: bytes) -> bytes:
    try:
        compressor: zstd.ZstdCompressor = _this_thread.compressor
    except AttributeError:
        compressor = _this_thread.compressor = zstd.ZstdCompressor(1, zstd_dict=_PRIMER.as_digested_dict)
    return compressor.compress(data, zstd.ZstdCompressor.FLUSH_FRAME)


def decompress(data: bytes) -> bytes:
    return zstd.decompress(data, zstd_dict=_PRIMER)
