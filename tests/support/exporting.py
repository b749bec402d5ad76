"""Making spans for the exporter, in this process or another, and reading the journal without our reader."""

import gzip
import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager

from opentelemetry.sdk.trace import TracerProvider

from otel_agent.export.exporter import AgentSpanExporter
from otel_agent.export.processor import AgentSpanProcessor
from tests.support.programs import FAULT_NOTICE
from tests.support.tracing import strict_loads

# Long enough for a loaded machine, for a flush that should succeed.
PATIENT = 60_000

PRELUDE = """
import os, sys, time, otel_agent

@otel_agent.trace_step(kind="tool")
def work(item):
    return item
"""


class Pipeline:
    """A provider of its own, with our processor and exporter."""

    def __init__(self, *arguments, **options):
        self.exporter = AgentSpanExporter(*arguments, **options)
        self.processor = AgentSpanProcessor(self.exporter)
        self.provider = TracerProvider(shutdown_on_exit=False)
        self.provider.add_span_processor(self.processor)
        self.tracer = self.provider.get_tracer("tests")

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.provider.shutdown()

    def emit(self, *names, **attributes):
        """One run of one span for each name. Returns their trace ids."""
        spans = [self.tracer.start_span(name, attributes=attributes) for name in names]
        for span in spans:
            span.end()
        return [f"{span.context.trace_id:032x}" for span in spans]

    def flush(self, millis=PATIENT):
        return self.exporter.force_flush(millis)


def numbered(count, prefix="s"):
    return [f"{prefix}{number}" for number in range(count)]


def journal_files(home):
    return sorted([*home.glob("traces/**/*.jsonl"), *home.glob("traces/**/*.jsonl.gz")])


def journal_lines(home):
    """Each line, through a strict parser."""
    for path in journal_files(home):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            yield from map(strict_loads, file)


def journal_names(home):
    return [line["name"] for line in journal_lines(home) if line["end_time_unix_nano"] is not None]


def script(source):
    """`source`, with `otel_agent` imported and a traced tool `work(item)`."""
    return PRELUDE + textwrap.dedent(source)


@contextmanager
def running(source, *arguments, env=None):
    """`script(source)` in a process of its own, which is killed at the end if it still runs."""
    with subprocess.Popen(
        [sys.executable, "-u", "-c", script(source), *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        env={**os.environ, **(env or {})},
    ) as process:
        try:
            yield process
        finally:
            process.kill()
        assert process.stderr.closed or FAULT_NOTICE not in process.stderr.read()
