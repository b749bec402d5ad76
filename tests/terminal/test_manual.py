import shlex

import pytest

from otel_agent.store.step_table import COLUMNS
from tests.support.docs import blocks
from tests.support.programs import ROOT
from tests.support.step_logs import StepLog, write_log
from tests.support.terminal import cli

COMMAND_LINE, FILES = ROOT / "docs" / "command-line.md", ROOT / "docs" / "files.md"


@pytest.mark.parametrize("page", [COMMAND_LINE, FILES], ids=lambda page: page.name)
def test_the_commands_in_the_manual_run(runs, tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    log = StepLog("latest", "2026-10-09T09:00:00").ask().model(messages=[{"role": "user", "content": "Hi"}])
    cli("import", write_log(tmp_path / "latest.jsonl", log.tool().answer()))
    lines = [line for block in blocks(page, "sh") for line in block.text.splitlines()]
    assert lines
    for line in lines:
        assert any(cli(*shlex.split(line)[1:]))


def test_the_manual_has_the_real_tree_and_columns(runs, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert cli("show", runs["looping"]).out.endswith(blocks(COMMAND_LINE, "text")[0].text)
    assert [column for column in COLUMNS if f"`{column}`" not in FILES.read_text("utf-8")] == []
