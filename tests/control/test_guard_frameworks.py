"""Real agents, told by a scripted model to read a missing file for ever."""

import asyncio

import pytest
from opentelemetry.sdk.trace import TracerProvider

import otel_agent
from otel_agent import GuardrailExceeded, guard, trace_step
from tests.support.guarded import kinds_of, records_in, the_run
from tests.support.model_server import ModelServer, Reply, Tokens, ToolCall
from tests.support.programs import run_python

reads = []


def runaway(width):
    calls = [("read_file", {"path": f"{number}.txt"}) for number in range(width)]
    return lambda request: Reply(tool_calls=[ToolCall(*call) for call in calls], usage=Tokens(1000, 100))


@pytest.fixture
def server():
    reads.clear()
    with ModelServer(runaway(1)) as running:
        yield running


@trace_step(kind="tool", on_error="return")
def read_file(path: str) -> str:
    """Read a file."""
    reads.append(path)
    raise FileNotFoundError(path)


@trace_step("read_file", kind="tool", on_error="return")
async def read_file_async(path: str) -> str:
    """Read a file."""
    reads.append(path)
    await asyncio.sleep(0.001)
    raise FileNotFoundError(path)


def langgraph_agent(server, is_async):
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    tools = [tool("read_file")(read_file_async if is_async else read_file)]
    model = ChatOpenAI(model="gpt-4o", base_url=server.openai_url, api_key="unused").bind_tools(tools)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode(tools, handle_tool_errors=True))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    agent, question = graph.compile(), {"messages": [("user", "Read my notes")]}
    return lambda: asyncio.run(agent.ainvoke(question)) if is_async else agent.invoke(question)


def pydantic_agent(server, is_async, tool=None, provider=None):
    from pydantic_ai import Agent, InstrumentationSettings, Tool
    from pydantic_ai.capabilities import Instrumentation
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=server.openai_url, api_key="unused"))
    tools = [Tool(tool or (read_file_async if is_async else read_file), name="read_file")]
    traced = [Instrumentation(InstrumentationSettings(tracer_provider=provider))] if provider else []
    agent = Agent(model, tools=tools, name="reader", capabilities=traced)
    return lambda: asyncio.run(agent.run("Read my notes")) if is_async else agent.run_sync("Read my notes")


@pytest.mark.parametrize("width", [1, 3], ids=["one call", "parallel calls"])
@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("make_agent", [langgraph_agent, pydantic_agent])
def test_a_runaway_is_stopped(server, recorded, make_agent, is_async, width):
    server.play(runaway(width))
    agent = make_agent(server, is_async)
    with pytest.raises(GuardrailExceeded) as caught, guard(max_repeats=3):
        agent()
    assert (caught.value.reason, len(reads), len(server.requests)) == ("max_repeats", 3 * width, 4)
    run = the_run(recorded)
    assert (run.id, run.outcome, kinds_of(run)) == (caught.value.run_id, "stopped", ["loop", "guardrail"])


def test_a_tool_that_takes_the_frameworks_context_is_stopped(server):
    from pydantic_ai import RunContext

    @trace_step(kind="tool")
    def read(context: RunContext, path: str) -> str:
        reads.append(path)
        return "It is empty."

    with pytest.raises(GuardrailExceeded), guard(max_repeats=3):
        pydantic_agent(server, False, read)()
    assert len(reads) == 3


@pytest.mark.parametrize("limit", [{"max_tokens": 3000}, {"max_cost": 0.01}])
def test_usage_on_the_frameworks_own_spans_counts(server, recorded, limit):
    provider = TracerProvider(shutdown_on_exit=False)
    otel_agent.configure(tracer_provider=provider)
    agent = pydantic_agent(server, True, provider=provider)
    with pytest.raises(GuardrailExceeded) as caught, guard(**limit):
        agent()
    assert (caught.value.spent.tokens, len(server.requests), len(reads)) == (3300, 3, 2)
    run = the_run(recorded)
    assert (run.name, run.outcome, run.model_calls) == ("reader", "stopped", 3)
    assert run.tool_errors == 2
    assert len({span.trace_id for span in records_in(recorded)}) == 1


def test_a_call_that_the_sdk_traces_too_counts_once_even_in_parallel(server):
    server.play(lambda request: Reply("Hello", usage=Tokens(1000, 100), delay=0.05))
    done = run_python(
        """
        import asyncio, anthropic, otel_agent

        otel_agent.configure()
        client = anthropic.AsyncAnthropic()

        @otel_agent.trace_step(kind="model")
        async def ask():
            messages = [{"role": "user", "content": "Hi"}]
            return await client.messages.create(model="claude-sonnet-4-5", max_tokens=99, messages=messages)

        async def main():
            with otel_agent.guard(max_tokens=10**6) as run:
                await asyncio.gather(*(ask() for _ in range(20)))
                await ask()
                await ask.__wrapped__()
            print(run.spent.tokens)

        asyncio.run(main())
        """,
        env=server.env,
    )
    assert int(done.stdout) == 22 * 1100
