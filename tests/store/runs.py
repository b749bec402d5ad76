"""Made-up runs for the store's tests."""

import json
import random

import msgspec

from otel_agent.spans import names
from otel_agent.spans.record import Scope, Span
from otel_agent.store.views import Filter

MS = 10**6
SECOND = 10**9
DAY = 86_400 * SECOND
T0 = 20_700 * DAY  # midnight UTC
EVERYTHING = Filter()


def trace_id(number):
    return f"{random.Random(number).getrandbits(128):032x}"


def chat(model="gpt-4o-mini", tokens=(1000, 100), ms=100, asked="Hello", failed=False):
    attributes = {
        names.OPERATION: "chat",
        names.PROVIDER: "openai",
        names.REQUEST_MODEL: model,
        names.INPUT_MESSAGES: compact([{"role": "user", "parts": [{"type": "text", "content": asked}]}]),
    }
    if tokens:
        attributes |= {names.INPUT_TOKENS: tokens[0], names.OUTPUT_TOKENS: tokens[1]}
    return f"chat {model}", attributes, ms, failed


def tool(name="search", arguments=None, result="found", ms=10, failed=False, **more):
    attributes = {
        names.OPERATION: "execute_tool",
        names.TOOL_NAME: name,
        names.TOOL_ARGUMENTS: compact(arguments or {}),
        names.TOOL_RESULT: compact(result),
    }
    return f"execute_tool {name}", attributes | more, ms, failed


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def run(number, *steps, start=None, agent="helper", service="shop", session=None, user=None, failed=False):
    """Its steps one after another, and the root last, as they would end."""
    start = now = T0 + number * SECOND if start is None else start
    root_id = f"{1:016x}"

    def span(span_id, parent, name, attributes, begins, ends, failed):
        status = "error" if failed else "unset"
        resource = {names.SERVICE_NAME: service}
        return Span(
            1,
            trace_id(number),
            span_id,
            parent,
            name,
            begins,
            ends,
            status,
            attributes,
            resource,
            Scope(names.SCOPE),
        )

    spans = []
    for index, (name, attributes, ms, step_failed) in enumerate(steps, 2):
        spans.append(span(f"{index:016x}", root_id, name, attributes, now, now + ms * MS, step_failed))
        now += ms * MS
    attributes = {
        names.OPERATION: "invoke_agent",
        names.AGENT_NAME: agent,
        names.CONVERSATION_ID: session,
        names.USER_ID: user,
        names.INPUT: compact({"question": f"Question {number}"}),
        names.OUTPUT: compact(f"Answer {number}"),
    }
    attributes = {key: value for key, value in attributes.items() if value is not None}
    return [*spans, span(root_id, None, f"invoke_agent {agent}", attributes, start, now, failed)]


def announced(span, writer="none-0.1"):
    attributes = span.attributes | {names.WRITER: writer}
    return msgspec.structs.replace(span, end_time_unix_nano=None, status="unset", attributes=attributes)


def trimmed(span, key):
    attributes = span.attributes | {key: '"cut for the wire"', names.CUT: [key]}
    return msgspec.structs.replace(span, attributes=attributes)


def noise(seed, length):
    """Text that does not compress away."""
    return random.Random(seed).randbytes(length // 2).hex()


def write_journal(home, spans, name="written.jsonl"):
    (home / "traces").mkdir(parents=True, exist_ok=True)
    with open(home / "traces" / name, "ab") as journal:
        journal.write(msgspec.json.Encoder().encode_lines(spans))


def ids(store, **where):
    return {found.id for found in store.runs(Filter(**where), limit=10_000).runs}


def numbered(*numbers):
    return set(map(trace_id, numbers))


def everything_in(store):
    """All that the store answers, to compare with another store's."""
    runs = store.runs(EVERYTHING, limit=10_000)
    some = runs.runs[:8]
    return {
        "stats": store.stats(EVERYTHING, 3600),
        "runs": runs,
        "sessions": store.sessions(EVERYTHING),
        "details": [store.run(found.id) for found in some],
        "spans": [store.spans(found.id) for found in some],
    }
