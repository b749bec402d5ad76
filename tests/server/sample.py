"""Small runs to send to a service."""

import json
import secrets
import time

import grpc

from otel_agent.spans import names
from otel_agent.spans.otlp_encode import to_request
from otel_agent.spans.record import Span

KEY = "sk-" + "proj-" + "Zq8Lm3Xv7Rt2Yb6Nc4Wd9Kf5Hg1Js0Pa" * 2


def new_name():
    return "service-" + secrets.token_hex(4)


def agent_run(service="assistant", *, tools=("get_weather",), question="Umbrella?", age=0, session=None):
    """A root, a model call that used 1,000 and 100 tokens, and a call of each tool."""
    trace_id, root_id = secrets.token_hex(16), secrets.token_hex(8)
    start = time.time_ns() - int(age * 1e9) - 10**9
    resource = {names.SERVICE_NAME: service}
    steps = {
        "chat gpt-4o-mini": {
            names.OPERATION: "chat",
            names.PROVIDER: "openai",
            names.REQUEST_MODEL: "gpt-4o-mini",
            names.INPUT_TOKENS: 1000,
            names.OUTPUT_TOKENS: 100,
            names.INPUT_MESSAGES: json.dumps(
                [{"role": "user", "parts": [{"type": "text", "content": question}]}], ensure_ascii=False
            ),
        }
    } | {f"execute_tool {tool}": {names.OPERATION: "execute_tool", names.TOOL_NAME: tool} for tool in tools}
    spans = [
        Span(1, trace_id, secrets.token_hex(8), root_id, name, at, at + 500, "unset", attributes, resource)
        for at, (name, attributes) in zip(range(start + 1, start + 10**9, 1000), steps.items(), strict=False)
    ]
    root = {names.OPERATION: "invoke_agent", names.AGENT_NAME: "helper"}
    root |= {names.CONVERSATION_ID: session} if session else {}
    end = start + 10**8
    return [
        *spans,
        Span(1, trace_id, root_id, None, "invoke_agent helper", start, end, "unset", root, resource),
    ]


def protobuf(spans):
    return to_request(spans).SerializeToString()


def grpc_export(service, body, **options):
    with grpc.insecure_channel(service.grpc_address, [("grpc.enable_http_proxy", 0)]) as channel:
        export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        return export(body, timeout=60, **options)
