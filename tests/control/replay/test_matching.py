"""Which calls are answered from the recording, which run, and which are refused."""

import asyncio
import contextlib
import itertools
import json
import re
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry.sdk.trace import TracerProvider

import otel_agent
from otel_agent import ReplayMismatch, UserError, carry, replay, trace_step
from otel_agent.spans import names
from otel_agent.tracing import configuration
from tests.support.programs import run_cli

ran = []
serial = itertools.count()


@pytest.fixture(autouse=True)
def nothing_ran_yet():
    ran.clear()


@trace_step(kind="tool")
def roll(sides, **more):
    ran.append(sides)
    return f"{sides}:{next(serial)}"


@trace_step(kind="model", model="gpt-4o-mini")
def ask(messages):
    ran.append("ask")
    otel_agent.current_step().set_usage(100, 10)
    return f"answer {next(serial)}"


@trace_step(kind="agent")
def agent(work):
    return work()


def record(work):
    result = agent(work)
    ran.clear()
    return result


def three_rolls():
    return [roll(6), roll(6), roll(20)]


def test_equal_calls_get_their_own_answers_in_order(recorded):
    first = record(three_rolls)
    source = recorded.one("agent")
    with replay(source["trace_id"][:8]) as replaying:
        assert agent(three_rolls) == first
    assert (ran, replaying.replayed, replaying.unused) == ([], [1, 2, 3], [])
    root = recorded.spans("agent")[-1]
    assert root["attributes"][names.REPLAY_SOURCE] == root["links"][0]["trace_id"] == source["trace_id"]


def test_replayed_calls_add_nothing_to_the_statistics():
    def work():
        return [ask("Roll"), roll(6)]

    record(work)
    with replay("last"):
        agent(work)
    stats = json.loads(run_cli("stats", "--json").stdout)
    assert stats["runs"]["count"] == 2
    assert (stats["usage"]["model_calls"], stats["usage"]["input_tokens"]) == (1, 100)
    assert [(tool["name"], tool["calls"]) for tool in stats["tools"]] == [("roll", 1)]


def test_concurrent_steps_match_whatever_order_they_start_in():
    def in_threads(order):
        with ThreadPoolExecutor(4) as pool:
            return sorted(pool.map(carry(roll), order))

    first = record(lambda: in_threads(range(20)))
    with replay("last"):
        assert agent(lambda: in_threads(reversed(range(20)))) == first
    assert not ran


def test_a_thread_that_was_not_carried_does_not_go_live():
    record(three_rolls)
    with pytest.raises(ReplayMismatch), replay("last"), ThreadPoolExecutor(1) as pool:
        pool.submit(roll, 8).result()
    assert not ran


def test_a_thread_that_was_already_running_is_left_alone():
    record(three_rolls)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with replay("last"):
            pool.submit(roll, 8).result()
    assert ran == [8]


@pytest.mark.parametrize(
    ("work", "reason"),
    [
        (lambda: roll(21), r"nearest is step 1.*\n-sides: 6\n\+sides: 21"),
        (lambda: [roll(20), roll(20)], "recorded once, last as step 3, and is used up"),
        (lambda: ask("Hi"), "no such step"),
    ],
)
def test_a_mismatch_says_why_and_gets_past_the_agents_handlers(work, reason):
    def forgiving():
        with contextlib.suppress(Exception):
            work()

    record(three_rolls)
    with pytest.raises(ReplayMismatch, match=reason), replay("last"):
        agent(forgiving)
    assert not ran


def test_a_mismatch_hidden_by_gather_is_raised_on_leaving():
    async def call():
        roll(8)

    async def hiding():
        await asyncio.gather(call(), return_exceptions=True)

    record(three_rolls)
    with pytest.raises(ReplayMismatch), replay("last"):
        agent(lambda: asyncio.run(hiding()))


def test_until_goes_live_after_that_step():
    first = record(three_rolls)
    with replay("last", until=2):
        second = agent(lambda: [roll(6), roll(6), roll(8), roll(20)])
    assert (second[:2], ran) == (first[:2], [8, 20])
    with pytest.raises(ReplayMismatch), replay("last", until=2):
        agent(lambda: [roll(6), roll(8)])


def test_chosen_steps_stay_live_and_one_result_is_substituted():
    def work():
        return [ask("Roll"), *three_rolls()]

    first = record(work)
    with replay("last", live=["model", 3], substitute={4: "mine"}):
        second = agent(work)
    assert ran == ["ask", 6]
    assert [old == new for old, new in zip(first, second, strict=True)] == [False, True, False, False]
    assert second[3] == "mine"
    with pytest.raises(KeyError), replay("last", substitute={"roll": KeyError()}):
        agent(work)
    with pytest.raises(UserError, match="replays no step 9"):
        replay("last", substitute={9: 1})


def test_steps_inside_a_replayed_step_are_reached_by_keeping_it_live():
    delegate = trace_step("delegate", kind="tool")(lambda: [roll(6)])
    first = record(lambda: [delegate(), roll(6)])
    for live in ([], ["delegate"]):
        with replay("last", live=live):
            assert agent(lambda: [delegate(), roll(6)]) == first
    assert not ran


def test_volatile_arguments_can_be_ignored():
    def work():
        return [
            roll(6, meta={"nonce": uuid.uuid4().hex}, note=f"at {time.time_ns()}"),
            ask([{"role": "user", "content": "Hi", "id": uuid.uuid4().hex}]),
        ]

    first = record(work)
    with replay("last", ignore=["nonce", re.compile(r"\d{19}")]):
        assert agent(work) == first


def test_masked_arguments_match_here_and_on_another_machine(tmp_path, monkeypatch):
    first = record(lambda: roll(6, password="hunter2"))
    with pytest.raises(ReplayMismatch), replay("last"):
        agent(lambda: roll(6, password="hunter3"))
    run_cli("export", first_run_id(), "-o", tmp_path / "run.jsonl")
    configuration.reset()
    monkeypatch.setenv("OTEL_AGENT_HOME", str(tmp_path / "elsewhere"))
    with replay(str(tmp_path / "run.jsonl")):
        assert agent(lambda: roll(6, password="hunter2")) == first


def first_run_id():
    return json.loads(run_cli("runs", "--json").stdout)["runs"][-1]["id"]


def test_a_cancelled_call_waits_to_be_cancelled_again():
    @trace_step(kind="tool")
    async def hang():
        ran.append("hang")
        await asyncio.sleep(60)

    def work():
        with pytest.raises(TimeoutError):
            asyncio.run(asyncio.wait_for(hang(), 0.05))

    record(work)
    with replay("last"):
        agent(work)
    assert not ran


def test_a_block_that_does_work_is_refused_since_it_cannot_be_skipped():
    def work():
        with otel_agent.step("charge", kind="tool"):
            ran.append("charged")

    record(work)
    with pytest.raises(ReplayMismatch, match="cannot skip"), replay("last"):
        agent(work)
    assert not ran
    with replay("last", live="charge"):
        agent(work)
    assert ran == ["charged"]


def test_a_block_that_only_reports_figures_is_replayed(recorded, monkeypatch):
    monkeypatch.setattr("otel_agent.control.replay.replayer._NO_CALL_FITS_IN_SECONDS", 60)

    def work():
        with otel_agent.step("draft", model="gpt-4o-mini") as step:
            step.set_usage(820, 65)

    record(work)
    with replay("last", until=6):
        agent(work)
    assert recorded.spans("gpt-4o-mini")[-1]["attributes"][names.REPLAYED] is True


def test_a_run_whose_model_calls_are_not_ours_is_refused_up_front():
    provider = TracerProvider()
    otel_agent.configure(tracer_provider=provider)

    def work():
        provider.get_tracer("sdk").start_span("chat", attributes={names.OPERATION: "chat"}).end()
        roll(6)

    record(work)
    with pytest.raises(UserError, match=r"would run for real.*live=\['model'\]"):
        replay("last")
    assert replay("last", live="model").unused == [2]


def test_a_run_without_content_or_a_missing_one_is_refused(monkeypatch):
    monkeypatch.setenv("OTEL_AGENT_CAPTURE_CONTENT", "false")
    record(three_rolls)
    with pytest.raises(UserError, match="content capture off"):
        replay("last")
    with pytest.raises(UserError, match="no run 0123456789"):
        replay("0123456789")
