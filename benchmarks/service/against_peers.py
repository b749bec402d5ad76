"""The service beside MLflow and Jaeger, on the same requests."""

import time
from functools import partial

from benchmarks.harness import ROOT, Figures, Plan, interleaved, progress
from benchmarks.peers import MLFLOW, install
from benchmarks.report import Comparison, Table, compared
from benchmarks.service.servers import MEGABYTE, Jaeger, MLflow, Ours, Server, bytes_in, milliseconds
from benchmarks.service.traffic import Load, usual_load

SPANS, QUICK_SPANS = 50_000, 2_000


def measure(plan: Plan) -> Table:
    load, rounds = usual_load(plan.seed, plan.size(SPANS, QUICK_SPANS)), plan.rounds(3)
    kinds: list[type[Server]] = [Ours, MLflow, Jaeger] if plan.peers else [Ours]
    for kind in kinds if not plan.quick else ():
        with kind(plan.scratch):  # fills the disk cache and compiles the modules
            pass
    contenders = {kind.name: partial(_round, plan, kind, load) for kind in kinds}
    found = interleaved(contenders, rounds, warm_up=False)
    ours = found[Ours.name]

    def row(work: str, key: str, unit: str, peer: str = MLflow.name, **target: float) -> Comparison:
        return Comparison(work, unit, ours[key], peer, found.get(peer, {}).get(key), **target)

    spans = load.totals["spans"]
    rows = [
        row("Spans a second, durable and queryable", "rate", "", at_least=10),
        row("The same", "rate", "", Jaeger.name, at_least=2),
        row(f"`/stats`, {spans:,} spans", "stats", "ms", at_most=0.1),
        row("Start", "start", "s", at_most=0.25),
        row("Idle memory", "memory", "MB", at_most=0.45),
        row("Disk per span", "disk", "B", at_most=0.2),
    ]
    if plan.peers:
        ours["install"] = _install_size(plan)
        found[MLflow.name]["install"] = bytes_in(MLFLOW.folder) / MEGABYTE
        rows.append(row("Install size", "install", "MB", at_most=0.3))
    size = sum(map(len, load.bodies)) / spans
    return compared(rows, f"Medians of {rounds} rounds of {spans:,} spans, {size:,.0f} B each on the wire.")


def _round(plan: Plan, kind: type[Server], load: Load) -> Figures:
    with kind(plan.scratch) as server:
        time.sleep(plan.size(1, 0))
        figures = {"start": server.start_seconds, "memory": server.memory()}
        cpu = server.cpu_seconds()
        figures["rate"] = server.ingest_rate(load)
        if kind is not Jaeger:
            figures["cpu"] = (server.cpu_seconds() - cpu) / load.totals["spans"] * 1e6
            figures["stats"] = milliseconds(server.totals, 9)
            server.stop()
            figures["disk"] = bytes_in(server.folder) / load.totals["spans"]
    progress(f"  {kind.name}: " + ", ".join(f"{name} {value:,.2f}" for name, value in figures.items()))
    return figures


def _install_size(plan: Plan) -> float:
    """Of a plain install, made as the peer's is."""
    folder = plan.scratch / "install"
    install(folder, ROOT)
    return bytes_in(folder) / MEGABYTE
