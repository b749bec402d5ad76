"""Calls that differ only in what is not recorded, and calls that differ only in a framework's own ids."""

import itertools
from typing import Annotated

import pytest

import otel_agent
from otel_agent import GuardrailExceeded, guard, replay, trace_step
from tests.support.guarded import kinds_of, the_run
from tests.support.model_server import ModelServer, Reply, Tokens, ToolCall


class File:
    def __init__(self, path):
        self._path = path
        self.uses = 0

    @trace_step(kind="tool")
    def attach(self):
        self.uses += 1
        return True

    @trace_step(kind="tool")
    def name(self):
        return self._path


@trace_step(kind="tool", exclude=["document"])
def save(document):
    return True


@trace_step(kind="tool", exclude=["mail.body"])
def send(mail):
    return True


CALLS = {
    "self": lambda text: File(text).attach(),
    "excluded text": save,
    "excluded data": lambda text: save(document={"pages": [text]}),
    "excluded object": lambda text: save(File(text)),
    "excluded path": lambda text: send({"body": text}),
}


@pytest.mark.parametrize("capture_content", [True, False])
@pytest.mark.parametrize("call", CALLS)
def test_they_are_a_loop_only_if_that_is_equal_too(recorded, call, capture_content):
    otel_agent.configure(capture_content=capture_content, tracer_provider=private_provider())
    with guard(max_repeats=3):
        for number in range(6):
            CALLS[call](f"private {number}")
    assert kinds_of(the_run(recorded)) == []
    assert "private 1" not in str(recorded.spans())
    with pytest.raises(GuardrailExceeded), guard(max_repeats=3):
        for _ in range(6):
            CALLS[call]("the same")


def private_provider():
    from opentelemetry.sdk.trace import TracerProvider

    return TracerProvider()


def test_an_object_that_counts_its_calls_still_loops(recorded):
    file = File("a")
    with otel_agent.step("run"):
        for _ in range(4):
            file.attach()
    assert kinds_of(the_run(recorded)) == ["loop"]


def test_replay_gives_each_object_its_own_result_in_any_order():
    agent = trace_step("agent", kind="agent")(lambda paths: [File(path).name() for path in paths])
    agent("ab")
    with replay("last"):
        assert agent("ba") == ["b", "a"]
    with replay("last"):
        assert agent("xy") == ["a", "b"]  # as on another machine, whose key gives other fingerprints


def test_what_langgraph_injects_hides_no_loop_and_fails_no_replay(recorded):
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import InjectedToolCallId, tool
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import InjectedState, ToolNode, tools_condition

    @tool
    @trace_step(kind="tool")
    def look(
        config: RunnableConfig,
        state: Annotated[dict, InjectedState],
        call_id: Annotated[str, InjectedToolCallId],
    ) -> str:
        """Look."""
        return "nothing"

    @trace_step(kind="model")
    def think(state: MessagesState, config: RunnableConfig | None = None):
        return {"messages": [model.invoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node("think", think).add_node("tools", ToolNode([look]))
    graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
    threads = itertools.count()

    def run():
        config = {"recursion_limit": 20, "configurable": {"city": "Oslo", "thread_id": next(threads)}}
        with pytest.raises(GuardrailExceeded) as stop, guard(max_repeats=3):
            graph.compile().invoke({"messages": [("user", "Look")]}, config)
        return stop.value.spent.steps, stop.value.spent.tokens

    with ModelServer(lambda _: Reply(tool_calls=[ToolCall("look")], usage=Tokens(100, 10))) as server:
        model = ChatOpenAI(model="gpt-4o", base_url=server.openai_url, api_key="unused")
        assert run() == (7, 440)
    assert (
        '{"configurable":{"city":"Oslo"}}'
        in recorded.spans("look")[0]["attributes"]["gen_ai.tool.call.arguments"]
    )
    with replay("last"):
        assert run() == (7, 440)
