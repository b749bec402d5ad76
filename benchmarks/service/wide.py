"""Each way in and each way to ask, at a usual size and at ten times that."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import grpc

from benchmarks.harness import Plan, check, progress
from benchmarks.report import Table, figure, times
from benchmarks.service.servers import Ours, milliseconds, send, timed
from benchmarks.service.traffic import NOT_IN_ANY_RUN, Load, Traffic, usual_load
from otel_agent.spans.otlp_decode import decode_protobuf
from otel_agent.spans.otlp_json_encode import encode_json
from tests.support.programs import free_port

_EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
_REQUESTS_PER_QUERY = 10
_PER_SPAN, _IN_ALL = "µs a span", "ms"

Costs = Iterator[tuple[str, str, float]]  # the work, the unit and the figure


def measure(plan: Plan) -> Table:
    size = plan.size(10_000, 200)
    columns = []
    for spans in size, size * 10:
        progress(f"  {spans:,} spans")
        load = usual_load(plan.seed, spans)
        columns.append([*_intake(plan, load), *_many_runs(plan, load), *_one_long_run(plan, spans)])
    rows = [
        [work, figure(usual, unit), figure(tenfold, unit), times(tenfold / usual)]
        for (work, unit, usual), (_, _, tenfold) in zip(*columns, strict=True)
    ]
    return Table(["Work", f"{size:,} spans", f"{size * 10:,} spans", "Ratio"], rows, "By the wall clock.")


def _intake(plan: Plan, load: Load) -> Costs:
    def cost(ours: Ours, post: Callable[[bytes], object], bodies: list[bytes], clients: int = 1) -> float:
        time.sleep(plan.size(0.5, 0))  # for what it loads after starting
        return _per_span(load, lambda: (send(post, bodies, clients), ours.expect(load.totals)))

    for work, clients in ("Intake, protobuf", 1), ("Intake, eight clients at once", 8):
        with Ours(plan.scratch) as ours:
            yield work, _PER_SPAN, cost(ours, ours.post, load.bodies, clients)
    as_json = [encode_json(decode_protobuf(body).spans) for body in load.bodies]
    with Ours(plan.scratch) as ours:
        yield (
            "Intake, JSON",
            _PER_SPAN,
            cost(ours, partial(ours.post, content_type="application/json"), as_json),
        )
    port = free_port()
    with (
        Ours(plan.scratch, "--grpc-port", port) as ours,
        grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        yield "Intake, gRPC", _PER_SPAN, cost(ours, channel.unary_unary(_EXPORT), load.bodies)


def _many_runs(plan: Plan, load: Load) -> Costs:
    run = load.runs[len(load.runs) // 2]
    with Ours(plan.scratch) as ours:
        ours.ingest_rate(load)
        for work, path in {
            "Overview page": "/",
            "Runs page": "/runs",
            "Sessions page": "/sessions",
            "Run page": f"/runs/{run}",
            "Compare page": f"/compare?b={run}",
            "Search": f"/api/runs?text={NOT_IN_ANY_RUN}",
        }.items():
            yield work, _IN_ALL, milliseconds(partial(ours.get, path))
        session = ours.get(f"/api/runs/{run}").json()["run"]["session"]
        ours.stop()
        for words in ["runs"], ["stats"], ["show", run], ["diff", run]:
            yield f"`{words[0]}`", _IN_ALL, milliseconds(partial(ours.run_command, *words), plan.size(3, 1))
        exported = plan.scratch / "runs"
        for form in "csv", "jsonl":
            export = partial(ours.run_command, "export", "--format", form, "--output", exported)
            yield f"`export`, {form}", _PER_SPAN, _per_span(load, export)
        yield (
            "`prune`, one session",
            _IN_ALL,
            milliseconds(partial(ours.run_command, "prune", "--session", session), 1),
        )
    other = Ours(plan.scratch)
    cost = _per_span(load, partial(other.run_command, "import", exported))
    with other:
        other.expect(load.totals)
    yield "`import`", _PER_SPAN, cost


def _one_long_run(plan: Plan, spans: int) -> Costs:
    traffic = Traffic(plan.seed)
    load = traffic.load(traffic.run(spans + 1))

    def arrive() -> None:
        for number, body in enumerate(load.bodies, 1):
            ours.post(body)
            if number % _REQUESTS_PER_QUERY == 0:
                ours.totals()
        check(ours.totals()["spans"] == spans + 1, "The long run's spans were not all counted at its end.")

    with Ours(plan.scratch) as ours:
        time.sleep(plan.size(0.5, 0))
        yield "One run in pieces, with `/stats` between", _PER_SPAN, _per_span(load, arrive)
        ours.expect(load.totals)
        yield "That run's page", _IN_ALL, milliseconds(partial(ours.get, f"/runs/{load.runs[0]}"), 1)
        ours.stop()
        yield "`show` of that run", _IN_ALL, milliseconds(partial(ours.run_command, "show", "last"), 1)
        yield (
            "`diff` of it with itself",
            _IN_ALL,
            milliseconds(partial(ours.run_command, "diff", "last", "last"), 1),
        )


def _per_span(load: Load, work: Callable[[], object]) -> float:
    return timed(work) / load.totals["spans"] * 1e6
