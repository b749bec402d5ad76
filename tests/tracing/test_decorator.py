import asyncio
import copy
import functools
import inspect
import pickle
import random
import typing

import pytest

import otel_agent
from otel_agent import trace_step
from otel_agent.spans import names


@pytest.mark.parametrize(
    ("options", "name", "kind", "attributes"),
    [
        ({}, "work", "internal", {names.STEP_NAME: "work"}),
        ({"name": "查天氣"}, "查天氣", "internal", {names.STEP_NAME: "查天氣"}),
        ({"kind": "tool"}, "execute_tool work", "internal", {names.TOOL_NAME: "work"}),
        ({"kind": "agent"}, "invoke_agent work", "internal", {names.AGENT_NAME: "work"}),
        ({"kind": "plan"}, "plan work", "internal", {names.OPERATION: "plan"}),
        ({"kind": "retrieval"}, "retrieval work", "client", {names.OPERATION: "retrieval"}),
        ({"model": "gpt-4o"}, "chat gpt-4o", "client", {names.REQUEST_MODEL: "gpt-4o"}),
    ],
)
def test_each_kind_has_the_conventions_names(recorded, options, name, kind, attributes):
    @trace_step(**options)
    def work(city):
        return {"sky": "晴"}

    assert work("臺北市") == {"sky": "晴"}
    span = recorded.one()
    assert (span["name"], span.get("kind", "internal"), span["status"]) == (name, kind, "unset")
    assert attributes.items() <= span["attributes"].items()
    assert (recorded.input(), recorded.output()) == ({"city": "臺北市"}, {"sky": "晴"})
    assert "臺北市" in recorded.text()


def test_the_same_objects_reach_the_caller(recorded):
    result, error = iter([1]), KeyError("gone")

    @trace_step
    def give():
        return result

    @trace_step("fail")
    async def fail():
        raise error

    assert give() is result
    assert next(result) == 1
    with pytest.raises(KeyError) as caught:
        asyncio.run(fail())
    assert caught.value is error
    assert error.__context__ is None

    span = recorded.one("fail")
    assert (span["status"], span["attributes"]["error.type"]) == ("error", "KeyError")
    stack = span["events"][0]["attributes"]["exception.stacktrace"]
    assert "raise error" in stack
    assert "calls.py" not in stack


def plain(city: str, days: int = 3, *rest: float, unit: str = "C") -> "list[str]":
    """Forecast."""


async def coroutine(city: str) -> dict:
    """Forecast."""


def generator(city: str = "x") -> typing.Iterator[int]:
    """Forecast."""
    yield 1


async def async_generator(city: str) -> typing.AsyncIterator[int]:
    """Forecast."""
    yield 1


@pytest.mark.parametrize("function", [plain, coroutine, generator, async_generator])
@pytest.mark.parametrize(
    "view",
    [
        inspect.signature,
        inspect.getdoc,
        inspect.getsource,
        inspect.isfunction,
        inspect.iscoroutinefunction,
        inspect.isgeneratorfunction,
        inspect.isasyncgenfunction,
        typing.get_type_hints,
        lambda function: (function.__name__, function.__qualname__, function.__module__),
    ],
)
def test_a_function_looks_the_same(function, view):
    assert view(trace_step(function)) == view(function)


@trace_step
def traced_function():
    pass


@trace_step
def traced_generator():
    yield


@pytest.mark.parametrize("function", [traced_function, traced_generator])
def test_a_traced_function_can_be_pickled_and_copied(function):
    assert pickle.loads(pickle.dumps(function)) is function
    assert copy.deepcopy(function) is function


def test_methods_of_each_sort_in_either_order(recorded):
    class Agent:
        @trace_step
        def method(self, n):
            return n

        @trace_step
        def stream(self, n):
            yield n

        @trace_step
        @classmethod
        def class_above(cls, n):
            return n

        @classmethod
        @trace_step
        def class_below(cls, n):
            yield n

        @trace_step(kind="tool")
        @staticmethod
        def static_above(n):
            return n

        @staticmethod
        @trace_step
        def static_below(n):
            return n

    agent = Agent()
    assert [agent.method(1), *agent.stream(1), Agent.class_above(1), *agent.class_below(1)] == [1] * 4
    assert [agent.static_above(1), Agent.static_below(1)] == [1, 1]
    for name in ["method", "stream", "class_above", "class_below", "static_above", "static_below"]:
        assert recorded.input(name) == {"n": 1}


def test_partials_callable_objects_and_properties(recorded):
    class Asker:
        async def __call__(self, question):
            return question

        @trace_step
        @property
        def size(self):
            return 3

    assert trace_step(functools.partial(pow, 2))(3) == 8
    assert asyncio.run(trace_step(Asker())("why")) == "why"
    assert Asker().size == 3
    assert [recorded.output(name) for name in ("pow", "Asker", "size")] == [8, "why", 3]


def test_decorating_twice_records_once(recorded):
    assert trace_step(kind="tool")(trace_step(trace_step(plain)))("a") is None
    assert recorded.one()["name"] == "execute_tool plain"


def test_arguments_are_named_and_can_be_left_out(recorded):
    @trace_step(exclude=["client"])
    def ask(client, first, *rest, **options):
        options["history"].append("changed later")

    ask("private", 1, 2, 3, history=[])
    assert recorded.input() == {"first": 1, "rest": [2, 3], "history": []}


def test_a_plain_function_that_returns_a_coroutine_ends_when_that_does(recorded):
    async def later():
        await asyncio.sleep(0)
        trace_step(plain)("a")
        return "done"

    start = trace_step("start")(lambda: later())
    assert asyncio.run(start()) == "done"
    assert (recorded.output("start"), recorded.parent_of("plain")) == ("done", "start")


@pytest.mark.parametrize(
    ("misuse", "remedy"),
    [
        (lambda: trace_step(kind="llm")(plain), "use one of agent, model"),
        (lambda: trace_step(exclude=["town"])(plain), "parameters of plain are: city"),
        (lambda: trace_step(on_error="ignore"), '"raise" or "return"'),
        (lambda: trace_step(max_output=5)(generator), "is a generator"),
        (lambda: trace_step(dict), "directly above the def"),
    ],
)
def test_misuse_is_refused_when_decorating(misuse, remedy):
    with pytest.raises((TypeError, ValueError), match=remedy):
        misuse()


def test_a_block_records_what_it_is_told(recorded):
    with otel_agent.session("chat-42", user="u7"):
        with otel_agent.step("draft", kind="model", model="gpt-4o-mini", input="Hello") as step:
            step.set_usage(input_tokens=820, output_tokens=65, cache_read_tokens=100)
            step.set_output("Hi")
        assert otel_agent.current_step() is None
    assert {
        names.CONVERSATION_ID: "chat-42",
        names.USER_ID: "u7",
        names.REQUEST_MODEL: "gpt-4o-mini",
        names.INPUT_TOKENS: 820,
        names.OUTPUT_TOKENS: 65,
        names.CACHE_READ_TOKENS: 100,
    }.items() <= recorded.attributes("chat gpt-4o-mini").items()
    assert (recorded.input(), recorded.output()) == ("Hello", "Hi")


def test_ids_neither_follow_nor_disturb_the_random_module(recorded):
    drawn = []
    for _ in range(2):
        random.seed(7)
        traced_function()
        drawn.append(random.random())
    assert drawn == [random.Random(7).random()] * 2
    assert len({span["trace_id"] for span in recorded.spans()}) == 2


def test_a_fault_of_ours_is_logged_once_and_the_result_is_kept(monkeypatch, contained_faults):
    def broken(*_):
        raise RuntimeError("encoder broke")

    monkeypatch.setattr("otel_agent.tracing.step.capture", broken)
    assert [trace_step(abs)(-n) for n in range(3)] == [0, 1, 2]
    assert [str(fault) for fault in contained_faults] == ["encoder broke"] * 2  # the input's, the output's
    contained_faults.clear()
