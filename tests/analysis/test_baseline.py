import random

import pytest

from otel_agent.analysis.baseline import MIN_RUNS, Profile, baseline_of, most_typical, profile_of
from otel_agent.analysis.findings.find import find_all
from tests.support.sketches import agent, asked_for, nodes_of, tool


def ordinary(count, seed=1):
    draw = random.Random(seed)
    return [
        Profile(draw.randint(3, 9), draw.uniform(0.01, 0.03), 4000 * draw.lognormvariate(0, 0.4), path)
        for path in draw.choices(["search", "read\nsearch"], k=count)
    ]


def test_too_few_runs_make_no_baseline():
    assert baseline_of(ordinary(MIN_RUNS - 1)) is None


def test_the_order_of_runs_does_not_matter():
    runs = ordinary(100)
    assert baseline_of(runs) == baseline_of(random.Random(2).sample(runs, len(runs)))


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (Profile(60, 0.02, 4000, "search"), "took 60 steps"),
        (Profile(5, 0.9, 4000, "search"), "cost $0.90"),
        (Profile(5, 0.02, 90_000, "search"), "lasted 1m 30s"),
        (Profile(5, 0.02, 4000, "delete_all"), "called delete_all"),
        (Profile(5, None, 4000, ""), "called no tool"),
    ],
)
def test_an_outlier_is_seen_even_among_the_runs_of_its_baseline(run, words):
    assert baseline_of([*ordinary(MIN_RUNS), run]).departures(run).startswith(words)


def test_one_more_tool_on_a_usual_path_is_not_far():
    assert not baseline_of(ordinary(50)).departures(Profile(6, 0.02, 4000, "note\nread\nsearch"))


def test_an_agent_without_habits_has_no_unusual_path():
    runs = [Profile(5, None, 10, f"tool_{n % 40}") for n in range(50)]
    assert not baseline_of(runs).departures(Profile(5, 7.0, 10, "another"))


def test_small_figures_may_vary_widely():
    baseline = baseline_of([Profile(1, 0.00001, 2, "")] * MIN_RUNS)
    assert not baseline.departures(Profile(5, 0.0005, 900, ""))


def test_a_run_that_another_finding_explains_is_not_also_unusual():
    baseline = baseline_of([profile_of(nodes_of(agent(*asked_for(tool("search")))))] * MIN_RUNS)
    long_run = nodes_of(agent(*asked_for(*(tool("search", n) for n in range(20)))))
    looping = nodes_of(agent(*asked_for(*[tool("search")] * 20)))
    assert [finding.kind for finding in find_all(long_run, baseline)] == ["unusual"]
    assert [finding.kind for finding in find_all(looping, baseline)] == ["loop"]


def test_the_typical_run_is_the_middle_one_on_the_commonest_path():
    runs = [Profile(steps, None, 1, path) for steps, path in [(9, "a"), (5, "b"), (3, "a"), (4, "a")]]
    assert most_typical(runs) == 3
