import pytest

from otel_agent.analysis.findings.case import MOST_OF_A_KIND, MOST_STEPS_NAMED
from otel_agent.analysis.findings.find import find_all
from tests.support.sketches import agent, asked_for, model, nodes_of, sketch, tool


def findings(*steps, **root):
    return find_all(nodes_of(agent(*steps, **root)))


def kinds(*steps, **root):
    return [finding.kind for finding in findings(*steps, **root)]


def plan(*steps):
    return sketch("plan", "make_plan", declared={"planned_steps": list(steps)})


def expecting(*tools, ordered=False):
    return {"expected_tools": list(tools), "expected_in_order": ordered}


def tries(pattern):
    """One call for each letter, each with new arguments: F fails."""
    return [tool("fetch", n, error="404" if letter == "F" else None) for n, letter in enumerate(pattern)]


def test_a_loop_says_what_happened_what_it_cost_and_what_to_try():
    (finding,) = findings(*asked_for(*[tool("read_file", error="no such file")] * 4))
    assert (finding.kind, finding.steps) == ("loop", [2, 4, 6, 8])
    assert finding.message == (
        "read_file was called 4 times in a row with the same arguments and error (ValueError: no such file), "
        "which took 13.0 s and $0.030; make the error say what to do instead, or set guard(max_repeats=3)."
    )


@pytest.mark.parametrize("pattern", ["FFF", ".FFF", "FFFFF.", "FFFF.FFFF.", "." * 20 + "FFFFF"])
def test_a_tool_that_keeps_failing(pattern):
    assert kinds(*tries(pattern)) == ["failing_tool"]


@pytest.mark.parametrize("pattern", ["FF", "FFF.", "F.F.F.F.F.F.", "FF.FF.FF.", "..F...F....FFF"])
def test_a_tool_that_recovers(pattern):
    assert kinds(*tries(pattern)) == []


def test_unknown_arguments_show_a_failing_tool_but_no_loop():
    assert kinds(*[tool("read", None, error="missing")] * 4) == ["failing_tool"]


def test_the_innermost_failure_is_the_one_reported():
    steps = [tool("research", n, None, tool("fetch", n, error="down"), error="down") for n in range(4)]
    (finding,) = findings(*steps)
    assert finding.message.startswith("fetch failed in 4 of 4 calls")


def test_a_loop_with_steps_inside_is_one_finding():
    assert kinds(*[tool("search", "q", "none", sketch("retrieval", "index", asked="q", got=[]))] * 4) == [
        "loop"
    ]


def test_the_same_call_later_is_repeated_work():
    (finding,) = findings(tool("search"), tool("read"), tool("search"))
    assert (finding.kind, finding.steps) == ("repeated_work", [3, 1])


@pytest.mark.parametrize(
    "steps",
    [
        [tool("read", got="old"), tool("write"), tool("read", got="new")],
        [step for n in range(5) for step in (tool("check", got=n), tool("sleep"))],
        [step for n in range(5) for step in (tool("next_page"), tool("read_page", got=n))],
        [agent(tool("settings"), tool("work", n), name="worker", asked=n) for n in range(3)],
        [tool("check", got="pending"), tool("sleep")] * 4 + [tool("check", got="done")],
        [tool("search", None), tool("read"), tool("search", None)],
        [tool("fetch", error="busy"), tool("log"), tool("fetch")],
    ],
)
def test_a_call_made_again_for_a_reason_is_not(steps):
    assert kinds(*steps) == []


@pytest.mark.parametrize(
    "error",
    [
        {"error": "no", "error_type": "UnknownTool"},
        {"error": "Unknown tool name: 'fly'. Available tools: 'walk'"},
        {"error": "Error: fly is not a valid tool, try one of [walk]."},
        {"error": "Tool fly not found in agent assistant"},
        {"error": "no", "error_type": "AI_NoSuchToolError"},
    ],
)
def test_an_invented_tool_is_one_finding_however_often_it_is_tried(error):
    assert kinds(*[tool("fly", **error)] * 4) == ["unknown_tool"]


def test_a_missing_file_is_not_an_invented_tool():
    assert kinds(tool("read", error="File tool.py not found")) == []


def test_an_oversized_result_explains_the_growth_after_it():
    growing = [model(1000), tool("dump", output_size=200_000), *(model(51_000 + 99 * n) for n in range(5))]
    assert kinds(*growing) == ["oversized_result"]


def test_what_a_tool_reads_for_itself_is_not_oversized():
    assert kinds(tool("summarise", "x", "short", tool("download", output_size=900_000))) == []


def test_context_growth():
    (finding,) = findings(*(model(2000 + 8000 * turn) for turn in range(6)))
    assert (finding.kind, finding.steps[0]) == ("context_growth", 6)
    assert "from 2,000 to 42,000 tokens over 6 model calls" in finding.message


@pytest.mark.parametrize(
    "steps",
    [
        [model(500 + 300 * turn) for turn in range(60)],
        [model(40_000 + 500 * turn) for turn in range(10)],
        [model(2000 + 8000 * turn, cached=8000 * turn) for turn in range(6)],
        [model(tokens) for tokens in (900, 45_000, 3000, 60_000, 1200, 80_000)],
    ],
    ids=["long chat", "large from the start", "cached", "separate documents"],
)
def test_large_prompts_that_are_not_growth(steps):
    assert kinds(*steps) == []


def test_truncated_output():
    assert kinds(model(finish_reason="length")) == ["truncated_output"]
    assert kinds(model(finish_reason="stop"), model(output_tokens=1, finish_reason="length")) == []


def test_plan_drift_names_what_was_skipped_and_what_was_added():
    (finding,) = findings(plan("search", "book"), tool("search"), tool("browse"))
    assert (finding.kind, finding.steps) == ("plan_drift", [3, 1])
    assert "skipped book and spent 1.00 s on browse" in finding.message


@pytest.mark.parametrize(
    "steps",
    [
        [plan("search", "book"), *asked_for(tool("search", 1), tool("search", 2), tool("book"))],
        [plan("search", "book"), tool("search"), plan("search", "apologise"), sketch("step", "apologise")],
        [plan("research"), sketch("step", "research", tool("browse"))],
        [plan("Search for flights", "Tell the user"), tool("search"), tool("lookup")],
        [plan("查詢天氣", "回答"), tool("get_weather")],
    ],
    ids=["followed", "planned again", "inside a planned step", "prose", "Chinese prose"],
)
def test_a_plan_that_was_kept_or_cannot_be_checked(steps):
    assert kinds(*steps) == []


@pytest.mark.parametrize(
    ("steps", "declared", "words"),
    [
        ([model()], expecting("a"), "without calling a"),
        ([tool("a", error="down")], expecting("a"), "without a successful call of a"),
        ([tool("a")], expecting("a", "a"), "without another call of a"),
        ([tool("b"), tool("a")], expecting("a", "b", ordered=True), "in another order"),
    ],
)
def test_unmet_expectations(steps, declared, words):
    (finding,) = findings(*steps, declared=declared)
    assert finding.kind == "unmet_expectation"
    assert words in finding.message


def test_met_expectations():
    assert kinds(tool("b"), tool("a"), declared=expecting("a", "b")) == []
    assert kinds(tool("a"), tool("x"), tool("b"), declared=expecting("a", "b", ordered=True)) == []


@pytest.mark.parametrize("root", [{"end": None}, {"ending": "stopped"}, {"error": "crash"}])
def test_a_run_that_did_not_reach_its_end_is_not_blamed_for_what_it_left_undone(root):
    assert kinds(plan("a", "b"), declared=expecting("a"), **root) == []


def test_a_guard_speaks_once_from_the_step_that_it_refused():
    stop = {"declared": {"guard_reason": "max_steps", "guard_message": "Enough."}, "ending": "stopped"}
    (finding,) = findings(model(), tool("search", **stop), **stop)
    assert (finding.kind, finding.message, finding.steps) == ("guardrail", "Enough.", [2, 0])


def test_findings_stay_small_and_on_one_line_whatever_the_run_did():
    steps = [tool(f"t{n}\n\x1b[2J" + "x" * 999, error="bad\n" * 50) for n in range(20) for _ in range(300)]
    found = findings(*steps)
    assert len(found) == MOST_OF_A_KIND
    for finding in found:
        assert len(finding.steps) == MOST_STEPS_NAMED
        assert finding.message.isprintable() and len(finding.message) < 400
