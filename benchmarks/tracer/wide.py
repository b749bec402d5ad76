"""Other kinds of step and of value, at a usual size and at ten times that."""

from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.harness import Figures, Plan, interleaved, progress, run_module
from benchmarks.report import Table, figure, times
from benchmarks.tracer.cases import CASES
from benchmarks.tracer.sink import Sink, running_sink


def measure(plan: Plan) -> Table:
    rounds, rows = plan.rounds(3), []
    with running_sink() as sink:
        for name, case in CASES.items():
            if not plan.wants(name):
                continue
            progress(f"  {name}")
            size = plan.size(case.size, case.size // 10)
            sizes = {"usual": size, "tenfold": size * 10}
            contenders = {label: partial(_run, plan, sink, name, count) for label, count in sizes.items()}
            found = interleaved(contenders, rounds, warm_up=False)  # each process warms itself up
            usual, tenfold = found["usual"]["cost"], found["tenfold"]["cost"]
            costs = [figure(cost, f"µs a {case.per}") for cost in (usual, tenfold)]
            rows.append([name, f"{size:,} {case.of}", *costs, times(tenfold / usual)])
    header = ["Work", "Usual size", "CPU", "At ten times the size", "Ratio"]
    return Table(header, rows, f"Rounds: {rounds}.")


def _run(plan: Plan, sink: Sink, name: str, size: int) -> Figures:
    with TemporaryDirectory(dir=plan.scratch) as folder:
        cost, spans = run_module(
            "benchmarks.tracer.wide_program", name, size, sink.url, plan.seed, cwd=folder
        )
    sink.expect(name, spans)
    return {"cost": cost}
