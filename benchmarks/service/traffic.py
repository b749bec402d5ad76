"""Seeded agent runs as OTLP requests, and the totals that a server must report for them."""

import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from random import Random

from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from benchmarks.workloads import Workload
from otel_agent.spans.otlp_encode import to_request
from otel_agent.spans.record import FORMAT_VERSION, Attributes, Scope, Span
from otel_agent.store.engine import in_batches

SPANS_PER_RUN = 21
SPANS_PER_REQUEST = 512
NOT_IN_ANY_RUN = "the+missing+parcel"  # as it stands in a URL

# Provider, model, and dollars for a million tokens in and out.
_MODELS = (
    ("openai", "gpt-4o-mini", 0.15, 0.6),
    ("openai", "gpt-4o", 2.5, 10),
    ("anthropic", "claude-haiku-4-5", 1, 5),
)
_AGENTS = ("support", "research", "billing", "travel")
_RESOURCE = {"service.name": "shop", "telemetry.sdk.language": "python"}
_SCOPE = Scope("benchmark", "1")
_MILLISECOND = 10**6
_BETWEEN_RUNS = 100 * _MILLISECOND
_BEGAN_AGO = 2 * 86_400_000 * _MILLISECOND

Totals = Counter[str]


@dataclass(frozen=True)
class Load:
    """Whole runs, as the bodies of protobuf requests."""

    bodies: list[bytes]
    totals: Totals
    runs: list[str]

    def again(self, lap: int) -> Iterator[bytes]:
        """The same content as later runs with other ids, at a small part of the cost of making it."""
        ids = Random(f"lap {lap}")
        renamed = {bytes.fromhex(run): ids.randbytes(16) for run in self.runs}
        later = lap * len(self.runs) * _BETWEEN_RUNS
        for body in self.bodies:
            request = TracesData.FromString(body)
            for span in request.resource_spans[0].scope_spans[0].spans:
                span.trace_id = renamed[span.trace_id]
                span.start_time_unix_nano += later
                span.end_time_unix_nano += later + lap * 997  # so that durations do not repeat
            yield request.SerializeToString()


class Traffic:
    """`totals` and `runs` cover all that it has made."""

    def __init__(self, seed: int) -> None:
        self.totals: Totals = Counter()
        self.runs: list[str] = []
        self._workload = Workload(seed)
        self._random = self._workload.random
        self._began = time.time_ns() - _BEGAN_AGO

    def spans(self, count: int) -> Iterator[Span]:
        """Runs of the usual length, with at least `count` spans in all."""
        return chain.from_iterable(self.run() for _ in range(0, count, SPANS_PER_RUN))

    def load(self, spans: Iterable[Span]) -> Load:
        bodies = [to_request(batch).SerializeToString() for batch in in_batches(spans, SPANS_PER_REQUEST)]
        return Load(bodies, self.totals, self.runs)

    def run(self, length: int = SPANS_PER_RUN) -> Iterator[Span]:
        """Model and tool calls in turn, and then the agent, which ends last."""
        random = self._random
        trace_id, root_id = random.randbytes(16).hex(), random.randbytes(8).hex()
        began = now = self._began + len(self.runs) * _BETWEEN_RUNS
        self.runs.append(trace_id)
        self.totals.update(runs=1, spans=length)

        def span(span_id: str, parent: str | None, subject: str, start: int, attributes: Attributes) -> Span:
            name = f"{attributes['gen_ai.operation.name']} {subject}"
            status = "error" if "error.type" in attributes else "ok"
            head = (FORMAT_VERSION, trace_id, span_id, parent, name)
            return Span(*head, start, now, status, attributes, _RESOURCE, _SCOPE)

        for number in range(length - 1):
            subject, attributes = self._tool_call() if number % 2 else self._model_call()
            start, now = (
                now,
                now + random.randrange(_MILLISECOND, (200 if number % 2 else 2000) * _MILLISECOND),
            )
            yield span(random.randbytes(8).hex(), root_id, subject, start, attributes)
        agent = random.choice(_AGENTS)
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": agent,
            "gen_ai.conversation.id": f"chat-{random.randrange(5000)}",
        }
        yield span(root_id, None, agent, began, attributes)

    def _model_call(self) -> tuple[str, Attributes]:
        provider, model, price_in, price_out = self._random.choice(_MODELS)
        read, written = self._random.randrange(900, 1500), self._random.randrange(10, 300)
        self.totals.update(
            tokens=read + written, nanodollars=round((read * price_in + written * price_out) * 1e3)
        )
        return model, {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": provider,
            "gen_ai.request.model": model,
            "gen_ai.response.id": f"reply-{self._random.randbytes(8).hex()}",
            "gen_ai.usage.input_tokens": read,
            "gen_ai.usage.output_tokens": written,
            "gen_ai.input.messages": self._message("user", 350),
            "gen_ai.output.messages": self._message("assistant", 120),
        }

    def _tool_call(self) -> tuple[str, Attributes]:
        name, arguments, result = self._workload.tool_call()
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": f"call-{self._random.randbytes(6).hex()}",
            "gen_ai.tool.call.arguments": _json(arguments),
        }
        if self._random.random() < 0.03:
            self.totals["tool_errors"] += 1
            return name, attributes | {"error.type": "TimeoutError"}
        return name, attributes | {"gen_ai.tool.call.result": _json(result | {"detail": self._text(400)})}

    def _message(self, role: str, size: int) -> str:
        return _json([{"role": role, "parts": [{"type": "text", "content": self._text(size)}]}])

    def _text(self, size: int) -> str:
        workload = self._workload
        kinds = (workload.prose, workload.code, workload.digits, workload.chinese, workload.with_secrets)
        [kind] = self._random.choices(kinds, (84, 5, 5, 5, 1))
        return kind(self._random.randrange(size // 2, size * 3 // 2))


def usual_load(seed: int, spans: int) -> Load:
    traffic = Traffic(seed)
    return traffic.load(traffic.spans(spans))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
