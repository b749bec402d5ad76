"""Steps in a tight loop. BURST_STEPS=1000000 gives the full million, which takes some minutes."""

import json
import os
import sys

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.exporting import journal_lines, running
from tests.support.receiver import HttpReceiver, Response

STEPS = int(os.environ.get("BURST_STEPS", "100000"))

BURST = """
    import json, re, threading
    steps, threads = map(int, sys.argv[1:])

    def loop(count):
        for item in range(count):
            work(item)

    def burst(count):
        workers = [threading.Thread(target=loop, args=(count // threads,)) for _ in range(threads)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        assert otel_agent.flush(600)
        # The peak that getrusage gives would start at that of the test's own process.
        return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024

    print(json.dumps([burst(steps // 10), burst(steps - steps // 10)]))
"""


class CountingReceiver(HttpReceiver):
    def __init__(self):
        super().__init__()
        self.span_ids = set()

    def take(self, body, headers, path):
        for of_resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            for of_scope in of_resource.scope_spans:
                self.span_ids.update(span.span_id.hex() for span in of_scope.spans)
        return Response()


@pytest.mark.skipif(sys.platform != "linux", reason="reads memory use from /proc")
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("threads", [1, 8])
def test_every_step_is_journaled_and_delivered_in_flat_memory(home, threads, monkeypatch):
    if STEPS < 10**6:  # So that files are compressed here too.
        monkeypatch.setenv("OTEL_AGENT_MAX_JOURNAL_BYTES", str(256 << 20))
    with CountingReceiver() as receiver, running(BURST, STEPS, threads, env=receiver.env) as program:
        output, errors = program.communicate()
    assert (program.returncode, errors) == (0, "")
    megabytes_early, megabytes_at_end = json.loads(output)
    assert megabytes_at_end < megabytes_early + 30

    journaled = [line["span_id"] for line in journal_lines(home) if line["end_time_unix_nano"]]
    assert len(journaled) == len(receiver.span_ids) == STEPS
    assert receiver.span_ids == set(journaled)
