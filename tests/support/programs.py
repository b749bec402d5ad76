"""Running real programs and waiting for them."""

import os
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]

# Where `make tools` puts Jaeger and the other programs that tests need.
TOOLS = Path(os.environ.get("TEST_TOOLS") or Path.home() / ".cache" / "otel-agent")

FAULT_NOTICE = "otel-agent failed while"


def run(*command, check=True, env=None, **options):
    done = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        encoding="utf-8",
        env={**os.environ, **(env or {})},
        timeout=240,
        **options,
    )
    assert FAULT_NOTICE not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def run_python(source, *arguments, **options):
    return run(sys.executable, "-c", textwrap.dedent(source), *arguments, **options)


def run_cli(*arguments, **options):
    return run(sys.executable, "-m", "otel_agent", *arguments, **options)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, timeout=60):
    """Return what `check` returns, once that is true."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"still not true after {timeout} s"
        time.sleep(0.05)
    return result
