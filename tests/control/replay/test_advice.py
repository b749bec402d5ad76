"""Where a replay cannot go on, or would mislead, it says why."""

import asyncio
import time
import types

import pytest

from otel_agent import GuardrailExceeded, ReplayMismatch, guard, replay, trace_step
from otel_agent.control.stepper import Stepper
from otel_agent.tracing.steering import steered_by

ran = []


@trace_step(kind="tool")
def wait(number, seconds=0):
    ran.append(number)
    time.sleep(seconds)


@trace_step(kind="agent")
def agent(seconds=0):
    wait(1, seconds)
    wait(2)


def test_a_run_that_ran_out_of_time_is_stopped_at_the_same_step():
    with pytest.raises(GuardrailExceeded) as live, guard(max_duration=1.5):
        agent(1.6)
    with replay("last"), pytest.raises(GuardrailExceeded) as again, guard(max_duration=1.5):
        agent(1.6)
    assert (again.value.reason, again.value.spent.steps) == ("max_duration", 1)
    assert str(again.value) == str(live.value)
    with pytest.raises(ReplayMismatch, match="where a guard stopped"), replay("last"), guard(max_duration=60):
        agent(1.6)


def test_steps_can_be_named_by_their_function_and_a_misspelt_one_is_said(caplog):
    async def main():
        async with replay("last", live=[wait, "wiat"]):
            agent()

    agent()
    ran.clear()
    asyncio.run(main())
    assert ran == [1, 2]
    assert "live='wiat' matched no step" in caplog.text
    assert "live='wait'" not in caplog.text


def test_calls_with_no_agent_around_them():
    wait(1)
    wait(2)
    with pytest.raises(ReplayMismatch, match="one call alone"), replay("last"):
        wait(1)


def test_a_body_that_adds_to_its_argument():
    ask = trace_step("ask", kind="model")(lambda messages: messages.append("reply") or "reply")
    chat = trace_step("chat", kind="agent")(lambda messages: (ask(messages), ask(messages)))
    chat([])
    with pytest.raises(ReplayMismatch, match="a replayed body does not run"), replay("last"):
        chat([])


def test_model_calls_that_nothing_recorded(caplog):
    import openai  # noqa: F401

    agent()
    with replay("last", live="model"):
        agent()
    assert not caplog.text
    with replay("last"):
        agent()
    assert "recorded no model step" in caplog.text


def test_a_sub_agents_own_stop_goes_back_to_the_model_and_is_replayed():
    delegate = trace_step("delegate", kind="tool", on_error="return")(lambda: guard(max_steps=1)(agent)())
    manager = trace_step("manager", kind="agent")(lambda: delegate())
    said = manager()
    assert said.startswith("Error: GuardrailExceeded: Stopped before wait")
    with replay("last"):
        assert manager() == said
    with pytest.raises(GuardrailExceeded), guard(max_steps=1):
        manager()


def test_time_at_a_prompt_is_not_held_against_the_run(monkeypatch):
    monkeypatch.setattr("sys.stdin", types.SimpleNamespace(readline=lambda: time.sleep(1.6) or "r\n"))
    with steered_by(Stepper()), guard(max_duration=1.5) as run:
        agent()
    assert run.spent.steps == 2
