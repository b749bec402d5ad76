import random
from collections import Counter

import pytest

from otel_agent import trace_step
from otel_agent.analysis.baseline import Profile, baseline_of
from tests.analysis.healthy_agents import WORKLOADS, Chat
from tests.support import corpus
from tests.support.guarded import kinds_of, runs_in
from tests.support.programs import ROOT
from tests.support.totals import analyse_spans

RUNS = 100
PAGE = (ROOT / "docs" / "findings.md").read_text("utf-8")


@pytest.mark.parametrize("folder", corpus.FOLDERS)
def test_in_the_corpus_only_the_looping_run_has_a_finding_and_just_one(folder):
    shows_arguments = "loop_runs" not in corpus.truth(folder)["not_in_spans"]
    found = [kinds_of(analysed.run) for analysed in analyse_spans(corpus.spans(folder))]
    assert found == [[], ["loop" if shows_arguments else "failing_tool"]]


@pytest.mark.parametrize("workload", WORKLOADS)
def test_the_published_rate_on_healthy_runs(recorded, workload):
    @trace_step(kind="agent")
    def assistant(seed):
        draw = random.Random(f"{workload.__name__} {seed}")
        workload(draw)
        Chat(draw).ask()

    for seed in range(RUNS):
        assistant(seed)
    runs = runs_in(recorded)
    assert [run.outcome for run in runs] == ["ok"] * RUNS
    alarms = sum(bool(run.findings) for run in runs)
    kinds = Counter(kind for run in runs for kind in set(kinds_of(run)))
    title = workload.__name__.replace("_", " ").capitalize()
    row = next((line for line in PAGE.splitlines() if line.startswith(f"| {title} |")), "")
    named = ", ".join(f"`{kind}`" for kind in sorted(kinds))
    assert row.endswith(f"| {alarms} | {named} |".replace("  ", " ")), kinds


def test_the_published_rate_of_unusual():
    draw = random.Random(0)

    def healthy_run():
        steps = 3 + int(draw.expovariate(1 / 4))
        tools = ["search"] + [name for name in ("fetch", "note", "write") if draw.random() < 0.4]
        usd, ms = (steps * each * draw.lognormvariate(0, 0.5) for each in (0.003, 1200))
        return Profile(steps, usd, ms, "\n".join(sorted(tools)))

    for size in (20, 100):
        baselines = [baseline_of(healthy_run() for _ in range(size)) for _ in range(100)]
        alarms = sum(bool(baseline.departures(healthy_run())) for baseline in baselines for _ in range(100))
        assert f"{alarms / 100:.1f}% with a baseline of {size} runs" in PAGE
