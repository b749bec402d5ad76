"""Each real call counts once, and no two real calls become one."""

from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_agent.analysis.tree import build_tree
from otel_agent.analysis.twins.merge import distinct_calls
from otel_agent.spans.step import Step
from otel_agent.spans.usage import Usage

MS = 1_000_000
OURS = "otel_agent"
LONG_ID = "msg_" + "0123456789abcdef" * 2


def step(span_id, parent, kind, start=0, end=100, emitter="a", name=None, **facts):
    return Step(
        span_id, parent, kind, name or span_id, start * MS, end and end * MS, emitter=emitter, **facts
    )


def model(span_id, parent="root", start=0, end=100, emitter="a", used=(100, 10), model="gpt-4o", **facts):
    return step(
        span_id, parent, "model", start, end, emitter, model=model, usage=used and Usage(*used), **facts
    )


def tool(span_id, parent="root", start=0, end=100, emitter="a", name="search", **facts):
    return step(span_id, parent, "tool", start, end, emitter, name, **facts)


def tree(*steps):
    return build_tree([step("root", None, "agent", 0, 10**6), *steps])


def used(*steps):
    """The input tokens of each model call."""
    calls = [node.step for node in tree(*steps) if node.step.kind == "model"]
    return [call.usage and call.usage.input_tokens for call in calls]


def tools(*steps):
    return [node.step for node in tree(*steps) if node.step.kind == "tool"]


@pytest.mark.parametrize("parent", ["outer", "between", "root", "uncle"])
def test_a_twin_may_be_a_child_a_sibling_or_a_cousin(parent):
    others = step("between", "outer", "step", 5, 95), step("uncle", "root", "step", 5, 95)
    assert used(model("outer"), model("inner", parent, 10, 90, "b"), *others) == [100]


def test_the_inner_span_is_believed_and_the_outer_fills_its_gaps():
    outer = model("outer", used=(100, 11, 64), call_id="r1", provider="openai")
    [call] = distinct_calls([outer, model("inner", "root", 10, 90, "b", call_id="r1")])
    assert (call.span_id, call.usage, call.provider) == ("outer", Usage(100, 10, 64), "openai")


def test_an_outer_span_that_adds_the_cache_again_is_not_believed():
    assert used(model("outer", used=(164, 10, 64)), model("inner", "outer", 1, 99, "b", (100, 10, 64))) == [
        100
    ]


@pytest.mark.parametrize("call_id", [None, "chatcmpl-mock", LONG_ID])
def test_parallel_identical_calls_stay_apart(call_id):
    calls = [model(f"m{n}", "root", n, 100 - n, call_id=call_id) for n in range(40)]
    twins = [model(f"t{n}", "root", n + 1, 99 - n, "b", call_id=call_id) for n in range(40)]
    assert len(used(*calls)) == len(used(*calls, *twins)) == 40


@pytest.mark.parametrize(
    "other",
    [
        model("other", "root", 10, 90, "b", call_id="resp_2"),
        model("other", "root", 10, 90, "b", used=(300, 30)),
        model("other", "root", 10, 90, "b", used=None, model="o3"),
        model("other", "root", 10, 90, "b", used=None, failed=True),
        model("other", "root", 10, 90, "b", service="elsewhere"),
        model("other", "root", 50, 150, "b"),
        model("other", "root", 101, 190, "b", call_id="resp_1"),
        model("other", "root", 10, 90, "a", model="o3", call_id="resp_1", span_name="chat o3"),
    ],
)
def test_look_alikes_of_two_emitters_stay_apart(other):
    assert len(used(model("one", call_id="resp_1"), other)) == 2


def test_a_providers_id_pairs_spans_whose_clocks_disagree():
    late = model("late", "root", 500, 590, "b", call_id=LONG_ID, service="gateway")
    assert used(model("one", call_id=LONG_ID), late) == [100]


def test_a_wrapper_around_retries_adds_no_call_and_loses_none():
    failed = model("try1", "ours", 1, 40, used=None, failed=True)
    wrapper = model("ours", emitter=OURS)
    assert used(wrapper, failed, model("try2", "ours", 50, 99)) == [None, 100]
    assert used(wrapper, failed, model("try2", "ours", 50, 99, used=None)) == [None, 100]
    # The fallback to a client that nothing instruments is seen by the wrapper alone.
    assert used(wrapper, failed) == [100, None]


@pytest.mark.parametrize("stated", [None, (100, 10), (200, 20), (300, 30)])
def test_a_wrapper_may_state_one_reply_or_the_sum(stated):
    inner = model("m1", "w2", 2, 40, call_id="r1"), model("m2", "w2", 50, 98, used=(200, 20), call_id="r2")
    wrappers = model("w1", emitter=OURS, used=stated), model("w2", "w1", 1, 99, OURS, stated)
    assert used(*wrappers, *inner) == [100, 200]


def test_a_call_made_within_another_is_its_own():
    outer = model("ask", emitter=OURS)
    assert used(outer, model("summarise", "ask", 1, 20, OURS, (900, 50))) == [100, 900]
    assert used(outer, model("embed", "ask", 1, 20, "b", (7, 0), None, embedding=True)) == [100, 7]
    assert used(outer, tool("t", "ask", 10, 90), model("sub", "t", 20, 80, "b")) == [100, 100]


def test_a_report_completes_its_request():
    requests = [model(f"q{n}", "root", n, n + 10, used=None) for n in range(3)]
    reports = [model(f"r{n}", "root", 50 + n, 50 + n, is_report=True) for n in range(2)]
    assert used(*requests, *reports) == [None, 100, 100]


def test_usage_repeated_by_agents_is_dropped_unless_nothing_else_states_it():
    agent = step("agent", "root", "agent", usage=Usage(100, 10))
    assert used(agent, model("m", "agent", 1, 99)) == used(agent, model("m", "root", 1, 99)) == [100]
    assert used(agent, step("hosted", "agent", "agent", 1, 99, usage=Usage(100, 10))) == [100]
    assert not any(node.step.usage for node in tree(agent, model("m", "agent")) if node.step.kind != "model")


@pytest.mark.parametrize("parent", ["theirs", "root"])
def test_a_tool_seen_twice_is_ours_and_keeps_an_error_that_the_framework_hid(parent):
    ours = tool("ours", parent, 10, 90, OURS, failed=True, error_type="KeyError")
    nodes = tree(tool("theirs"), ours, step("helper", "ours", "step", 20, 30))
    assert [(node.number, node.depth, node.step.span_id, node.twin_ids) for node in nodes[1:]] == [
        (1, 1, "ours", ["theirs"]),
        (2, 2, "helper", []),
    ]
    assert (nodes[1].step.failed, nodes[1].step.error_type) == (True, "KeyError")


def test_a_stop_is_no_tool_error_though_the_framework_says_so():
    [call] = tools(tool("theirs", failed=True), tool("ours", "theirs", 1, 99, OURS, ending="stopped"))
    assert (call.failed, call.ending) == (False, "stopped")


def test_tools_within_tools():
    assert len(tools(tool("one"), tool("recursion", "one", 10, 90))) == 2
    assert len(tools(tool("one"), tool("helper", "one", 10, 90, OURS, "fetch"))) == 2
    assert len(tools(tool("one"), tool("try1", "one", 1, 40, OURS), tool("try2", "one", 50, 90, OURS))) == 2
    renamed = tool("renamed", "one", 1, 99, OURS, "do_search", input_digest=5)
    assert [call.name for call in tools(tool("one", input_digest=5), renamed)] == ["search"]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    calls=st.lists(st.tuples(st.integers(0, 30), st.integers(20, 60), st.integers(1, 2)), max_size=12),
    layers=st.lists(st.tuples(st.booleans(), st.booleans(), st.booleans()), min_size=1, max_size=3),
    chance=st.randoms(),
)
def test_any_calls_seen_by_any_instrumentors_count_once(calls, layers, chance):
    """Each instrumentor nests or not, and states ids and usage or not; the innermost states usage."""
    steps, ids = [], count()
    for number, (start, length, size) in enumerate(calls):
        parent = "root"
        for depth, (nests, has_id, has_usage) in enumerate(layers):
            tokens = (size * 100, size) if has_usage or depth == len(layers) - 1 else None
            times = start + 2 * depth, start + length - 2 * depth
            call_id = f"resp_{number}" if has_id else None
            seen = model(
                str(next(ids)), parent if nests else "root", *times, str(depth), tokens, call_id=call_id
            )
            steps.append(seen)
            parent = seen.span_id
    chance.shuffle(steps)
    assert sorted(used(*steps), key=str) == sorted(size * 100 for *_, size in calls)


def test_twins_from_two_callbacks_may_be_staggered():
    assert used(model("first", end=900), model("second", "root", 3, 905, "b")) == [100]
    assert len(tools(tool("first", end=900), tool("second", "root", 3, 905, "b"))) == 1


@pytest.mark.parametrize(
    ("one", "other", "calls"),
    [("Xk3aaOqZ", "9bQfaJ2m", 2), ("cmpl-1", "chatcmpl-1", 1), ("lc_run--1", "chatcmpl-1", 1)],
)
def test_ids_keep_calls_apart_only_if_they_are_of_one_sort(one, other, calls):
    assert len(used(model("a", call_id=one), model("b", "root", 10, 90, "b", call_id=other))) == calls
