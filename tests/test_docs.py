import re
import sys

import pytest

from tests.support.docs import PAGES, blocks
from tests.support.model_server import ModelServer
from tests.support.programs import ROOT, run


def script_of(page):
    return "\n".join(block.text for block in blocks(page, "python") if not block.run_by)


@pytest.mark.parametrize("page", [page for page in PAGES if script_of(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    (tmp_path / "example.py").write_text(script_of(page), "utf-8")
    with ModelServer() as server:
        done = run(sys.executable, "example.py", cwd=tmp_path, env=server.env)
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_the_tests_that_run_other_examples_exist(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", page.read_text("utf-8"))
    targets = [page.parent / link for link in links]
    targets += [ROOT / block.run_by for block in blocks(page, "python") if block.run_by]
    assert [target for target in targets if not target.exists()] == []
