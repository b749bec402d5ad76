"""The whole path on real parts: an agent, Jaeger on disk storage, and the service behind it."""

import json
import shutil
import sys

import pytest
from opentelemetry import trace

from otel_agent.export.journal_reader import read_trace
from otel_agent.spans import names
from tests.support.exporting import Pipeline, script
from tests.support.jaeger import CONFIGURATION, VERSION, Jaeger, need_jaeger
from tests.support.missing import skip_for_missing
from tests.support.model_server import ModelServer, Reply, Tokens, ToolCall
from tests.support.programs import ROOT, TOOLS, eventually, run, run_cli, run_python
from tests.support.receiver import HttpReceiver
from tests.support.service import RunningService


@pytest.fixture
def service(tmp_path):
    """With a folder of its own, so that it knows only what Jaeger passes on."""
    need_jaeger()
    with RunningService(tmp_path / "service", token="for-" + "this-test") as running:
        yield running


@pytest.fixture
def jaeger(tmp_path, service):
    with Jaeger(tmp_path / "jaeger", service.url, service.token) as running:
        yield running


def test_the_examples_tree_is_in_jaeger_and_its_totals_in_stats(home, jaeger, service):
    replies = [
        Reply(tool_calls=[ToolCall("read_file", {"path": "購物.md"})], usage=Tokens(1000, 20)),
        Reply(tool_calls=[ToolCall("read_file", {"path": "shopping.md"})], usage=Tokens(2000, 30)),
        Reply("Yes.", usage=Tokens(3000, 50)),
    ]
    endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT": jaeger.endpoint}
    with ModelServer(replies) as model:
        done = run(sys.executable, ROOT / "examples" / "assistant.py", env=model.env | endpoint)
    assert "Yes." in done.stdout
    if "otel-agent send" in done.stderr:  # On a loaded machine, exit may be too short.
        run_cli("send")

    stored = jaeger.trace(read_trace(home, "last")[0].trace_id)
    root, *steps = sorted(stored, key=lambda span: span.start_time_unix_nano)
    assert (root.name, root.parent_span_id) == ("invoke_agent assistant", None)
    assert {step.parent_span_id for step in steps} == {root.span_id}
    chat, tool = "chat gpt-4o-mini", "execute_tool read_file"
    assert [step.name for step in steps] == [chat, tool, chat, tool, chat]
    assert [step.status for step in steps] == ["unset", "error", "unset", "unset", "unset"]
    assert steps[1].attributes[names.TOOL_ARGUMENTS] == '{"path":"購物.md"}'
    assert jaeger.services() == ["assistant"]

    # Sending it all again, over gRPC this time, changes nothing.
    run_cli("send", "--all", "--endpoint", jaeger.grpc_endpoint, env={"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"})
    assert len(jaeger.trace(root.trace_id)) == 6
    stats = service.stats()
    usage = stats["usage"]
    assert (stats["spans"], stats["runs"]["count"], stats["runs"]["ok"]) == (6, 1, 1)
    assert (usage["model_calls"], usage["input_tokens"], usage["output_tokens"]) == (3, 6000, 100)
    assert usage["cost_usd"] == pytest.approx((6000 * 0.15 + 100 * 0.60) / 1e6)
    assert [(row["name"], row["calls"], row["success_rate"]) for row in stats["tools"]] == [
        ("read_file", 2, 0.5)
    ]


def test_steps_with_long_values_appear_in_jaeger_and_invent_no_loop(home, jaeger, service):
    source = """
        @otel_agent.trace_step(kind="tool")
        def next_page():
            return "word " * 200_000 + str(next(pages))

        pages = iter(range(6))
        with otel_agent.step("reader", kind="agent"):
            for _ in range(6):
                next_page()
        assert otel_agent.flush(60)
    """
    run_python(script(source), env={"OTEL_EXPORTER_OTLP_ENDPOINT": jaeger.endpoint})
    root, *pages = read_trace(home, "last")
    assert all(len(page.attributes[names.TOOL_RESULT]) > 10**6 for page in pages)
    results = [span.attributes.get(names.TOOL_RESULT) for span in jaeger.trace(root.trace_id)]
    assert len({json.loads(result) for result in results if result}) == 6
    assert not service.stats()["findings"].get("loop")


def test_jaeger_takes_long_values_wherever_they_are(jaeger):
    long = "臺北 " * 150_000
    with Pipeline(otlp_endpoint=jaeger.endpoint) as pipeline:
        with pipeline.tracer.start_as_current_span(long, attributes={"text": long, long: 1}) as span:
            span.add_event(long, {"exception.stacktrace": long})
            span.set_status(trace.StatusCode.ERROR, long)
            pipeline.emit("vector", embedding=[0.000001234] * 100_000)
            pipeline.emit("markup", pages=["<a>&" * 4000], map={"page": "<" * 30_000})
            pipeline.emit("wide", **{f"message.{number}": "word " * 12_000 for number in range(120)})
        assert pipeline.flush(20_000), jaeger.log[-2000:]
    assert len(jaeger.trace(f"{span.context.trace_id:032x}")) == 4


def test_jaeger_acknowledges_only_what_both_took_and_keeps_it_over_a_restart(tmp_path):
    with HttpReceiver(lambda request: 503) as behind:
        jaeger = Jaeger(tmp_path / "jaeger", behind.url)
        with jaeger, Pipeline(otlp_endpoint=jaeger.endpoint) as pipeline:
            (trace_id,) = pipeline.emit("step")
            for status in (503, 401, 500):
                behind.answer = lambda request, status=status: status
                behind.requests.clear()
                eventually(lambda: pipeline.flush(100) or len(behind.requests) > 1)
                assert not pipeline.flush(100)
            behind.answer = lambda request: 200
            assert eventually(pipeline.flush)
        assert behind.names == ["step"]
        with jaeger:
            assert [span.name for span in jaeger.trace(trace_id)] == ["step"]


def compose_services(*options, env=None):
    ours = TOOLS / "compose" / "bin" / "docker-compose"
    if not ours.exists() and not shutil.which("docker"):
        skip_for_missing("docker-compose is not installed; `make tools` installs it")
    program = [ours] if ours.exists() else ["docker", "compose"]
    done = run(*program, *options, "config", "--format", "json", cwd=ROOT, env=env)
    assert done.stderr == ""
    return json.loads(done.stdout)["services"]


def test_the_compose_file():
    assert set(compose_services()) == {"jaeger", "jaeger-volume", "otel-agent"}
    services = compose_services("--profile", "clickhouse")
    for name in ("jaeger", "otel-agent", "clickhouse"):
        service = services[name]
        assert service["healthcheck"] and service["mem_limit"] and service["logging"]["options"]["max-size"]
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert "volume" in [volume["type"] for volume in service["volumes"]]
    assert services["jaeger"]["image"].endswith(f":{VERSION}")
    assert services["jaeger"]["volumes"][0]["source"] == str(CONFIGURATION)
    assert compose_services(env={"JAEGER_VERSION": "2.20.0"})["jaeger"]["image"].endswith(":2.20.0")
    assert "\nUSER 10001\n" in (ROOT / services["otel-agent"]["build"]["dockerfile"]).read_text()


def test_the_service_answers_jaeger_and_the_health_check_with_composes_arguments(home):
    service = compose_services()["otel-agent"]
    arguments = [word.replace("0.0.0.0", "127.0.0.1") for word in service["command"][1:]]
    with RunningService(home, *arguments) as running:
        assert running.export(
            b"", headers={"Host": "otel-agent:4319", "Authorization": "Bearer none"}
        ).is_success
        run_python(service["healthcheck"]["test"][-1].replace("4319", str(running.port)))
