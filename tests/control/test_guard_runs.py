"""How a guard's block is recorded, and how a stop leaves it."""

import asyncio
import inspect
import itertools
from contextlib import suppress

import pytest

from otel_agent import GuardrailExceeded, flush, guard, replay, run_id, trace_step
from otel_agent.tracing.relay import relay
from tests.support.guarded import kinds_of, runs_in, the_run


@trace_step(kind="tool")
def read_file(path):
    raise FileNotFoundError(path)


@trace_step(kind="tool")
def look(thing):
    return "nothing"


@trace_step(kind="agent")
def assistant(tries=25):
    for _ in range(tries):
        with suppress(Exception):
            read_file("notes.txt")


def test_a_guard_around_one_agent_adds_no_step_of_its_own(recorded):
    with guard(max_steps=9):
        assistant(1)
        relay.processor.announce_open_spans()
    assert '"name":"guard"' not in recorded.text()
    assert recorded.one("assistant")["parent_span_id"] is None
    assert (the_run(recorded).outcome, the_run(recorded).spans) == ("ok", 2)


def test_nor_does_one_around_a_single_plain_step_show(recorded):
    with guard(max_steps=9):
        trace_step("main")(lambda: look("keys"))()
    run = the_run(recorded)
    assert (run.name, run.outcome, run.steps) == ("main", "ok", 1)


def test_a_stopped_run(recorded):
    with pytest.raises(GuardrailExceeded) as caught, guard(max_repeats=3):
        assistant()
    run = the_run(recorded)
    assert (run.id, run.name, run.outcome) == (caught.value.run_id, "assistant", "stopped")
    assert (run.tool_calls, run.error, kinds_of(run)) == (3, str(caught.value), ["loop", "guardrail"])
    assert recorded.one("assistant")["status"] == "unset"
    assert "assistant" in [entry.name for entry in caught.traceback]


def test_top_level_steps_make_one_run(recorded):
    with pytest.raises(GuardrailExceeded), guard(max_steps=3):
        for number in itertools.count():
            look(number)
    run = the_run(recorded)
    assert (run.name, run.outcome, run.tool_calls) == ("guard", "stopped", 3)
    assert run_id() is None


def test_several_agents_make_one_run(recorded):
    with pytest.raises(GuardrailExceeded), guard(max_steps=2):
        assistant(1)
        assistant(1)
        look("keys")
    assert (the_run(recorded).agent, the_run(recorded).outcome) == ("assistant", "stopped")


def test_a_guard_inside_an_agent_stops_its_run(recorded):
    @trace_step(kind="agent")
    def careful():
        with suppress(GuardrailExceeded), guard(max_steps=0):
            look("keys")
        return "Sorry."

    assert careful() == "Sorry."
    assert the_run(recorded).outcome == "stopped"


def test_an_error_in_the_block_is_left_alone_and_fails_the_run(recorded):
    error = KeyError("mine")
    with pytest.raises(KeyError) as caught, guard(max_steps=5):
        look("keys")
        raise error
    assert caught.value is error
    assert the_run(recorded).outcome == "failed"


def test_a_stop_that_a_framework_turned_into_its_own_error_is_still_a_stop():
    with pytest.raises(GuardrailExceeded) as caught, guard(max_steps=0):
        try:
            look("keys")
        except BaseException as error:
            raise RuntimeError("the graph failed") from error
    assert isinstance(caught.value.__cause__, RuntimeError)


@pytest.mark.parametrize("error", [KeyboardInterrupt, SystemExit, asyncio.CancelledError])
def test_an_interruption_after_a_stop_keeps_its_meaning(error):
    with pytest.raises(error), guard(max_steps=0):
        try:
            look("keys")
        finally:
            raise error


def test_a_stop_comes_out_of_a_task_group(recorded):
    @trace_step(kind="tool")
    async def fetch(number):
        await asyncio.sleep(30)

    @guard(max_steps=2)
    async def crawl():
        async with asyncio.TaskGroup() as group:
            for number in range(5):
                group.create_task(fetch(number))

    assert inspect.iscoroutinefunction(crawl)
    with pytest.raises(GuardrailExceeded):
        asyncio.run(crawl())
    assert (the_run(recorded).name, the_run(recorded).outcome) == ("crawl", "stopped")


@pytest.mark.parametrize("guard_is_outermost", [True, False])
def test_each_call_of_a_decorated_function_is_a_run(recorded, guard_is_outermost):
    def search(times: int = 1) -> None:
        for number in range(times):
            look(number)

    limit, traced = guard(max_steps=2), trace_step(kind="agent")
    decorated = limit(traced(search)) if guard_is_outermost else traced(limit(search))
    assert inspect.signature(decorated) == inspect.signature(search)
    decorated(2)
    decorated(2)
    with pytest.raises(GuardrailExceeded):
        decorated(3)
    assert [(run.name, run.outcome) for run in runs_in(recorded)] == [
        ("search", outcome) for outcome in ("ok", "ok", "stopped")
    ]


def test_a_generator_is_guarded_and_its_caller_is_not(recorded):
    @guard(max_steps=2)
    @trace_step(kind="agent")
    def answers():
        for number in itertools.count():
            yield look(number)

    with pytest.raises(GuardrailExceeded) as caught:
        for _ in answers():
            look("the caller's own")
    assert caught.value.spent.steps == 2
    assert [run.outcome for run in runs_in(recorded)] == ["stopped", "ok", "ok"]


def test_an_async_generator_is_guarded(recorded):
    @guard(max_steps=2)
    async def answers():
        for number in itertools.count():
            yield look(number)

    async def read_all():
        return [answer async for answer in answers()]

    with pytest.raises(GuardrailExceeded):
        asyncio.run(read_all())
    assert the_run(recorded).outcome == "stopped"


def test_a_generator_that_is_left_early_ends_its_run(recorded):
    answers = guard(max_steps=5)(lambda: (yield look("keys")))()
    next(answers)
    answers.close()
    assert the_run(recorded).outcome == "ok"


@pytest.mark.parametrize("kind", ["agent", "step"])
def test_a_generator_that_outlives_the_block_still_gives_an_ordinary_exception(recorded, kind):
    @trace_step(kind=kind)
    def answers():
        for number in itertools.count():
            yield look(number)

    with guard(max_steps=2):
        stream = answers()
    with pytest.raises(GuardrailExceeded):
        list(stream)
    assert the_run(recorded).outcome == "stopped"


def test_an_exempt_tool_gets_no_finding_either(recorded):
    with guard(allow_repeats=look):
        for _ in range(5):
            look("the job")
    assert kinds_of(the_run(recorded)) == []


def test_a_stopped_run_replays_to_the_same_stop():
    with pytest.raises(GuardrailExceeded) as live, guard(max_repeats=3):
        assistant()
    assert flush()
    with pytest.raises(GuardrailExceeded) as again, replay(live.value.run_id), guard(max_repeats=3):
        assistant()
    assert str(again.value) == str(live.value)
