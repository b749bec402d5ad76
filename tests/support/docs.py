"""The examples in the manual."""

import re
from typing import NamedTuple

from tests.support.programs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_BLOCK = re.compile(r"(?:^<!-- run by: (\S+) -->\n+)?^```(\w*)\n(.*?)^```$", re.M | re.S)


class Block(NamedTuple):
    run_by: str
    language: str
    text: str


def blocks(page, language):
    found = [Block(*parts) for parts in _BLOCK.findall(page.read_text("utf-8"))]
    return [block for block in found if block.language == language]
