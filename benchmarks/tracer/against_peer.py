"""A step's cost beside Traceloop's, each delivering over OTLP/HTTP to another process."""

import sys
from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.harness import Figures, Plan, interleaved, run_module
from benchmarks.peers import TRACELOOP
from benchmarks.report import Comparison, Table, compared
from benchmarks.tracer.sink import Sink, running_sink
from benchmarks.tracer.traced_program import TOOLS_PER_RUN

# By job: the row's name, its figure, its unit, whom it is compared with, and the target.
_ROWS = {
    "small": [
        ("CPU per delivered step, small arguments", "process", "µs", "traceloop", 0.5),
        ("Time on the caller's thread", "thread", "µs", "traceloop", 0.7),
        ("The same, against the floor", "thread", "µs", "bare_sdk", None),
    ],
    "history": [("CPU per delivered step, 48 KB history", "process", "µs", "traceloop", 0.7)],
    "start": [
        ("Import and set-up", "set_up", "s", "traceloop", 0.3),
        ("The same, until a first step is delivered", "delivered", "s", "traceloop", None),
    ],
}
_PEER_NAMES = {"traceloop": "Traceloop", "bare_sdk": "a bare SDK span, not exported"}


def measure(plan: Plan) -> Table:
    runs = {"small": plan.size(500, 10), "history": plan.size(100, 2), "start": 0}
    rounds = plan.rounds(7)
    comparisons = []
    with running_sink() as sink:
        for job, all_rows in _ROWS.items():
            if not (rows := [row for row in all_rows if plan.wants(row[0])]):
                continue
            others = sorted({row[3] for row in rows if plan.peers or row[3] == "bare_sdk"})
            contenders = {
                name: partial(_run, plan, sink, name, job, runs[job]) for name in ("otel_agent", *others)
            }
            found = interleaved(contenders, rounds)
            for work, figure, unit, peer, target in rows:
                ours, theirs = found["otel_agent"][figure], found.get(peer, {}).get(figure)
                comparisons.append(Comparison(work, unit, ours, _PEER_NAMES[peer], theirs, at_most=target))
    small, large = (runs[job] * (TOOLS_PER_RUN + 1) for job in ("small", "history"))
    return compared(
        comparisons, f"Medians of {rounds} rounds of {small:,} small steps and {large:,} large ones."
    )


def _run(plan: Plan, sink: Sink, tracer: str, job: str, runs: int) -> Figures:
    python = TRACELOOP.program() if tracer == "traceloop" else sys.executable
    with TemporaryDirectory(dir=plan.scratch) as folder:
        figures, spans, characters = run_module(
            "benchmarks.tracer.traced_program",
            tracer,
            job,
            sink.url,
            runs,
            plan.seed,
            python=python,
            cwd=folder,
        )
    if tracer != "bare_sdk":
        sink.expect(tracer, spans, characters)
    return figures
