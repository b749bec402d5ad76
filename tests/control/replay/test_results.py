"""Results and exceptions come back as the types that the code expects."""

import asyncio
import collections
import dataclasses
import datetime
import decimal
import enum
import json
import pathlib
import subprocess
import sys
import threading
import types
import uuid
import zoneinfo

import httpx
import numpy
import openai
import pydantic
import pytest

from otel_agent import IncompleteReplay, ReplayMismatch, replay, trace_step
from otel_agent.spans import names
from tests.support.model_server import ModelServer, Reply, ToolCall

HELLO = [{"role": "user", "content": "Hello"}]
Pair = collections.namedtuple("Pair", "left right")
hooks_run = []


class Sky(enum.Enum):
    RAIN = "rain"


@dataclasses.dataclass(frozen=True, slots=True)
class Day:
    date: datetime.date
    sky: Sky

    def __post_init__(self):
        hooks_run.append(self)


class Forecast(pydantic.BaseModel):
    days: list[Day]
    source: pydantic.HttpUrl
    note: str | None = None


class Quota(Exception):
    def __init__(self, *, retry_in):
        super().__init__(f"Try again in {retry_in} s")
        self.retry_in = retry_in


def recorded_then_replayed(body, use=lambda result: result, kind="tool"):
    """What `use` makes of the step's result when live, and when replayed."""
    calls = []

    @trace_step(kind=kind)
    def fetch():
        calls.append(True)
        return body()

    @trace_step(kind="agent")
    def agent():
        try:
            return use(fetch())
        except Exception as error:
            return error

    live = agent()
    hooks_run.clear()
    with replay("last"):
        replayed = agent()
    assert (calls, hooks_run) == ([True], [])
    return live, replayed


@pytest.mark.parametrize(
    "value",
    [
        None,
        {"a": [1, 2.5, "三"]},
        (1, (2, [3, (4,)])),
        Pair(1, (2,)),
        [b"text", b"\x00\xff\xfe", bytearray(b"x")],
        {1: "a", (2, 3): "b", Sky.RAIN: "c", datetime.date(2026, 1, 2): "d", "e": "f"},
        [
            frozenset({1}),
            {2},
            collections.deque([3]),
            collections.OrderedDict(a=1),
            collections.Counter("aa"),
        ],
        [
            datetime.datetime(2026, 1, 2, 3, tzinfo=datetime.UTC),
            datetime.time(4),
            datetime.timedelta(days=1.5),
        ],
        [decimal.Decimal("1.10"), uuid.UUID(int=5), pathlib.Path("a/b"), 2**80, float("inf")],
        Forecast(days=[Day(datetime.date(2026, 1, 2), Sky.RAIN)] * 2, source="https://example.com/a"),
        types.SimpleNamespace(rows=[(1, 2)]),
        [numpy.float32(0.5), numpy.arange(4).reshape(2, 2)],
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_result_keeps_its_types(value):
    live, replayed = recorded_then_replayed(lambda: value)
    assert repr(replayed) == repr(live)
    assert value is None or replayed is not live


def raised(error):
    raise error


@pytest.mark.parametrize(
    "failure",
    [
        lambda: open("/no/such/file"),  # noqa: SIM115
        lambda: {}[(1, 2)],
        lambda: json.loads("{"),
        lambda: b"\xff".decode(),
        lambda: raised(Quota(retry_in=3)),
        lambda: raised(ExceptionGroup("both", [ValueError("a"), Quota(retry_in=1)])),
        lambda: Forecast(days=3),
    ],
)
def test_an_exception_is_raised_again_as_its_own_type(failure):
    live, replayed = recorded_then_replayed(failure)
    assert (type(replayed), str(replayed), vars(replayed)) == (type(live), str(live), vars(live))


def test_an_sdk_error_keeps_its_status_and_response():
    with ModelServer([Reply("Slow down", status=429, headers={"retry-after": "7"})]) as server:
        create = server.openai().with_options(max_retries=0).chat.completions.create
        _, error = recorded_then_replayed(lambda: create(model="gpt-4o", messages=HELLO), kind="model")
    assert isinstance(error, openai.RateLimitError)
    assert (error.status_code, error.response.headers["retry-after"]) == (429, "7")


def test_an_http_response_can_be_read():
    _, replayed = recorded_then_replayed(lambda: httpx.Response(200, json={"ok": True}))
    assert replayed.raise_for_status().json() == {"ok": True}


def final_message(manager):
    with manager as stream:
        return "".join(stream.text_stream), stream.get_final_message().model_dump()


def dumps(stream):
    return [chunk.model_dump() for chunk in stream]


ASKS = {
    "chat": lambda s, **more: s.openai().chat.completions.create(model="gpt-4o", messages=HELLO, **more),
    "responses": lambda s, **more: s.openai().responses.create(model="gpt-4o", input="Hello", **more),
    "anthropic": lambda s, **more: s.anthropic().messages.create(
        model="claude-sonnet-4-5", messages=HELLO, max_tokens=9, **more
    ),
}
SCRIPT = [Reply("Let me look.", [ToolCall("get_weather", {"city": "臺北市"})])]


@pytest.mark.parametrize("api", ASKS)
def test_sdk_replies_and_streams_are_the_sdks_own(api):
    with ModelServer(SCRIPT * 2) as server:
        live, replayed = recorded_then_replayed(lambda: ASKS[api](server), kind="model")
        assert type(replayed) is type(live)
        assert replayed.model_dump(exclude_unset=True) == live.model_dump(exclude_unset=True)
        live, replayed = recorded_then_replayed(lambda: ASKS[api](server, stream=True), dumps, "model")
        assert replayed == live


def test_gemini_replies_and_anthropic_stream_managers():
    with ModelServer(SCRIPT * 3) as server:
        gemini, claude = server.gemini(), server.anthropic()
        request = {"model": "gemini-2.5-flash", "contents": "Hello"}
        for body, use in [
            (lambda: gemini.models.generate_content(**request), lambda reply: reply.function_calls),
            (lambda: gemini.models.generate_content_stream(**request), dumps),
            (
                lambda: claude.messages.stream(model="claude-sonnet-4-5", messages=HELLO, max_tokens=9),
                final_message,
            ),
        ]:
            live, replayed = recorded_then_replayed(body, use, "model")
            assert not isinstance(live, Exception)
            assert replayed == live


def test_an_async_sdk_method_can_be_traced_and_replayed_directly():
    async def main(server):
        create = trace_step(server.openai(asynchronous=True).chat.completions.create, kind="model")

        @trace_step(kind="agent")
        async def agent():
            stream = await create(model="gpt-4o", messages=HELLO, stream=True)
            return [chunk.model_dump() async for chunk in stream]

        live = await agent()
        with replay("last"):
            assert await agent() == live

    with ModelServer(SCRIPT) as server:
        asyncio.run(main(server))
        assert len(server.requests) == 1


def test_generators_give_their_items_and_then_their_error():
    bodies = []

    @trace_step(kind="retrieval")
    def pages():
        bodies.append("sync")
        yield (1,)
        return Sky.RAIN

    @trace_step(kind="tool")
    async def lines():
        bodies.append("async")
        yield "a"
        raise Quota(retry_in=2)

    def with_return_value():
        yield (yield from pages())

    @trace_step(kind="agent")
    async def agent():
        seen = list(with_return_value())
        with pytest.raises(Quota):
            async for line in lines():
                seen.append(line)
        return seen

    asyncio.run(agent())
    with replay("last"):
        assert asyncio.run(agent()) == [(1,), Sky.RAIN, "a"]
    assert bodies == ["sync", "async"]


def test_a_generator_that_was_left_early_cannot_be_read_further():
    numbers = trace_step("numbers", kind="tool")(lambda: (yield from range(9)))
    agent = trace_step("agent", kind="agent")(
        lambda count: [n for _, n in zip(range(count), numbers(), strict=False)]
    )
    agent(2)
    with replay("last"):
        assert agent(2) == [0, 1]
    with pytest.raises(ReplayMismatch, match="goes no further"), replay("last"):
        agent(3)


@pytest.mark.parametrize(
    ("value", "flaw"),
    [
        ({"to": "someone" + "@example.org"}, "masked"),
        ("word " * 300_000, "cut"),
        ({"lock": threading.Lock()}, "in place of <_thread.lock"),
    ],
    ids=["masked", "cut", "opaque"],
)
def test_a_result_that_is_not_whole_is_pointed_out(value, flaw):
    with pytest.warns(IncompleteReplay, match=rf"step 1 \(tool fetch\).*{flaw}"):
        recorded_then_replayed(lambda: value)


def test_a_result_that_cannot_be_rebuilt_is_refused():
    with pytest.raises(ReplayMismatch, match="cannot be rebuilt"):
        recorded_then_replayed(threading.Lock)


class Deleter:
    def __del__(self):
        hooks_run.append("deleted")


@pytest.mark.parametrize(
    "label",
    ["this:d", "os:system", "subprocess:Popen", "builtins:open", "threading:Timer", f"{__name__}:Deleter"],
)
def test_a_file_cannot_name_something_to_import_or_call(recorded, tmp_path, label):
    fetch = trace_step("fetch", kind="tool")(lambda: {"args": "x"})
    fetch()
    span = recorded.one()
    span["attributes"][names.OUTPUT_TYPES] = json.dumps([label])
    (tmp_path / "run.jsonl").write_text(json.dumps(span))
    hooks_run.clear()
    with pytest.raises(ReplayMismatch, match="cannot be rebuilt"), replay(tmp_path / "run.jsonl"):
        fetch()
    assert "this" not in sys.modules
    assert not hooks_run


@pytest.mark.parametrize(
    "value",
    [
        datetime.datetime(2027, 10, 31, 2, 30, fold=1, tzinfo=zoneinfo.ZoneInfo("Europe/Oslo")),
        collections.defaultdict(list, a=[1]),
        collections.deque([1], maxlen=3),
        subprocess.CompletedProcess(["ls"], 0, b"a\n"),
    ],
)
def test_what_equality_overlooks_comes_back_too(value):
    live, replayed = recorded_then_replayed(lambda: value, repr)
    assert replayed == live


class City(pydantic.BaseModel):
    name: str


STRUCTURED = {
    "chat": (
        lambda s, kind: s.openai().chat.completions.stream(model="m", messages=HELLO, response_format=kind),
        lambda stream: stream.get_final_completion().choices[0].message.parsed,
    ),
    "responses": (
        lambda s, kind: s.openai().responses.stream(model="m", input="Hello", text_format=kind),
        lambda stream: stream.get_final_response().output_parsed,
    ),
    "anthropic": (
        lambda s, kind: s.anthropic().messages.stream(
            model="m", max_tokens=9, messages=HELLO, output_format=kind
        ),
        lambda stream: stream.get_final_message().parsed_output,
    ),
}


@pytest.mark.parametrize("api", STRUCTURED)
def test_a_stream_manager_parses_into_a_class_that_the_program_names(api):
    start, read = STRUCTURED[api]
    kinds = [City]

    def parsed(function, *arguments):
        with trace_step("ask", kind="model")(function)(*arguments) as stream:
            return read(stream)

    for call in [(lambda: start(server, City),), (lambda kind: start(server, kind), City)]:
        with ModelServer(['{"name": "Oslo"}']) as server:
            assert parsed(*call) == City(name="Oslo")
        with replay("last"):
            assert parsed(*call) == City(name="Oslo")
    with pytest.warns(IncompleteReplay, match="is not parsed as"), replay("last", ignore="kind"):
        assert parsed(lambda: start(server, kinds[0])) is None


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_a_raw_response_has_its_reply_and_its_limits(recorded, sdk):
    def ask():
        api = server.openai().chat.completions if sdk == "openai" else server.anthropic().messages
        return api.with_raw_response.create(model="m", max_tokens=9, messages=HELLO)

    def use(raw):
        return type(raw), raw.headers["x-ratelimit-remaining-tokens"], raw.parse().model_dump()

    headers = {"x-ratelimit-remaining-tokens": "900", "x-organisation": "private"}
    with ModelServer([Reply("Hello", headers=headers)]) as server:
        live, replayed = recorded_then_replayed(ask, use, "model")
    assert replayed == live
    assert live[1] == "900"
    assert "x-organisation" not in str(recorded.spans())


@pytest.mark.parametrize("api", ASKS)
def test_a_reply_can_be_asked_for_its_request_id(api):
    with ModelServer(SCRIPT) as server:
        both = recorded_then_replayed(lambda: ASKS[api](server), lambda reply: [reply._request_id], "model")
    assert both[1] == [None]
