from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_agent.analysis.loops import LONGEST_CYCLE, LoopWatch, find_loops, finished_steps, repeats_of
from tests.support.sketches import agent, asked_for, model, nodes_of, sketch, tool


def calls(letters):
    return [tool(letter) for letter in letters]


def loops_in(*steps):
    return find_loops(nodes_of(agent(*steps)))


def refused_at(steps, repeats=3):
    """The position of the first step that a guard would not start."""
    watch = LoopWatch(repeats)
    for index, step, asker in finished_steps(nodes_of(*steps)):
        if watch.would_repeat(step, asker):
            return index
        watch.add(step, asker)
    return None


@pytest.mark.parametrize(
    ("letters", "position"),
    [
        ("AAAA", 3),
        ("XAAAA", 4),
        ("ABABABA", 6),
        ("ABCABCABCA", 9),
        ("AABAABAABA", 9),
        ("ABBAABA", 6),
        ("AAA", None),
        ("AAAB", None),
        ("AABAA", None),
        ("AAABAAA", None),
        ("AXAYAZAWA", None),
    ],
)
def test_the_call_after_three_rounds_is_refused(letters, position):
    assert refused_at(calls(letters)) == position


@pytest.mark.parametrize("repeats", [1, 2, 5, 40])
def test_any_number_of_repeats_can_be_the_limit(repeats):
    assert refused_at(calls("A" * 50), repeats) == repeats


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("ABCD", max_size=16), st.integers(1, 4))
def test_the_incremental_rule_agrees_with_its_definition(letters, repeats):
    watch = LoopWatch(repeats)
    for stop, node in enumerate(nodes_of(*calls(letters)), 1):
        suffixes = (letters[stop - length : stop] for length in range(1, stop + 1))
        shortest = next((len(each) for each in suffixes if min(Counter(each).values()) >= repeats), 0)
        assert watch.add(node.step, None) == shortest


def test_cycles_are_seen_up_to_the_stated_length():
    assert loops_in(*[tool("t", n) for n in range(LONGEST_CYCLE)] * 3)
    assert not loops_in(*[tool("t", n) for n in range(LONGEST_CYCLE + 1)] * 3)


def test_model_calls_between_do_not_matter():
    assert loops_in(*asked_for(*[tool("read", error="missing")] * 4)) == [[2, 4, 6, 8]]


def test_separate_loops_stay_apart():
    assert loops_in(*calls("AAAXBBBB")) == [[1, 2, 3], [5, 6, 7, 8]]


def test_a_fix_that_is_made_and_undone_is_a_loop():
    there_and_back = [
        tool("edit", "a"),
        tool("test", got="1 fails"),
        tool("edit", "b"),
        tool("test", got="2 fail"),
    ]
    assert len(loops_in(*there_and_back * 3)) == 1


@pytest.mark.parametrize(
    "steps",
    [
        [tool("check", got=f"{percent}%") for percent in range(10)],
        [tool("light", got=colour) for colour in ["red", "green"] * 5],
        [tool("attach", name, True) for name in "abcde"],
        [tool("read", None, error="missing")] * 5,
        [tool("read", "x", None)] * 5,
        [tool("wait", declared={"repeats_allowed": True}), tool("sleep")] * 5,
        [agent(tool("today"), name="worker", asked=job) for job in range(5)],
        [model(tokens, 1, got="positive") for tokens in (310, 330, 290, 345, 360, 362, 400)],
        [model(1000 + 400 * turn, 5, got="Noted.") for turn in range(8)],
        [model(asked="vote", got="42", start=0) for _ in range(5)],
    ],
    ids=[
        "polling",
        "polling that alternates",
        "other arguments",
        "unknown arguments",
        "unknown results",
        "exempt",
        "workers",
        "classifier",
        "dictation",
        "parallel samples",
    ],
)
def test_what_only_looks_like_a_loop(steps):
    assert refused_at(steps) is None
    assert not loops_in(*steps)


def test_hindsight_tells_a_wait_from_a_loop():
    pending, done = tool("check", got="pending"), tool("check", got="done")
    assert not loops_in(*[pending] * 6, done)
    assert not loops_in(*[pending, tool("sleep")] * 6, done)
    assert loops_in(*[pending] * 6)
    assert loops_in(*[pending] * 30, done)


def test_one_failure_is_a_loop_whichever_agent_meets_it():
    assert loops_in(*[agent(tool("read", error="missing"), name="turn", asked=turn) for turn in range(3)])


@pytest.mark.parametrize(
    "steps",
    [
        [model(100 + 9 * turn, 0, output_size=0) for turn in range(8)],
        [model(100 + 14 * turn, 6, got=["Thanks!", "You are welcome!"][turn % 2]) for turn in range(12)],
        [model(asked="give JSON", got="Sure!") for _ in range(5)],
        [sketch("turn", sender, got="Over to you") for sender in "abababab"],
        [agent(name=name, asked="task", got="not mine") for name in "abababab"],
        [agent(model(), tool(f"transfer_from_{name}"), name=name) for name in "abababab"],
    ],
    ids=["empty replies", "thanks", "same prompt", "turns", "agents", "hand-offs"],
)
def test_a_conversation_that_goes_nowhere_is_a_loop(steps):
    assert refused_at(steps) is not None
    assert len(loops_in(*steps)) == 1


def test_repeats_point_at_the_first_round():
    assert repeats_of(nodes_of(agent(*calls("XABABABY")))) == {4: 2, 5: 3, 6: 2, 7: 3}
