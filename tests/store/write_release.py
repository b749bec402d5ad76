"""Keep a journal and a store as this release writes them, for later releases to open.

Run `python -m tests.store.write_release` just before a release. Never change what an earlier one wrote.
"""

import gzip
import shutil
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import msgspec

from otel_agent.store.opening import STORE_FILE, open_store
from otel_agent.store.views import Filter
from tests.support.programs import ROOT, run_python

RELEASES = ROOT / "tests" / "data" / "releases"

PROGRAM = """
import os, pathlib, time
import otel_agent
from otel_agent import trace_step

@trace_step(kind="tool")
def get_weather(city):
    if city == "Atlantis":
        raise LookupError(city)
    if city == "Nowhere":
        home = pathlib.Path(os.environ["OTEL_AGENT_HOME"])
        while sum(path.read_bytes().count(b"otel_agent.writer") for path in home.rglob("*.jsonl")) < 2:
            time.sleep(0.1)
        os._exit(0)
    return {"city": city, "rain": 0.8}

@trace_step(kind="agent")
def assistant(number):
    with otel_agent.step("draft", kind="model", model="gpt-4o-mini") as step:
        step.set_usage(input_tokens=820, output_tokens=65)
        step.set_output("要帶傘。")
    otel_agent.score("helpful", 1)
    return get_weather(cities[number])

cities = ["臺北", "Atlantis", "Nowhere"]
otel_agent.configure(service_name="weather")
with otel_agent.session("chat-1", user="u7"):
    for number in range(3):
        try:
            assistant(number)
        except LookupError:
            pass
"""


def contents_of(store):
    return {
        run.id: {
            "outcome": run.outcome,
            "steps": len(store.run(run.id).steps),
            "scores": run.scores,
            "spans": store.spans(run.id),
        }
        for run in store.runs(Filter()).runs
    }


def main():
    release = RELEASES / version("otel-agent")
    shutil.rmtree(release, ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        run_python(PROGRAM, env={"OTEL_AGENT_HOME": folder}, cwd=ROOT)
        with closing(open_store(home)) as store:
            store.catch_up()
            expected = msgspec.json.encode(contents_of(store))
            store._engine.compact()  # which leaves everything in the one file
        shutil.copytree(home / "traces", release / "traces")
        (release / f"{STORE_FILE}.gz").write_bytes(gzip.compress((home / STORE_FILE).read_bytes(), mtime=0))
        (release / "expected.json").write_bytes(expected + b"\n")


if __name__ == "__main__":
    main()
