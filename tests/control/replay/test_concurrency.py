"""An agent that acts on whatever comes first, or gives up waiting, does the same in a replay."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from otel_agent import carry, replay, trace_step
from tests.support.model_server import ModelServer, Reply


def race():
    fast_was_seen = asyncio.Event()

    @trace_step(kind="tool")
    async def fetch(name):
        await (fast_was_seen.wait() if name == "slow" else asyncio.sleep(0.01))
        await asyncio.sleep(0.02)
        return name

    @trace_step(kind="agent")
    async def agent(names=("slow", "fast")):
        tasks = [asyncio.create_task(fetch(name)) for name in names]
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        fast_was_seen.set()
        await asyncio.gather(*tasks)
        return [task.result() for task in done]

    return agent


def test_tasks_end_in_their_recorded_order():
    assert asyncio.run(race()()) == ["fast"]
    with replay("last"):
        assert asyncio.run(race()()) == ["fast"]


def test_a_call_does_not_wait_for_ever_for_one_that_is_no_longer_made():
    asyncio.run(race()())
    with replay("last"):
        assert asyncio.run(race()(["slow"])) == ["slow"]


def test_threads_end_in_their_recorded_order(recorded):
    slow_began, fast_was_seen = threading.Event(), threading.Event()

    @trace_step(kind="tool")
    def fetch(name):
        if name == "slow":
            slow_began.set()
        (fast_was_seen if name == "slow" else slow_began).wait(60)

    @trace_step(kind="agent")
    def agent():
        with ThreadPoolExecutor(2) as pool:
            for _ in as_completed([pool.submit(carry(fetch), name) for name in ("slow", "fast")]):
                fast_was_seen.set()

    agent()
    with replay("last"):
        agent()
    ended = sorted(recorded.spans("fetch"), key=lambda span: span["end_time_unix_nano"])
    arguments = [span["attributes"]["gen_ai.tool.call.arguments"] for span in ended]
    assert arguments == ['{"name":"fast"}', '{"name":"slow"}'] * 2


def test_a_stream_that_was_cancelled_waits_to_be_cancelled_again():
    @trace_step(kind="model")
    async def ask():
        return await server.openai(asynchronous=True).chat.completions.create(
            model="m", messages=[], stream=True
        )

    @trace_step(kind="agent")
    async def agent():
        stream = await ask()
        first = await anext(stream)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.05)
        return first

    with ModelServer([Reply("one two", chunk_delay=60)]) as server:
        live = asyncio.run(agent())
    with replay("last"):
        assert asyncio.run(agent()) == live
