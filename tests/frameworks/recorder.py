"""Runs real frameworks against the scripted model, and records the spans that they send.

    python -m tests.frameworks.recorder [NAME ...]

writes tests/data/recordings/NAME again. The truth comes from the model server's log, not from the spans.
"""

import gzip
import json
import os
import re
import shutil
import sys
import tempfile
import threading
from collections import Counter
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import genai_prices
import msgspec

from otel_agent.spans.otlp_decode import decode_protobuf
from otel_agent.spans.otlp_encode import to_request
from otel_agent.spans.otlp_json import decode_json
from otel_agent.spans.record import Span
from tests.frameworks.script import FAILING, HEALTHY, LOOPING, reply_to
from tests.support.model_server import ModelServer
from tests.support.programs import ROOT, TOOLS, run

RECORDINGS = ROOT / "tests" / "data" / "recordings"
EXAMPLES = ROOT / "examples" / "frameworks"
PROGRAMS = Path(__file__).parent / "programs"
ENVIRONMENTS = TOOLS / "frameworks"

USAGE_KEYS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens")

# No framework may report to its makers. The OpenAI Agents SDK has to trace, but its recipe removes
# the exporter that uploads.
QUIET = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "LOGFIRE_TOKEN": "",
    "OPENAI_AGENTS_DISABLE_TRACING": "0",
    "TRACELOOP_TELEMETRY": "false",
    "TRACELOOP_METRICS_ENABLED": "false",
}


@dataclass(frozen=True)
class Scenario:
    program: Path
    environment: str = "python"
    questions: tuple[str, ...] = (HEALTHY, LOOPING, FAILING)  # each makes one run
    not_in_spans: tuple[str, ...] = ()

    @property
    def is_installed(self):
        return (ENVIRONMENTS / self.environment / "installed").exists()


NO_REASONING = ("reasoning_tokens",)
NO_MODEL_ON_ERRORS = ("models",)

RECIPES = {
    "ag2": Scenario(EXAMPLES / "with_ag2.py"),
    "langfuse": Scenario(EXAMPLES / "with_langfuse.py"),
    "langgraph": Scenario(EXAMPLES / "with_langgraph.py"),
    "logfire": Scenario(EXAMPLES / "with_logfire.py"),
    "openai": Scenario(EXAMPLES / "with_openai.py"),
    "openai-agents": Scenario(EXAMPLES / "with_openai_agents.py", not_in_spans=NO_MODEL_ON_ERRORS),
    "openllmetry": Scenario(EXAMPLES / "with_openllmetry.py", "openllmetry"),
    "pydantic-ai": Scenario(EXAMPLES / "with_pydantic_ai.py"),
    "smolagents": Scenario(EXAMPLES / "with_smolagents.py", not_in_spans=NO_MODEL_ON_ERRORS),
    "strands": Scenario(EXAMPLES / "with_strands.py", not_in_spans=NO_REASONING),
    "vercel-ai": Scenario(EXAMPLES / "with_vercel_ai.mjs", "node"),
}

RECORDED = {
    **{name: RECIPES[name] for name in ("langgraph", "logfire", "smolagents", "strands", "vercel-ai")},
    "langgraph-openllmetry": Scenario(
        PROGRAMS / "langgraph_openllmetry.py", "openllmetry", (HEALTHY, FAILING), not_in_spans=NO_REASONING
    ),
    "langgraph-langsmith": Scenario(PROGRAMS / "langgraph_langsmith.py", questions=(HEALTHY,)),
    "logfire-agents": Scenario(PROGRAMS / "logfire_agents.py"),
    "logfire-streams": Scenario(PROGRAMS / "logfire_streams.py", questions=("Hello",)),
    "parallel-identical": Scenario(PROGRAMS / "parallel_identical.py", questions=("Hello",)),
    "smolagents-double": Scenario(PROGRAMS / "smolagents_double.py", questions=(HEALTHY,)),
    "strands-anthropic": Scenario(PROGRAMS / "strands_anthropic.py"),
    "trace-step-langgraph": Scenario(PROGRAMS / "trace_step_langgraph.py", questions=(HEALTHY, FAILING)),
    "trace-step-pydantic-ai": Scenario(PROGRAMS / "trace_step_pydantic_ai.py", questions=(HEALTHY,)),
    "trace-step-retries": Scenario(PROGRAMS / "trace_step_retries.py", questions=("Hello",)),
    "vercel-ai-streams": Scenario(PROGRAMS / "vercel_ai_streams.mjs", "node", (HEALTHY,)),
}


def play(scenario, folder):
    """Run the program in `folder`. Returns the spans that it sent, and the truth."""
    with ModelServer(reply_to) as server, _receiver() as (url, spans):
        env = {
            **QUIET,
            **server.env,
            "OTEL_AGENT_HOME": str(folder / "home"),
            "OTEL_EXPORTER_OTLP_ENDPOINT": url,
            "LANGFUSE_BASE_URL": url,
            "LANGFUSE_HOST": url,
            "LANGFUSE_PUBLIC_KEY": "scripted",
            "LANGFUSE_SECRET_KEY": "scripted",
            "TRACELOOP_BASE_URL": url,
            "PYTHONPATH": os.pathsep.join([str(ROOT), str(EXAMPLES)]),
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        done = run(*_command(scenario, folder), *scenario.questions, env=env, cwd=folder, check=False)
    # On a busy machine a program may exit before it has delivered all; the rest waits in its journal.
    for path in sorted((folder / "home").glob("traces/**/*.jsonl")):
        for span in msgspec.json.Decoder(Span).decode_lines(path.read_bytes()):
            if span.end_time_unix_nano:
                spans.setdefault(span.span_id, span)
    assert bool(done.returncode) == (FAILING in scenario.questions) and spans, done.stdout + done.stderr
    return list(spans.values()), _truth(scenario, server.requests)


def _command(scenario, folder):
    environment = ENVIRONMENTS / scenario.environment
    if scenario.environment != "node":
        return environment / "bin" / "python", scenario.program
    # Node looks for packages beside the program.
    (folder / "node_modules").symlink_to(environment / "node_modules")
    return "node", shutil.copy(scenario.program, folder)


@contextmanager
def _receiver():
    spans = {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self._read_body()
            if self.path == "/v1/traces":
                body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
                decode = decode_json if "json" in self.headers["Content-Type"] else decode_protobuf
                spans.update({span.span_id: span for span in decode(body).spans})
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def _read_body(self):
            if self.headers["Content-Length"]:
                return self.rfile.read(int(self.headers["Content-Length"]))
            chunks = []
            while size := int(self.rfile.readline(), 16):
                chunks.append(self.rfile.read(size + 2)[:-2])
            self.rfile.readline()
            return b"".join(chunks)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", spans
        finally:
            server.shutdown()


def _truth(scenario, requests):
    answered = [request for request in requests if request.usage]
    calls = Counter(call.name for request in answered for call in request.reply.tool_calls)
    return {
        "runs": len(scenario.questions),
        "model_calls": len(requests),
        "model_errors": len(requests) - len(answered),
        **{key: sum(getattr(request.usage, key) for request in answered) for key in USAGE_KEYS},
        "cost_usd": float(sum(map(_cost, answered))),
        "models": dict(Counter(request.model for request in requests)),
        "tools": {
            name: {"calls": count, "errors": count if name == "read_file" else 0}
            for name, count in calls.items()
        },
        "loop_runs": scenario.questions.count(LOOPING),
        "outcomes": ["failed" if question == FAILING else "ok" for question in scenario.questions],
        "not_in_spans": list(scenario.not_in_spans),
    }


def _cost(request):
    tokens = asdict(request.usage)
    tokens["output_reasoning_tokens"] = tokens.pop("reasoning_tokens")
    provider = "anthropic" if request.api == "anthropic" else "openai"
    return genai_prices.calc_price(
        genai_prices.Usage(**tokens), request.model, provider_id=provider
    ).total_price


def _without_this_machine(spans, folder):
    for span in spans:
        span.resource = {"service.name": "assistant"}
        for holder in (span, *span.events):
            holder.attributes = {
                key: value[-300:] if key == "exception.stacktrace" else value
                for key, value in _with_neutral_paths(holder.attributes, folder).items()
            }
        span.status_message = _with_neutral_paths(span.status_message, folder)[:300]
    return spans


def _with_neutral_paths(value, folder):
    places = (ENVIRONMENTS, ROOT, folder, Path(sys.base_prefix), Path.home())
    text = re.sub("|".join(re.escape(str(place)) for place in places), "/app", json.dumps(value))
    return json.loads(text)


def record(name):
    with tempfile.TemporaryDirectory() as scratch:
        spans, truth = play(RECORDED[name], Path(scratch))
        spans = _without_this_machine(spans, scratch)
    scopes = sorted({f"{span.scope.name} {span.scope.version}".strip() for span in spans})
    truth = {"emitter": ", ".join(scopes), "spans": len(spans), **truth}
    folder = RECORDINGS / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "001.pb").write_bytes(to_request(spans).SerializeToString())
    (folder / "truth.json").write_text(json.dumps(truth, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    for chosen in sys.argv[1:] or RECORDED:
        record(chosen)
