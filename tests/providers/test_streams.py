"""A followed stream stays fully usable, and a rebuilt one behaves as the real one did."""

import asyncio
import gc
import inspect
import io
from collections.abc import AsyncIterable, Iterable
from unittest.mock import MagicMock

import anthropic
import openai
import pytest

from otel_agent.faults import UserError
from otel_agent.tracing.sdk_streams import watch
from otel_agent.tracing.stream_forms import form_of, rebuild
from tests.providers.calls import TEXT, request_for, resource_of, sender
from tests.support.model_server import Reply

APIS = ["chat", "responses", "anthropic"]
FINAL = {"chat": "get_final_completion", "responses": "get_final_response", "anthropic": "get_final_message"}
ENDED, LEFT = [(None, False)], [(None, True)]


class Watcher:
    def __init__(self):
        self.items = []
        self.finishes = []

    def wait(self, read):
        return read()

    wait_async = wait

    def item(self, item):
        self.items.append(item)

    def finish(self, error=None, early=False):
        self.finishes.append((error, early))


@pytest.fixture
def watcher():
    return Watcher()


def call(server, api, mode="stream", asynchronous=False):
    return sender(server, api, mode, asynchronous)(**request_for(api, mode))


@pytest.mark.parametrize("api", APIS)
def test_a_stream_is_the_same_object_and_yields_the_same_chunks(server, watcher, api):
    stream = call(server, api)
    assert watch(stream, watcher) is stream
    with stream as entered:
        assert entered is stream and stream.response.status_code == 200
        chunks = [next(stream), *stream]
    assert list(map(id, chunks)) == list(map(id, watcher.items))
    assert watcher.finishes == ENDED


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("mode", ["stream", "manager"])
def test_an_error_in_the_with_block_is_only_an_early_close(server, watcher, api, mode):
    with pytest.raises(KeyError), watch(call(server, api, mode), watcher) as stream:
        next(stream)
        raise KeyError
    assert watcher.finishes == LEFT
    assert getattr(stream, "_raw_stream", stream).response.is_closed


@pytest.mark.parametrize("api", APIS)
def test_closing_inside_a_managers_block_finishes_at_once(server, watcher, api):
    with watch(call(server, api, "manager"), watcher) as stream:
        stream.close()
        assert watcher.finishes == LEFT


@pytest.mark.parametrize("api", APIS)
def test_a_loop_may_be_left_and_taken_up_again(server, watcher, api):
    stream = watch(call(server, api), watcher)
    for _ in stream:
        break
    assert not watcher.finishes
    assert len(list(stream)) == len(watcher.items) - 1


@pytest.mark.parametrize("api", APIS)
def test_a_dropped_stream_lets_go_without_waiting_for_the_collector(server, watcher, api):
    stream = watch(call(server, api), watcher)
    response = stream.response
    next(stream)
    gc.disable()
    try:
        del stream
        assert watcher.finishes == LEFT and response.is_closed
    finally:
        gc.enable()


def test_a_manager_that_is_never_entered_finishes_when_dropped(server, watcher):
    watch(call(server, "anthropic", "manager"), watcher)
    gc.collect()
    assert watcher.finishes == LEFT and not server.requests


@pytest.mark.parametrize("api", APIS)
def test_an_asynchronous_stream_closes(server, watcher, api):
    async def main():
        stream = await call(server, api, asynchronous=True)
        assert watch(stream, watcher) is stream and inspect.iscoroutinefunction(stream.close)
        async with stream:
            await anext(stream)
        assert stream.response.is_closed

    asyncio.run(main())
    assert watcher.finishes == LEFT


def test_cancelling_a_reader_finishes_with_the_cancellation(server, watcher):
    server.play([Reply("slow", chunk_delay=60)])

    async def main():
        stream = watch(await call(server, "chat", asynchronous=True), watcher)
        await anext(stream)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.05)

    asyncio.run(main())
    [(error, _)] = watcher.finishes
    assert isinstance(error, asyncio.CancelledError)


def test_two_steps_may_follow_one_stream(server, watcher):
    outer = Watcher()
    with watch(watch(call(server, "chat"), watcher), outer) as stream:
        next(stream)
    assert watcher.items == outer.items and watcher.finishes == outer.finishes == LEFT


def test_two_steps_may_follow_one_manager(server, watcher):
    outer = Watcher()
    with watch(watch(call(server, "anthropic", "manager"), watcher), outer) as stream:
        assert "".join(stream.text_stream) == TEXT
    assert watcher.items == outer.items and watcher.finishes == outer.finishes == ENDED


def test_two_steps_may_follow_one_raw_response(server, watcher):
    outer = Watcher()
    raw = resource_of(server, "chat").with_raw_response.create(**request_for("chat", "stream"))
    chunks = list(watch(watch(raw, watcher), outer).parse())
    assert watcher.items == outer.items == chunks and watcher.finishes == outer.finishes == ENDED


class Gateway:
    """An iterator of another library, with both protocols and methods of its own."""

    model = "any"

    def __init__(self):
        self.chunks = iter("abc")

    def __iter__(self):
        return self

    __aiter__ = __iter__

    def __next__(self):
        return next(self.chunks)

    async def __anext__(self):
        for chunk in self.chunks:
            return chunk
        raise StopAsyncIteration

    async def aclose(self):
        return "closed"


def test_any_iterator_gets_a_full_proxy(watcher):
    proxy = watch(Gateway(), watcher)
    assert isinstance(proxy, Gateway) and proxy.model == "any" and not hasattr(proxy, "close")

    async def main():
        return [next(iter(proxy)), await anext(aiter(proxy)), await proxy.aclose()]

    assert asyncio.run(main()) == ["a", "b", "closed"]
    assert (watcher.items, watcher.finishes) == (["a", "b"], LEFT)


def test_a_proxy_gains_no_other_way_of_iterating(watcher):
    assert not isinstance(watch(iter("abc"), watcher), AsyncIterable)
    assert not isinstance(watch(rebuild("async_iterator", iter("abc")), watcher), Iterable)


@pytest.mark.parametrize(
    "result", [None, "text", [1], {}, io.BytesIO(), MagicMock(), (x for x in "ab"), Gateway]
)
def test_what_is_no_stream_is_left_alone(watcher, result):
    assert watch(result, watcher) is None
    assert not watcher.finishes


@pytest.mark.parametrize("api", APIS)
def test_a_rebuilt_stream_is_a_real_one(server, watcher, api):
    real = watch(call(server, api), watcher)
    chunks = list(real)
    with rebuild(form_of(real), iter(watcher.items)) as again:
        assert type(again) is type(real)
        assert [next(again), *again] == chunks


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("entered", [False, True])
def test_a_rebuilt_manager_gives_the_same_final_reply(server, watcher, api, entered):
    manager = call(server, api, "manager")
    real = watch(manager.__enter__() if entered else manager, watcher)
    with real as stream:
        final = getattr(stream, FINAL[api])()
    again = rebuild(form_of(real), iter(watcher.items))
    assert isinstance(real, type(again))
    with again as stream:
        if api == "anthropic":
            assert "".join(stream.text_stream) == TEXT
        replayed = getattr(stream, FINAL[api])()
    # A strict tool's arguments are parsed only if the request is at hand.
    unparsed = {"choices": {0: {"message": {"tool_calls": {"__all__": {"function": {"parsed_arguments"}}}}}}}
    assert replayed.model_dump(exclude=unparsed) == final.model_dump(exclude=unparsed)
    assert len(server.requests) == 1


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("mode", ["stream", "manager"])
def test_asynchronous_streams_are_rebuilt_and_can_be_followed_again(server, watcher, api, mode):
    second = Watcher()

    async def read(source):
        async with source as stream:
            return [type(event) async for event in stream]

    async def main():
        made = call(server, api, mode, asynchronous=True)
        real = watch(await made if mode == "stream" else made, watcher)
        events = await read(real)
        again = rebuild(form_of(real), iter(watcher.items))
        assert isinstance(real, type(again))
        assert await read(watch(again, second)) == events

    asyncio.run(main())
    assert second.items == watcher.items and second.finishes == ENDED


def test_anthropics_beta_manager_is_followed_and_rebuilt(server, watcher):
    real = watch(server.anthropic().beta.messages.stream(**request_for("anthropic")), watcher)
    with real as stream:
        assert stream.get_final_text() == TEXT
    with rebuild(form_of(real), iter(watcher.items)) as stream:
        assert isinstance(stream, anthropic.lib.streaming.BetaMessageStream)
        assert stream.get_final_text() == TEXT


@pytest.mark.parametrize("form", ["openai.Stream", "anthropic.Stream", "iterator", "either_iterator"])
def test_a_rebuilt_stream_raises_the_recorded_error(form):
    def chunks():
        yield "a"
        raise openai.OpenAIError("broke")

    stream = rebuild(form, chunks())
    assert form_of(stream) == form and next(stream) == "a"
    with pytest.raises(openai.OpenAIError):
        next(stream)


@pytest.mark.parametrize("form", ["", "collections.deque", "openai.OpenAI"])
def test_a_form_selects_only_among_fixed_cases(form):
    with pytest.raises(UserError, match="cannot be replayed"):
        rebuild(form, iter([]))
