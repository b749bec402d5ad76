import pytest

from tests.support.step_logs import StepLog, write_log
from tests.support.terminal import cli


@pytest.fixture
def runs(tmp_path):
    """The ids of a healthy run, a later one that loops, and a last one that died in a tool."""
    died = StepLog("died", "2026-10-03T09:00:00").ask().model().add("tool_call", tool="search")
    looping = StepLog("looping", "2026-10-02T09:00:00").looping(25)
    cli("import", write_log(tmp_path / "steps.jsonl", StepLog("healthy").healthy(), looping, died))
    return {run["session"]: run["id"] for run in cli("runs", "--json").json["runs"]}
