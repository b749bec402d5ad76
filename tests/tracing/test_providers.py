"""Living beside an application's own OpenTelemetry. A global provider is for life, hence the subprocesses."""

import pytest

import otel_agent
from otel_agent.spans import names
from tests.support.programs import run_python

KEY = "sk-" + "proj-" + "Zq8mW3vT7yLk2Rb9Xc4Nd6Hf1Js5Pg0AeUo"

PRELUDE = f"""
import random, sys, threading
import otel_agent
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

KEY = {KEY!r}
theirs = InMemorySpanExporter()
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(theirs))

@otel_agent.trace_step
def work(text=""):
    return text

@otel_agent.trace_step(kind="tool")
def fail(text):
    raise ValueError(text)
"""


def program(*lines, **options):
    return run_python(PRELUDE + "\n".join(lines), **options)


def test_the_public_names():
    assert otel_agent.__all__ == [
        "AgentSpanExporter",
        "GuardrailExceeded",
        "IncompleteReplay",
        "Masking",
        "MaskingExporter",
        "ReplayMismatch",
        "Step",
        "StepTimeout",
        "Toolbox",
        "UserError",
        "carry",
        "configure",
        "current_step",
        "expect",
        "flush",
        "guard",
        "progress",
        "replay",
        "run_id",
        "score",
        "session",
        "set_plan",
        "setup_logging",
        "step",
        "trace_step",
        "turn",
    ]
    assert all(getattr(otel_agent, name) for name in otel_agent.__all__)


def test_importing_and_decorating_does_nothing_yet(home):
    program(
        "from otel_agent import *",
        "assert threading.active_count() == 1",
        "assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)",
        "heavy = {'fastapi', 'uvicorn', 'duckdb', 'grpc', 'genai_prices', 'otel_agent.store'}",
        "assert not heavy & set(sys.modules), heavy & set(sys.modules)",
    )
    assert not home.exists()


@pytest.mark.parametrize("configure", ["", "otel_agent.configure(); otel_agent.configure()"])
def test_it_joins_the_applications_provider(recorded, configure):
    program(
        "trace.set_tracer_provider(provider)",
        configure,
        "with trace.get_tracer('app').start_as_current_span('request'): work()",
        "assert trace.get_tracer_provider() is provider",
        "assert [span.name for span in theirs.get_finished_spans()] == ['work', 'request']",
        "assert otel_agent.flush()",
    )
    assert recorded.parent_of("work") == "request"


def test_a_provider_set_up_after_the_first_step_is_joined_too(recorded):
    done = program(
        "work()",
        "trace.set_tracer_provider(provider)",
        "work()",
        "assert len(theirs.get_finished_spans()) == 1",
    )
    assert (len(recorded.spans()), done.stderr) == (2, "")


def test_the_applications_exporters_see_only_masked_steps(recorded):
    done = program(
        "trace.set_tracer_provider(provider)",
        "with otel_agent.session(KEY), otel_agent.step('using ' + KEY):",
        "    try: fail(work(KEY))",
        "    except ValueError: pass",
        "for span in theirs.get_finished_spans(): print(span.to_json())",
    )
    assert done.stdout.count("[masked:") > 6
    assert KEY[8:] not in done.stdout + recorded.text()


def test_an_exporter_that_the_application_added_is_not_doubled(recorded):
    program(
        "provider.add_span_processor(BatchSpanProcessor(otel_agent.AgentSpanExporter()))",
        "trace.set_tracer_provider(provider)",
        "work()",
        "assert otel_agent.flush()",
        "import os; os._exit(0)",
    )
    assert len(recorded.spans()) == 1


def test_configure_installs_ours_and_takes_other_instrumentors_spans(recorded):
    program(
        "tracer = trace.get_tracer('other')",
        "otel_agent.configure(service_name='assistant')",
        "flat = {f'llm.input_messages.{n}.message.role': 'user' for n in range(300)}",
        "with otel_agent.session('s1'):",
        "    tracer.start_span('call', attributes={**flat, 'input.value': KEY, 'llm.model_name': 'm'}).end()",
    )
    assert recorded.one()["resource"]["service.name"] == "assistant"
    assert {"llm.model_name": "m", names.CONVERSATION_ID: "s1"}.items() <= recorded.attributes().items()
    assert KEY not in recorded.text()


def test_seeding_random_repeats_no_id_on_the_applications_provider(recorded):
    for _ in range(2):
        program("trace.set_tracer_provider(provider)", "random.seed(1)", "work()")
    assert len({span["trace_id"] for span in recorded.spans()}) == 2


def test_a_provider_that_is_not_the_sdks_is_tolerated(recorded):
    program("trace.set_tracer_provider(trace.NoOpTracerProvider())", "otel_agent.configure()", "work()")
    assert len(recorded.spans()) == 1


def test_configuring_again_inside_a_step_loses_nothing(recorded):
    program("with otel_agent.step('outer'): otel_agent.configure('renamed'); work()")
    assert recorded.parent_of("work") == "outer"
    assert names.ENDING not in recorded.attributes("outer")


@pytest.mark.parametrize("variable", ["OTEL_SDK_DISABLED=true", "OTEL_TRACES_SAMPLER=always_off"])
def test_recording_can_be_switched_off(recorded, variable):
    program("otel_agent.configure()", "assert work('x') == 'x'", env=dict([variable.split("=")]))
    assert not recorded.text()


def test_with_capture_off_no_content_reaches_any_exporter(recorded):
    done = program(
        "trace.set_tracer_provider(provider)",
        "otel_agent.configure(capture_content=False, console=True)",
        "try: fail(work('pri' + 'vate words'))",
        "except ValueError: pass",
        "for span in theirs.get_finished_spans(): print(span.to_json())",
    )
    assert "private" not in done.stdout + done.stderr + recorded.text()
    assert recorded.attributes("fail")["error.type"] == "ValueError"
