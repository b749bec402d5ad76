"""Follows docs/tutorial.md, on the real `openai` client and a model that never answers the same twice."""

import json
import os
import shlex
import sys
import uuid
from pathlib import Path

from tests.support.docs import blocks
from tests.support.model_server import ModelServer, Reply, ToolCall
from tests.support.programs import ROOT, run, run_cli

PAGE = ROOT / "docs" / "tutorial.md"


def fickle_model(request):
    last = request.tool_results[-1] if request.tool_results else ""
    flourish = uuid.uuid4().hex[:6]
    if "milk" in last:
        return f"You need {last}. ({flourish})"
    if len(request.tool_results) == 4:
        return f"Your list is empty. ({flourish})"
    path = "shopping.md" if "shopping.md" in last else "shopping.txt"
    return Reply(f"Let me look. ({flourish})", [ToolCall("read_file", {"path": path})])


def test_from_a_bad_run_to_a_regression_test(tmp_path):
    agent, regression_test = (block.text for block in blocks(PAGE, "python"))
    first_run, reproduce, try_fix, compare, export, check = (block.text for block in blocks(PAGE, "sh"))
    old_line, new_line = (line[1:] for line in blocks(PAGE, "diff")[0].text.splitlines())
    env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def follow(commands, **options):
        lines = commands.replace("4bf92f35", bad_id).splitlines()
        return [run(*shlex.split(line), cwd=tmp_path, env=env, **options).stdout for line in lines]

    bad_id = ""
    (tmp_path / "agent.py").write_text(agent)
    with ModelServer(fickle_model) as server:
        env |= server.env
        bad_answer, tree = follow(first_run)
    assert bad_answer.startswith("Your list is empty.")
    assert "loop" in tree
    bad_id = json.loads(run_cli("runs", "--json").stdout)["runs"][0]["id"][:8]

    replayed_answer, history = follow(reproduce)
    assert replayed_answer == bad_answer
    sent = [
        {key: item for key, item in one.items() if item is not None} for one in server.requests[1].messages
    ]
    assert json.loads(history) == sent

    (tmp_path / "agent.py").write_text(agent.replace(old_line, new_line))
    with ModelServer(fickle_model) as server:
        env |= server.env
        assert follow(try_fix)[0].startswith("You need milk, eggs.")
    assert len(server.requests) == 2

    (difference,) = follow(compare)
    assert "step 2" in difference
    assert "the files are shopping.md" in difference

    follow(export)
    (tmp_path / "test_agent.py").write_text(regression_test)
    assert "1 passed" in follow(check)[0]

    (tmp_path / "agent.py").write_text(agent)
    assert "ReplayMismatch" in follow(check, check=False)[0]
