"""Real programs, and a search of everything that they wrote or sent."""

import json
import sys

import pytest

from otel_agent.spans.otlp_json_encode import encode_json
from otel_agent.spans.record import FORMAT_VERSION, Event, Link, Scope, Span
from tests.privacy.private_values import EMAIL, KEY, PASSWORD, PHONE, PROSE, TEXT, left_in
from tests.support.model_server import ModelServer, Reply, ToolCall
from tests.support.programs import ROOT, run, run_cli
from tests.support.receiver import HttpReceiver
from tests.support.service import RunningService

SCENES = [
    "values",
    "generators",
    "streams",
    "names",
    "errors",
    "logs",
    "guards",
    "judgements",
    "other_instrumentors",
    "attributes_on_a_step",
]
CAPTURE_OFF = {"OTEL_AGENT_CAPTURE_CONTENT": "false"}


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.name: path.read_bytes().decode(errors="replace") for path in files}


def run_agent(tmp_path, scenes, env):
    """Everything that came out, by where it went."""
    reply = Reply(TEXT, [ToolCall("log_in", {"password": PASSWORD, "note": TEXT})], reasoning=TEXT)
    with ModelServer([reply] * 6) as model, HttpReceiver() as receiver:
        env = {**model.env, **receiver.env, "PYTHONPATH": str(ROOT), "PYTHONUTF8": "1", **env}
        done = run(sys.executable, "-m", "tests.privacy.careless_agent", *scenes, env=env, cwd=tmp_path)
    outputs = {"console": done.stdout + done.stderr, "OTLP": repr(receiver.requests), **files_in(tmp_path)}
    assert len(receiver.spans) == len(outputs["exported.jsonl"].splitlines()) > 0
    return outputs


def assert_nothing_private(outputs, content_too):
    left = {place: left_in(text) for place, text in outputs.items()}
    if content_too:
        left = {place: found + left_in(outputs[place], [PROSE]) for place, found in left.items()}
    assert {place: found for place, found in left.items() if found} == {}


@pytest.mark.parametrize("env", [{}, {"OWN_PROVIDER": "1"}], ids=["our provider", "the application's"])
def test_a_program_leaks_nothing_by_default(tmp_path, env):
    outputs = run_agent(tmp_path, [*SCENES, "replays"], env)

    assert_nothing_private(outputs, content_too=False)
    for place in ("console", "OTLP", "exported.jsonl", "agent.log"):
        assert PROSE in outputs[place]
        assert "[masked:api_key:" in outputs[place]


def test_a_program_writes_no_content_with_capture_off(tmp_path):
    outputs = run_agent(tmp_path, SCENES, CAPTURE_OFF)

    assert_nothing_private(outputs, content_too=True)
    assert "outside a step: %s" in outputs["agent.log"]
    assert "ValueError" in outputs["agent.log"]


def unmasked_span():
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": f"mail {EMAIL}",
        "gen_ai.conversation.id": EMAIL,
        "user.id": PHONE,
        "gen_ai.tool.call.arguments": json.dumps({"password": PASSWORD, EMAIL: TEXT}),
        "nested": {"password": PASSWORD, "list": [TEXT]},
        KEY: 1,
    }
    resource = {"service.name": EMAIL, "process.command_args": ["agent.py", TEXT, "--password", PASSWORD]}
    ids = "ab" * 16, "cd" * 8
    span = Span(
        FORMAT_VERSION, *ids, None, f"mail {EMAIL}", 10**18, 10**18 + 5, "error", attributes, resource
    )
    span.scope = Scope("other", "1", {"token": PASSWORD})
    span.status_message, span.trace_state = TEXT, f"vendor={KEY}"
    span.events = [Event("exception", 10**18, {"exception.message": TEXT}), Event(TEXT, 10**18, {})]
    span.links = [Link(*ids, {"why": TEXT}, f"vendor={KEY}")]
    return span


def stored(home):
    """The store compresses its text, so it is also read back whole."""
    exported = run_cli("export", "abababab", "--home", home).stdout
    assert "[masked:email:" in exported
    return {"export": exported, **files_in(home)}


@pytest.mark.parametrize("env", [{}, CAPTURE_OFF], ids=["default", "capture off"])
def test_the_service_keeps_nothing_private(home, env):
    with RunningService(home, env=env) as service:
        service.send([unmasked_span()])
        service.export(TEXT.encode(), "application/json")
        service.export(
            json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": KEY}]}]}]}),
            "application/json",
        )
        score = {"name": f"by {EMAIL}", "label": KEY, "note": TEXT}
        assert service.http.post(f"/api/runs/{'ab' * 16}/scores", json=score).is_success
        service.get("/api/runs", user=PHONE)
        served = {path: service.http.get(path).text for path in ("/metrics", "/stats", f"/runs/{'ab' * 16}")}
        served["log"] = service.log

    assert_nothing_private(served | stored(home), content_too=bool(env))


@pytest.mark.parametrize("env", [{}, CAPTURE_OFF], ids=["default", "capture off"])
def test_an_import_keeps_nothing_private(home, tmp_path, env):
    file = tmp_path / "spans.jsonl"
    bad_id = encode_json([unmasked_span()]).replace(b"cd" * 8, KEY.encode())
    file.write_bytes(b"\n".join((encode_json([unmasked_span()]), bad_id, b'{"cut": "' + TEXT.encode())))

    done = run_cli("import", file, env=env, check=False)

    assert_nothing_private({"console": done.stdout + done.stderr, **stored(home)}, content_too=bool(env))
