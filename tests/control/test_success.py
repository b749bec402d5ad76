import asyncio
import gc
from decimal import Decimal

import numpy
import pytest

from otel_agent import UserError, expect, guard, progress, run_id, score, set_plan, step, trace_step
from otel_agent.spans.step import Score
from otel_agent.tracing.steering import process_steerers
from tests.support.guarded import kinds_of, runs_in, the_run


@trace_step(kind="tool", on_error="return")
def search(query="rain"):
    assert query


@trace_step("book_flight", kind="tool")
def book():
    return "booked"


@trace_step(kind="agent")
def assistant(*work):
    for each in work:
        each()
    return run_id()


def test_a_run_that_misses_an_expected_tool_has_failed(recorded):
    assistant(lambda: expect(tools=["search", book]), search, book)
    assistant(lambda: expect(tools=["search", book]), search)
    assistant(lambda: expect("search"), lambda: search(""))
    assistant(lambda: expect([search, book], ordered=True), book, search)
    runs = runs_in(recorded)
    assert [run.outcome for run in runs] == ["ok", "failed", "failed", "failed"]
    assert "without calling book_flight" in runs[1].error


def test_a_second_expectation_does_not_replace_the_first(recorded):
    assistant(lambda: expect(book), lambda: expect(search), search)
    assert kinds_of(the_run(recorded)) == ["unmet_expectation"]


def test_an_expectation_in_a_guards_block_covers_the_agent_in_it(recorded):
    with guard():
        expect(book)
        assistant(search)
    assert (the_run(recorded).outcome, the_run(recorded).agent) == ("failed", "assistant")


def test_outside_a_run_nothing_is_raised_and_the_loss_is_said(recorded, caplog):
    expect("search")
    score("helpful", 1)
    assert caplog.text.count("outside any run") == 2
    assert recorded.spans() == []


def test_all_of_it_is_harmless_with_tracing_off(monkeypatch, caplog):
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    said = []
    work = (lambda: expect(book), lambda: set_plan([search]), search, lambda: said.append(progress()))
    assert assistant(*work, lambda: score("helpful", 1)) is None
    score("helpful", 1, run="last")
    assert (said, caplog.text) == (["Done: search\nNext: nothing; the plan is complete"], "")


def test_progress_follows_the_plan(recorded):
    said = []

    @trace_step(kind="plan")
    def make_plan():
        set_plan(["search", "Book flight to Oslo", "confirm"])

    def ask():
        with step("ask", kind="model"):
            said.append(progress())

    assistant(ask, make_plan, ask, lambda: search(""), ask, search, book, ask)
    fresh = "Done: nothing yet\nNext: search\nThen: Book flight to Oslo; confirm"
    assert said == ["", fresh, fresh, "Done: search; Book flight to Oslo\nNext: confirm"]
    (finding,) = the_run(recorded).findings
    assert (finding.kind, "skipped confirm" in finding.message) == ("plan_drift", True)


def test_runs_at_the_same_time_have_their_own_plans_and_leave_nothing_behind():
    @trace_step(kind="agent")
    async def agent(first, second):
        set_plan([first, second])
        await asyncio.sleep(0)
        first()
        await asyncio.sleep(0)
        return progress()

    async def main():
        return await asyncio.gather(agent(search, book), agent(book, search))

    assert asyncio.run(main()) == ["Done: search\nNext: book_flight", "Done: book_flight\nNext: search"]
    gc.collect()
    assert process_steerers == []


def test_a_plan_under_a_guard_alone():
    with guard():
        with step("make_plan", kind="plan"):
            set_plan([search, book])
        search()
        assert progress() == "Done: search\nNext: book_flight"


def test_scores_during_a_run_and_later(recorded):
    id_ = assistant(search, lambda: score("grounded", True))
    before = the_run(recorded)
    score("helpful", numpy.float32(0.5), note="Mail ann@example.com", run=id_)
    score("tone", "curt", run=id_[:8])
    score("refund", Decimal("2.5"), run="last")
    score("review", note="Fine.", run=id_)
    run = the_run(recorded)
    assert [(each.name, each.value, each.label) for each in run.scores] == [
        ("grounded", 1, None),
        ("helpful", 0.5, None),
        ("tone", None, "curt"),
        ("refund", 2.5, None),
        ("review", None, None),
    ]
    assert run.scores[1].note.startswith("Mail [masked:")
    assert (run.outcome, run.steps, run.duration_ms) == ("ok", 1, before.duration_ms)


def test_a_score_in_a_guards_block_after_its_agent(recorded):
    with guard(max_steps=1):
        assistant(search)
        score("helpful", 1)
    assert (the_run(recorded).outcome, the_run(recorded).scores) == ("ok", [Score("helpful", 1)])


@pytest.mark.parametrize("value", [float("nan"), None, [1]])
def test_a_value_that_is_no_score_does_not_break_the_run(recorded, caplog, value):
    assistant(lambda: score("helpful", value))
    assert the_run(recorded).scores == []
    assert "is not kept" in caplog.text


def test_scoring_a_run_that_is_not_there():
    assistant()
    with pytest.raises(UserError, match="zzzz"):
        score("helpful", 1, run="zzzz")
