"""The program and the service are killed at random moments, and still each finished step counts once."""

import random
import time
from contextlib import ExitStack

import pytest

from otel_agent.export.journal_reader import read_new
from otel_agent.spans import names
from tests.support.exporting import running
from tests.support.programs import free_port, run_cli
from tests.support.service import RunningService

# A step's number is printed only after the step has finished.
AGENT = """
    import itertools
    items = itertools.count(int(sys.argv[1]))
    for _ in range(2000):
        with otel_agent.step("agent", kind="agent"):
            for _ in range(10):
                print(work(next(items)))
                time.sleep(0.002)
"""


@pytest.mark.parametrize(("seed", "shares_folder"), [(1, False), (2, True)])
def test_each_finished_step_is_in_stats_exactly_once(home, tmp_path, seed, shares_folder):
    """Where the service shares the folder, spans reach it both by OTLP and from the journal."""
    chance = random.Random(seed)
    port = free_port()
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}",
        "OTEL_AGENT_MAX_JOURNAL_BYTES": str(16 << 20),
    }
    finished = set()

    with ExitStack() as stack:

        def start_service():
            return stack.enter_context(
                RunningService(home if shares_folder else tmp_path / "service", "--port", port)
            )

        service = start_service()
        for life in range(6):
            with running(AGENT, life * 10**6, env=env) as program:
                finished.add(program.stdout.readline().strip())
                time.sleep(chance.uniform(0, 0.8))
                kills_service = chance.random() < 0.6
                if kills_service:
                    service.kill()
                    time.sleep(chance.uniform(0, 0.3))
                    if chance.random() < 0.5:
                        service, kills_service = start_service(), False
                        time.sleep(chance.uniform(0, 0.8))
                program.kill()
                finished.update(line[:-1] for line in program.stdout if line.endswith("\n"))
            if kills_service:
                service = start_service()

        run_cli("send", env=env)
        spans = [span for batch in read_new(home) for span in batch.spans]
        journaled = [
            span.attributes[names.TOOL_RESULT] for span in spans if names.TOOL_RESULT in span.attributes
        ]
        # A kill may fall between a step's end and its print.
        assert finished <= set(journaled) and len(journaled) <= len(finished) + 6

        # Steps that were open at a kill are known only from the journal.
        expected = [span for span in spans if shares_folder or span.end_time_unix_nano]
        stats = service.stats()
        (tool,) = stats["tools"]
        assert tool["calls"] == len({span.span_id for span in expected if span.name == "execute_tool work"})
        assert stats["spans"] == len({span.span_id for span in expected})
        assert stats["runs"]["count"] == len({span.trace_id for span in expected})
