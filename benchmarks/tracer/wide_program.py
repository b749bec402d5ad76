"""Runs one of the wider cases: NAME SIZE ENDPOINT SEED."""

import gc
import json
import os
import sys
import time
from contextlib import nullcontext, redirect_stderr

import otel_agent
from benchmarks.tracer.cases import CASES
from benchmarks.workloads import Workload


def main(name, size, endpoint, seed):
    case, workload = CASES[name], Workload(int(seed))
    otel_agent.configure("bench", otlp_endpoint=endpoint, console=case.console)
    ended = set()
    (exporter,) = otel_agent.AgentSpanExporter.live
    exporter.listeners.append(lambda span: ended.add(span.span_id))

    with (
        open(os.devnull, "w", encoding="utf-8") as nowhere,
        redirect_stderr(nowhere) if case.console else nullcontext(),
    ):
        case.prepare(workload, max(min(int(size), case.size) // 10, 10))[
            0
        ]()  # what happens once is not counted
        work, units = case.prepare(workload, int(size))
        otel_agent.flush(600)
        gc.freeze()  # else each full collection walks the prepared inputs
        began = time.process_time()
        work()
        otel_agent.flush(600)
    print(json.dumps([(time.process_time() - began) / units * 1e6, len(ended)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
