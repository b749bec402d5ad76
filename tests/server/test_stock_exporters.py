import shutil
from pathlib import Path

import grpc
import pytest
from msgspec.structs import replace
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from otel_agent.server.protocol import MAX_BODY_BYTES
from otel_agent.spans import names
from tests.server.sample import agent_run, grpc_export, new_name, protobuf
from tests.support.missing import skip_for_missing
from tests.support.programs import TOOLS, run


def stored_model_call(service, name):
    """Checks that the service has one run, of a root and a model call, and returns that call's span."""
    (listed,) = service.get("/api/runs", service=name)["runs"]
    steps = service.get(f"/api/runs/{listed['id']}")["steps"]
    assert [(step["kind"], step["depth"]) for step in steps] == [("agent", 0), ("model", 1)]
    assert listed["cost_usd"] == pytest.approx(0.00021)
    return service.get(f"/api/runs/{listed['id']}/steps/1")["span"]


@pytest.mark.parametrize(
    ("transport", "compression"),
    [("http", None), ("http", "gzip"), ("http", "deflate"), ("grpc", None), ("grpc", "gzip")],
)
def test_python_exporters(service, monkeypatch, transport, compression):
    name = new_name()
    if compression:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", compression)
    if transport == "http":
        exporter = HttpExporter(f"{service.url}/v1/traces", timeout=60)
    else:
        exporter = GrpcExporter(service.grpc_address, insecure=True, timeout=60)
    provider = TracerProvider(resource=Resource({names.SERVICE_NAME: name}))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("test")
    call = agent_run()[0]
    with tracer.start_as_current_span("invoke_agent helper", attributes={names.OPERATION: "invoke_agent"}):
        tracer.start_span(call.name, attributes=call.attributes | {"city": "臺北市"}).end()
    provider.shutdown()

    assert stored_model_call(service, name)["attributes"]["city"] == "臺北市"


@pytest.mark.parametrize(
    ("exporter", "compression"), [("http", "none"), ("http", "gzip"), ("proto", "none"), ("grpc", "gzip")]
)
def test_javascript_exporters(service, exporter, compression):
    folder = TOOLS / "javascript-exporter"
    if not (shutil.which("node") and (folder / "installed").exists()):
        skip_for_missing("OpenTelemetry's JavaScript exporters are missing; run `make tools`")
    name = new_name()
    url = f"http://{service.grpc_address}" if exporter == "grpc" else f"{service.url}/v1/traces"
    sender = Path(__file__).with_name("sender.cjs")
    run("node", sender, exporter, url, compression, name, env={"NODE_PATH": str(folder / "node_modules")})

    attributes = stored_model_call(service, name)["attributes"]
    assert attributes["city"] == "臺北市" and attributes["cut"].startswith("rain ☔\ufffd")


def test_grpc_reports_invalid_spans_and_takes_more_than_its_default_4_mib(service):
    name = new_name()
    spans = [span for _ in range(100) for span in agent_run(name, question="word " * 10_000)]
    reply = grpc_export(service, protobuf([*spans, replace(spans[0], span_id="")]))
    assert ExportTraceServiceResponse.FromString(reply).partial_success.rejected_spans == 1
    assert service.stats(service=name)["spans"] == 300


@pytest.mark.parametrize(
    ("size", "compression", "code"),
    [
        (10, None, grpc.StatusCode.INVALID_ARGUMENT),
        (MAX_BODY_BYTES + 1, None, grpc.StatusCode.RESOURCE_EXHAUSTED),
        (MAX_BODY_BYTES + 1, grpc.Compression.Gzip, grpc.StatusCode.RESOURCE_EXHAUSTED),
    ],
)
def test_grpc_refusals(service, size, compression, code):
    with pytest.raises(grpc.RpcError) as refused:
        grpc_export(service, b"\xff" * size, compression=compression)
    assert refused.value.code() == code
