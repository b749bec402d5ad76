"""The run tree, its totals and its outcome."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_agent.analysis.summary import analyse
from otel_agent.spans.prices import Prices
from otel_agent.spans.step import Declared, Score, Step
from otel_agent.spans.usage import Usage

MS = 1_000_000


def step(span_id, parent="root", kind="step", start=1, end=9, **facts):
    return Step(span_id, parent, kind, span_id, start * MS, end and end * MS, **{"service": "app", **facts})


def root(end=10, **facts):
    return step("root", None, "agent", 0, end, **facts)


def model(span_id, model="gpt-4o-mini", usage=Usage(1_000_000, 0), **facts):  # noqa: B008
    return step(span_id, kind="model", model=model, usage=usage, **facts)


def analysed(*steps):
    return analyse("trace", steps, Prices(), is_alive=lambda writer: writer == "alive")


def test_numbering_is_preorder_with_siblings_by_start():
    steps = step("late", start=5), step("inner", "early", start=8), step("early", start=2), root()
    result = analysed(*steps)
    assert [(node.number, node.depth, node.step.name) for node in result.nodes] == [
        (0, 0, "root"),
        (1, 1, "early"),
        (2, 2, "inner"),
        (3, 1, "late"),
    ]
    assert (result.run.steps, result.run.spans, result.run.duration_ms) == (3, 4, 10)
    assert [node.number for node in analysed(step("lone", None, "tool")).nodes] == [1]


def test_a_score_adds_nothing_else():
    score = step("score", kind="score", start=900, end=900, declared=Declared(score=Score("helpful", 1)))
    run = analysed(root(), score).run
    assert (run.scores, run.spans, run.steps, run.duration_ms) == ([Score("helpful", 1)], 1, 0, 10)
    assert analysed(score).nodes == []


STOP = Declared(guard_reason="max_steps", guard_message="Too many steps.")
WARNING = Declared(guard_reason="max_steps", guard_message="Too many steps.", guard_warn_only=True)
EXPECTING = Declared(expected_tools=["search"])


@pytest.mark.parametrize(
    ("outcome", "steps"),
    [
        ("ok", [root(), step("handled", kind="tool", failed=True)]),
        ("ok", [root(), step("warned", declared=WARNING)]),
        ("ok", [root(), step("its parent was lost", "lost")]),
        ("ok", [step("entry", "elsewhere", remote_parent=True), step("child", "entry")]),
        ("failed", [step("entry", "elsewhere", remote_parent=True, failed=True)]),
        ("failed", [root(failed=True)]),
        ("failed", [root(declared=EXPECTING)]),
        ("stopped", [root(failed=True), step("refused", declared=STOP)]),
        ("stopped", [root(ending="stopped")]),
        ("cancelled", [root(ending="cancelled")]),
        ("interrupted", [root(ending="interrupted", declared=EXPECTING)]),
        ("running", [root(None, writer="alive", declared=EXPECTING)]),
        ("incomplete", [root(None, writer="dead")]),
        ("incomplete", [step("child")]),
        ("incomplete", [step("child"), step("entry", "elsewhere", service="other", remote_parent=True)]),
    ],
)
def test_outcome(outcome, steps):
    assert analysed(*steps).run.outcome == outcome


def test_a_run_says_what_ended_it_or_where_it_was():
    assert (
        analysed(root(failed=True, error_type="KeyError", error_message="'x'")).run.error == "KeyError: 'x'"
    )
    assert analysed(root(), step("refused", declared=STOP)).run.error == "Too many steps."
    assert analysed(root(None), step("search", end=None), step("done", start=5)).run.open_step == "search"
    assert analysed(model("orphan")).run.name == "app"


def test_unknown_is_never_zero():
    run = analysed(root(), model("private", "acme-1"), model("silent", usage=None)).run
    assert (run.model_calls, run.cost_usd, run.unpriced_calls) == (2, None, 2)
    assert analysed(root(), model("silent", usage=None)).run.usage is None
    assert (analysed(root()).run.usage, analysed(root()).run.cost_usd) == (Usage(), 0)


def test_a_call_that_failed_unanswered_is_not_unpriced():
    run = analysed(root(), model("refused", usage=None, failed=True), model("answered")).run
    assert (run.model_calls, run.cost_usd, run.unpriced_calls) == (2, pytest.approx(0.15), 0)


def test_replayed_steps_add_nothing():
    replayed = model("m", replayed=True), step("t", kind="tool", failed=True, replayed=True)
    run = analysed(root(declared=Declared(replay_source="source")), *replayed).run
    assert (run.model_calls, run.tool_calls, run.tool_errors, run.usage, run.cost_usd) == (
        0,
        0,
        0,
        Usage(),
        0,
    )
    assert (run.steps, run.replay_of) == (2, "source")


def test_a_hosted_agents_usage_counts():
    run = analysed(root(model="gpt-4o-mini", usage=Usage(1_000_000, 0))).run
    assert (run.agent, run.model_calls, run.cost_usd) == ("root", 1, pytest.approx(0.15))


# At these sizes, recursion fails and quadratic work outlasts the test's time limit.
@pytest.mark.parametrize("kind", ["step", "model", "tool"])
@pytest.mark.parametrize("closed", [False, True])
def test_a_deep_chain_or_a_cycle(kind, closed):
    size = 20_000
    steps = [step(str(n), str(n - 1), kind, n, 2 * size - n, emitter=str(n)) for n in range(size)]
    for each in steps:
        each.name = "same"
    steps[0].parent_id = str(size - 1) if closed else None
    nodes = analysed(*steps).nodes
    assert sum(1 + len(node.twin_ids) for node in nodes) == size


def test_a_huge_fan_out_seen_twice():
    size = 20_000
    calls = [
        model(f"{emitter}{n}", start=n + inset, end=3 * size + n - inset, emitter=emitter)
        for n in range(size)
        for emitter, inset in (("a", 0), ("b", 2))
    ]
    assert analysed(root(), *calls).run.model_calls == size


ANY_STEP = st.fixed_dictionaries(
    {
        "parent": st.none() | st.integers(0, 12).map(str),
        "kind": st.sampled_from(["model", "model", "tool", "agent", "step"]),
        "start": st.integers(0, 5),
        "end": st.none() | st.integers(1, 9),
        "emitter": st.sampled_from(["a", "b", "otel_agent"]),
        "failed": st.booleans(),
        "is_report": st.booleans(),
        "call_id": st.sampled_from([None, "r1", "r2"]),
        "usage": st.sampled_from([None, Usage(10, 1), Usage(20, 2)]),
    }
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(ANY_STEP, min_size=1, max_size=12), st.randoms())
def test_any_steps_make_one_tree_whatever_their_order(facts, chance):
    steps = [step(str(number), **each) for number, each in enumerate(facts)]
    result = analysed(*steps)
    placed = [span_id for node in result.nodes for span_id in (node.step.span_id, *node.twin_ids)]
    assert sorted(placed) == sorted(each.span_id for each in steps)
    chance.shuffle(steps)
    assert analysed(*steps) == result
