import asyncio
import contextvars
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from otel_agent import StepTimeout, guard, step, trace_step
from tests.support.guarded import kinds_of, the_run
from tests.support.model_server import ModelServer, Reply
from tests.support.programs import run_python

LIMIT = 0.3
setting = contextvars.ContextVar("setting", default="unset")


@pytest.fixture
def hang():
    released = threading.Event()
    yield trace_step("hang", kind="tool")(lambda: released.wait(60))
    released.set()


def assert_on_time(attempt):
    """A loaded machine can make any one attempt late, but not all of them."""
    for _ in range(10):
        began = time.monotonic()
        with pytest.raises(StepTimeout):
            attempt()
        late = time.monotonic() - began - LIMIT
        assert late > -0.02
        if late < 0.1:
            return
    pytest.fail(f"{late:.3f} s late")


def test_a_sync_step_times_out_on_any_thread(hang):
    attempt = guard(step_timeout=LIMIT)(hang)
    assert_on_time(attempt)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(assert_on_time, attempt).result()


@pytest.mark.parametrize("clean_up_seconds", [0, 30])
def test_an_async_step_is_cancelled_and_not_waited_for(clean_up_seconds):
    cancelled = []

    @guard(step_timeout=LIMIT)
    @trace_step(kind="model")
    async def ask():
        try:
            await asyncio.sleep(60)
        except asyncio.CancelledError:
            cancelled.append(True)
            await asyncio.sleep(clean_up_seconds)

    assert_on_time(lambda: asyncio.run(ask()))
    assert cancelled


def test_the_agent_may_handle_a_timeout(recorded, hang):
    @trace_step(kind="agent")
    def assistant():
        try:
            hang()
        except TimeoutError:
            return "It is down."

    with guard(step_timeout=LIMIT):
        assert assistant() == "It is down."
    run = the_run(recorded)
    assert (run.outcome, run.tool_errors, kinds_of(run)) == ("ok", 1, ["guardrail"])
    assert recorded.attributes("hang")["error.type"] == "StepTimeout"


def test_the_process_exits_with_a_call_still_hanging():
    done = run_python("""
        import threading, otel_agent
        hang = otel_agent.trace_step("hang", kind="tool", on_error="return")(lambda: threading.Event().wait())
        with otel_agent.guard(step_timeout=0.1):
            print(hang())
    """)
    assert done.stdout == "Error: StepTimeout: hang did not finish within 0.1 s (step_timeout).\n"


def test_an_abandoned_call_starts_no_more_steps():
    released, finished, sent = threading.Event(), threading.Event(), []

    @trace_step(kind="tool")
    def slow():
        try:
            released.wait(60)
            trace_step("send", kind="tool")(lambda: sent.append(True))()
        finally:
            finished.set()

    with guard(step_timeout=LIMIT):
        with pytest.raises(StepTimeout):
            slow()
        released.set()
        assert finished.wait(60)
    assert not sent


def test_a_step_that_is_in_time_behaves_as_it_would_unguarded(recorded):
    error = TimeoutError("its own")

    @trace_step(kind="tool")
    def change(fail=False):
        setting.set(setting.get() + "!")
        with step("inner"):
            if fail:
                raise error

    @trace_step(kind="tool")
    async def change_later():
        change()
        return setting.get()

    async def main():
        setting.set("mine")
        with guard(step_timeout=60):
            assert await change_later() == "mine!"
            with pytest.raises(TimeoutError) as caught:
                change(fail=True)
        assert (caught.value, setting.get()) == (error, "mine!!")

    asyncio.run(main())
    assert {span["parent_span_id"] for span in recorded.spans("inner")} == {
        span["span_id"] for span in recorded.spans("change")
    }


def test_cancelling_the_caller_cancels_the_step(recorded):
    @guard(step_timeout=60)
    @trace_step(kind="tool")
    async def wait():
        await asyncio.sleep(60)

    with pytest.raises(TimeoutError) as caught:
        asyncio.run(asyncio.wait_for(wait(), 0.2))
    assert not isinstance(caught.value, StepTimeout)
    assert the_run(recorded).outcome == "cancelled"


@pytest.mark.parametrize("kind", ["agent", "step"])
def test_a_step_that_groups_others_has_no_deadline_of_its_own(kind):
    @trace_step(kind=kind)
    def outer():
        with step("first"):
            pass
        time.sleep(1.2)
        return "done"

    with guard(step_timeout=1):
        assert outer() == "done"


def test_a_generator_is_charged_for_its_own_time_only():
    released = threading.Event()

    @trace_step(kind="model")
    def words():
        with step("held across a yield"):
            yield "one"
        yield "two"
        released.wait(60)

    with guard(step_timeout=1):
        stream = words()
        assert next(stream) == "one"
        time.sleep(1.1)
        assert next(stream) == "two"
        with pytest.raises(StepTimeout):
            next(stream)
    released.set()


def test_an_async_generator_times_out():
    @trace_step(kind="model")
    async def words():
        yield "one"
        await asyncio.sleep(60)

    @guard(step_timeout=LIMIT)
    async def read_all():
        return [word async for word in words()]

    assert_on_time(lambda: asyncio.run(read_all()))


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_a_real_stream_that_stalls_times_out(recorded, sdk, is_async):
    request = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}

    @trace_step(model="m")
    def ask():
        if sdk == "anthropic":
            return client.messages.stream(**request)
        return client.chat.completions.create(**request, stream=True)

    def read():
        with ask() as stream:
            return list(stream)

    async def read_async():
        async with ask() if sdk == "anthropic" else await ask() as stream:
            return [chunk async for chunk in stream]

    async def main():
        with guard(step_timeout=60):
            assert await read_async() if is_async else read()
        with pytest.raises(StepTimeout), guard(step_timeout=1):
            await read_async() if is_async else read()

    with ModelServer(["Hello", Reply("one two three four", chunk_delay=3)]) as server:
        client = getattr(server, sdk)(asynchronous=is_async)
        asyncio.run(main())
    ours = [span for span in recorded.spans("m") if span["scope"]["name"] == "otel_agent"]
    assert [span["attributes"].get("error.type") for span in ours] == [None, "StepTimeout"]


def test_a_block_cannot_be_interrupted_and_that_is_said(recorded, caplog):
    with guard(step_timeout=0.01), step("slow", kind="tool"):
        time.sleep(0.05)
    assert "slow ran past its 0.01 s, and was not interrupted" in caplog.text
    assert kinds_of(the_run(recorded)) == ["guardrail"]


def test_warn_only_leaves_a_slow_step_on_its_own_thread():
    slow = trace_step("slow", kind="tool")(lambda: time.sleep(0.05) or threading.get_ident())
    with guard(step_timeout=0.01, warn_only=True) as run:
        assert slow() == threading.get_ident()
    assert list(run.warnings) == ["step_timeout"]


def test_a_step_that_needs_its_callers_thread_can_keep_it(caplog):
    with closing(sqlite3.connect(":memory:")) as database:
        query = trace_step("query", kind="tool")(lambda: database.execute("select 1").fetchone())
        with pytest.raises(sqlite3.ProgrammingError), guard(step_timeout=60):
            query()
        assert "same_thread=['query']" in caplog.text
        with guard(step_timeout=60, same_thread=[query]):
            assert query() == (1,)


def test_a_coroutine_can_keep_its_callers_task_and_its_exit_reaches_its_caller():
    @trace_step(kind="tool")
    async def whose(seconds):
        await asyncio.sleep(seconds)
        return asyncio.current_task()

    @trace_step(kind="tool")
    async def leave():
        raise SystemExit(3)

    async def main():
        with guard(step_timeout=60, same_thread=whose):
            assert await whose(0) is asyncio.current_task()
            with pytest.raises(SystemExit):
                await leave()
        with pytest.raises(StepTimeout), guard(step_timeout=0.05, same_thread=whose):
            await whose(60)

    asyncio.run(main())
