"""One store as it grows to ten million spans."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from benchmarks.harness import Plan, progress
from benchmarks.report import Comparison, Table, figure
from benchmarks.service.against_peers import QUICK_SPANS, SPANS
from benchmarks.service.servers import MLflow, Ours, Server, bytes_in, milliseconds, send, timed
from benchmarks.service.traffic import NOT_IN_ANY_RUN, Load, Totals, usual_load

# A lap sends the usual load once more. For each size in laps, the target for /stats against MLflow's.
_SIZES = {20: 0.5, 200: 4}
_QUICK_SIZES = {3: 0.5}
_TIMED_LAPS = 4  # enough for several checkpoints or merges
_FILLING_CLIENTS = 4
_QUIET_SECONDS = 2.5  # after which the service has finished its background work


def measure_duckdb(plan: Plan) -> Table:
    return _measure(plan, Ours(plan.scratch))


def measure_clickhouse(plan: Plan) -> Table:
    ours = Ours(plan.scratch)
    ours.environment["OTEL_AGENT_STORE"] = f"chdb://{ours.folder}/clickhouse"
    return _measure(plan, ours)


class _Filler:
    def __init__(self, ours: Ours, load: Load) -> None:
        self.laps = 0
        self._ours, self._load = ours, load

    @property
    def totals(self) -> Totals:
        return Counter({name: total * self.laps for name, total in self._load.totals.items()})

    def lap(self, clients: int) -> None:
        send(self._ours.post, self._load.again(self.laps), clients)
        self.laps += 1

    def rate(self, laps: int) -> float:
        began = time.perf_counter()
        for _ in range(laps):
            self.lap(clients=1)
        self._ours.expect(self.totals)
        return laps * self._load.totals["spans"] / (time.perf_counter() - began)


def _measure(plan: Plan, ours: Ours) -> Table:
    load, timed_laps = usual_load(plan.seed, plan.size(SPANS, QUICK_SPANS)), plan.size(_TIMED_LAPS, 1)
    columns: dict[str, dict[str, str]] = {}
    with ExitStack() as stack:
        peer = stack.enter_context(MLflow(plan.scratch)) if plan.peers else None
        if peer:
            peer.ingest_rate(load)
        filler = _Filler(stack.enter_context(ours), load)
        time.sleep(_QUIET_SECONDS)
        deadline = time.monotonic() + plan.load_minutes * 60
        when_empty = filler.rate(timed_laps)
        for laps, target in plan.size(_SIZES, _QUICK_SIZES).items():
            with _watching_memory(ours) as ingesting:
                while filler.laps < laps - timed_laps and time.monotonic() < deadline:
                    filler.lap(_FILLING_CLIENTS)
                rate = filler.rate(timed_laps)
            spans = filler.totals["spans"]
            time.sleep(_QUIET_SECONDS)
            column = columns[f"{spans:,} spans"] = {
                "Spans a second": figure(rate),
                "That, against an empty store": _verdict(
                    Comparison("", "", rate, "", when_empty, at_least=0.7)
                ),
                "Peak memory while taking spans": figure(max(ingesting), "MB"),
                "Disk per span": figure(bytes_in(ours.folder) / spans, "B"),
            }
            column |= _answers(ours, peer, target) | _after_a_restart(ours)
            progress(f"  {spans:,} spans: {column}")
            if time.monotonic() > deadline:
                break
    rows = [[work, *(column[work] for column in columns.values())] for work in column]
    return Table(
        ["With this many stored", *columns], rows, f"Empty, it took {when_empty:,.0f} spans a second."
    )


def _answers(ours: Ours, peer: Server | None, target: float) -> dict[str, str]:
    with _watching_memory(ours) as answering:
        stats, theirs = milliseconds(ours.totals), peer and milliseconds(peer.totals)
        found = {
            "`/stats`": figure(stats, "ms"),
            "That, against MLflow's at 50,000": _verdict(
                Comparison("", "", stats, "", theirs, at_most=target)
            ),
        }
        run = ours.get("/api/runs", offset=50, limit=1).json()["runs"][0]["id"]
        for work, path, times in (
            ("A page of runs", "/api/runs", 5),
            ("One run", f"/api/runs/{run}", 5),
            ("The overview page", "/", 3),
            ("Search of all text", f"/api/runs?text={NOT_IN_ANY_RUN}", 1),
        ):
            found[work] = figure(milliseconds(partial(ours.get, path), times), "ms")
    return found | {"Peak memory while answering": figure(max(answering), "MB")}


def _after_a_restart(ours: Ours) -> dict[str, str]:
    ours.stop()
    show = timed(partial(ours.run_command, "show", "last"))
    ours.start()
    return {"`show last`, with no service": figure(show, "s"), "Start": figure(ours.start_seconds, "s")}


def _verdict(comparison: Comparison) -> str:
    *_, ratio, target = comparison.cells()
    return f"{ratio} ({target})"


@contextmanager
def _watching_memory(server: Server) -> Iterator[list[float]]:
    samples, done = [server.memory()], threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            samples.append(server.memory())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        done.set()
        watcher.join()
