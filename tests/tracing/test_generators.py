import asyncio
import contextlib
import gc
import inspect
from concurrent.futures import ThreadPoolExecutor

import pytest

import otel_agent
from otel_agent import trace_step
from otel_agent.spans import names

KEY = "sk-" + "proj-" + "Zq8mW3vT7yLk2Rb9Xc4Nd6Hf1Js5Pg0AeUo"


@pytest.fixture(autouse=True)
def nothing_is_logged(caplog):
    yield
    assert not caplog.get_records("call")


@trace_step
def child():
    pass


def test_send_throw_and_return_pass_through(recorded):
    @trace_step
    def talk():
        heard = yield "first"
        try:
            yield heard
        except KeyError:
            yield "caught"
        return "bye"

    talking = talk()
    assert inspect.isgenerator(talking)
    assert [next(talking), talking.send("echo"), talking.throw(KeyError())] == ["first", "echo", "caught"]
    assert otel_agent.current_step() is None
    with pytest.raises(StopIteration) as stop:
        next(talking)
    assert stop.value.value == "bye"
    assert recorded.output() == ["first", "echo", "caught"]
    assert names.ENDING not in recorded.attributes()


def test_wrong_arguments_fail_at_the_call_and_errors_are_the_same_object(recorded):
    error = TypeError("from the body")

    @trace_step
    def broken():
        yield 1
        raise error

    with pytest.raises(TypeError, match="positional"):
        broken(1)
    with pytest.raises(TypeError) as caught:
        list(broken())
    assert caught.value is error
    assert (recorded.one()["status"], recorded.output()) == ("error", [1])


@pytest.mark.parametrize("how", ["close", "drop", "cycle"])
def test_leaving_early_ends_the_span_and_cleans_up(recorded, how):
    cleaned = []

    @trace_step
    def count():
        try:
            yield from range(100)
        finally:
            cleaned.append(True)

    counting = count()
    assert [next(counting), next(counting)] == [0, 1]
    if how == "close":
        counting.close()
    cycle = [counting]
    if how == "cycle":
        cycle.append(cycle)
    del counting, cycle
    gc.collect()
    assert cleaned == [True]
    assert (recorded.one()["status"], recorded.output()) == ("unset", [0, 1])
    assert recorded.attributes()[names.ENDING] == "closed_early"


def test_the_parent_is_the_caller_whichever_thread_resumes(recorded):
    @trace_step
    def stream():
        with otel_agent.step("block"):
            yield
            child()
        yield

    with otel_agent.session("s1"), otel_agent.step("route"):
        streaming = stream()
    for _ in range(3):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(next, streaming, None).result()
    assert [recorded.parent_of(name) for name in ("stream", "block", "child")] == ["route", "stream", "block"]
    assert recorded.attributes("child")[names.CONVERSATION_ID] == "s1"


def test_the_consumers_steps_are_not_the_generators_children(recorded):
    with otel_agent.step("agent"):
        for _ in trace_step("stream")(lambda: (yield))():
            child()
    assert recorded.parent_of("child") == "agent"


def test_generators_behind_context_managers(recorded):
    cleaned = []

    @contextlib.contextmanager
    @trace_step
    def resource():
        try:
            yield
        finally:
            cleaned.append("sync")

    @contextlib.asynccontextmanager
    @trace_step
    async def async_resource():
        try:
            yield
        finally:
            cleaned.append("async")

    error = KeyError()

    async def main():
        async with async_resource():
            with resource():
                raise error

    with pytest.raises(KeyError) as caught:
        asyncio.run(main())
    assert caught.value is error
    assert cleaned == ["sync", "async"]
    assert [span["status"] for span in recorded.spans()] == ["error", "error"]


def test_async_send_and_throw_pass_through(recorded):
    @trace_step
    async def talk():
        try:
            yield (yield "first")
        except KeyError:
            child()
            yield "caught"

    async def main():
        talking = talk()
        said = [await anext(talking), await talking.asend("echo"), await talking.athrow(KeyError())]
        return said + [item async for item in talking]

    assert asyncio.run(main()) == recorded.output("talk") == ["first", "echo", "caught"]
    assert recorded.parent_of("child") == "talk"


@pytest.mark.parametrize("how", ["aclose", "drop", "keep until shutdown"])
def test_an_async_generator_left_early_logs_nothing(recorded, how):
    cleaned, kept = [], []

    @trace_step
    async def count():
        try:
            for number in range(100):
                yield number
        finally:
            await asyncio.sleep(0)
            cleaned.append(True)

    async def main():
        counting = count()
        await anext(counting)
        if how == "aclose":
            await counting.aclose()
        elif how != "drop":
            kept.append(counting)
        del counting
        await asyncio.sleep(0.05)

    asyncio.run(main())
    assert cleaned == [True]
    assert (recorded.attributes()[names.ENDING], recorded.output()) == ("closed_early", [0])


def test_a_deadline_inside_an_async_generator_fires(recorded):
    @trace_step
    async def slow():
        async with asyncio.timeout(0.05):
            yield asyncio.current_task()
            await asyncio.sleep(30)

    async def main():
        async for task in slow():
            assert task is asyncio.current_task()

    with pytest.raises(TimeoutError):
        asyncio.run(main())
    assert recorded.attributes()["error.type"] == "TimeoutError"


@pytest.mark.parametrize("wrap", [str, lambda piece: {"choices": [{"index": 0, "delta": piece}]}])
def test_a_key_split_over_pieces_is_masked(recorded, wrap):
    text = f"Your key is {KEY}, keep it safe."
    pieces = [wrap(text[start : start + 6]) for start in range(0, len(text), 6)]
    assert list(trace_step("stream")(lambda: (yield from pieces))()) == pieces
    joined = "".join(p if wrap is str else p["choices"][0]["delta"] for p in recorded.output())
    assert joined.startswith("Your key is [masked:")
    assert joined.endswith("], keep it safe.")
    assert not any(KEY[start : start + 6] in recorded.text() for start in range(8, len(KEY) - 6))


def test_an_endless_stream_keeps_a_bounded_record(recorded):
    @trace_step(max_value_bytes=1000)
    def many():
        yield from range(50_000)

    assert sum(many()) == sum(range(50_000))
    assert recorded.output()[:3] == [0, 1, 2]
    assert "…[cut: " in recorded.output()[-1]
    assert recorded.attributes()[names.CUT] == [names.OUTPUT]
