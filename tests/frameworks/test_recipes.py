"""Each recipe in docs/frameworks.md is part of an example, and each example runs on the real framework."""

import re

import pytest

from tests.frameworks.recorder import RECIPES, play
from tests.support.missing import skip_for_missing
from tests.support.programs import ROOT
from tests.support.totals import analyse_spans, assert_matches

RECIPE = re.compile(r"\]\(\.\./examples/frameworks/(with_\S+)\).*?```\w+\n(.*?)```", re.DOTALL)


def test_the_docs_quote_the_examples():
    quoted = dict(RECIPE.findall((ROOT / "docs" / "frameworks.md").read_text(encoding="utf-8")))
    assert quoted.keys() == {scenario.program.name for scenario in RECIPES.values()}
    for scenario in RECIPES.values():
        lines = scenario.program.read_text(encoding="utf-8").splitlines()
        assert set(quoted[scenario.program.name].splitlines()) <= set(lines), scenario.program.name


@pytest.mark.parametrize("name", RECIPES)
def test_recipe(name, tmp_path):
    if not RECIPES[name].is_installed:
        skip_for_missing("The agent frameworks are not installed; run `make tools`.")
    spans, truth = play(RECIPES[name], tmp_path)
    assert_matches(spans, truth)
    runs = [analysed.run for analysed in analyse_spans(spans)]
    assert [(run.agent, run.outcome) for run in runs] == [("assistant", ended) for ended in truth["outcomes"]]
