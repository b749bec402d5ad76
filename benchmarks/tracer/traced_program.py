"""The program that is measured, in the tracer's own environment: TRACER JOB ENDPOINT RUNS SEED."""

import sys
import time

from benchmarks.tracer import tracers

TOOLS_PER_RUN = 20
HISTORY_BYTES = 48_000

# Fewer spans than the SDK's queue holds, so that a tracer with default settings drops none.
_RUNS_PER_BURST = 50


def start(tracer, endpoint):
    began = time.perf_counter()
    tool, _, flush = getattr(tracers, tracer)(endpoint)
    search = tool("search")(lambda query: "nothing")
    ready = time.perf_counter()
    search("a first step")
    flush()
    return {"set_up": ready - began, "delivered": time.perf_counter() - began}, 1, 0


def steps(tracer, job, endpoint, runs, seed):
    from benchmarks.workloads import TOOLS, Workload

    tool, agent, flush = getattr(tracers, tracer)(endpoint)
    workload = Workload(seed)
    histories = workload.histories(HISTORY_BYTES)
    results, calls = [], []
    tools = {name: tool(name)(lambda **arguments: results.pop()) for name in TOOLS}
    characters = 0

    @agent
    def assistant(question):
        for _ in range(TOOLS_PER_RUN):
            function, arguments = calls.pop()
            function(**arguments)
        return "done"

    def burst(count):
        nonlocal characters
        for _ in range(count * TOOLS_PER_RUN):
            name, arguments, result = workload.tool_call()
            if job == "history":
                arguments = {"messages": next(histories)}
                characters += sum(len(message["content"]) for message in arguments["messages"])
            calls.append((tools[name], arguments))
            results.append(result)
        calls.reverse()
        results.reverse()
        questions = [workload.prose(60) for _ in range(count)]

        process, thread = time.process_time(), time.thread_time()
        for question in questions:
            assistant(question)
        thread = time.thread_time() - thread
        flush()
        return time.process_time() - process, thread

    burst(1)  # what happens once belongs to the start
    times = [burst(min(_RUNS_PER_BURST, runs - done)) for done in range(0, runs, _RUNS_PER_BURST)]
    process, thread = (sum(column) / runs / (TOOLS_PER_RUN + 1) * 1e6 for column in zip(*times, strict=True))
    return {"process": process, "thread": thread}, (runs + 1) * (TOOLS_PER_RUN + 1), characters


if __name__ == "__main__":
    tracer, job, endpoint, runs, seed = sys.argv[1:]
    found = start(tracer, endpoint) if job == "start" else steps(tracer, job, endpoint, int(runs), int(seed))

    import json

    print(json.dumps(found))
