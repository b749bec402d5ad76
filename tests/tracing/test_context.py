"""Parents, sessions and control flow."""

import asyncio
import contextlib
import contextvars
import gc
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry import context, propagate

import otel_agent
from otel_agent import carry, trace_step
from otel_agent.spans import names


def test_each_task_has_its_own_parent(recorded):
    async def branch(number):
        async with otel_agent.step(f"branch{number}"):
            await asyncio.sleep(0.001 * (3 - number))
            trace_step(f"leaf{number}")(lambda: None)()

    @trace_step
    async def root():
        await asyncio.gather(*map(branch, range(3)))

    asyncio.run(root())
    for number in range(3):
        assert recorded.parent_of(f"leaf{number}") == f"branch{number}"
        assert recorded.parent_of(f"branch{number}") == "root"


def test_carry_takes_the_step_and_session_to_many_threads_at_once(recorded):
    helper = trace_step("helper")(abs)
    with ThreadPoolExecutor(4) as pool:
        with otel_agent.session("s", user="u"), otel_agent.step("root"):
            assert list(pool.map(carry(helper), range(50))) == list(range(50))
        assert pool.submit(otel_agent.current_step).result() is None
    assert {
        (span["parent_span_id"], span["attributes"][names.USER_ID]) for span in recorded.spans("helper")
    } == {(recorded.one("root")["span_id"], "u")}


def test_a_run_continues_across_services_by_traceparent(recorded):
    headers = {}
    with otel_agent.step("client"):
        propagate.inject(headers)
    token = context.attach(propagate.extract(headers))
    trace_step("server")(lambda: None)()
    context.detach(token)
    assert recorded.parent_of("server") == "client"


def test_a_cancelled_step_is_not_a_failure(recorded):
    @trace_step(kind="tool")
    async def wait():
        await asyncio.sleep(60)

    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(wait(), 0.01))
    assert (recorded.one()["status"], recorded.attributes()[names.ENDING]) == ("unset", "cancelled")


def test_a_graph_that_pauses_for_approval_is_interrupted(recorded):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Command, interrupt

    @trace_step
    def approve(state):
        return {"approved": interrupt("May I?")}

    graph = StateGraph(dict).add_node(approve).add_edge(START, "approve").compile(InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    graph.invoke({}, config)
    assert graph.invoke(Command(resume="yes"), config) == {"approved": "yes"}
    endings = [(span["status"], span["attributes"].get(names.ENDING)) for span in recorded.spans("approve")]
    assert endings == [("unset", "interrupted"), ("unset", None)]


class Handoff(Exception):
    pass


@pytest.mark.parametrize(
    ("error", "ending"),
    [
        (Handoff(), "interrupted"),
        (KeyboardInterrupt(), "interrupted"),
        (SystemExit(0), "interrupted"),
        (SystemExit(1), None),
        (BaseExceptionGroup("", [asyncio.CancelledError()]), "cancelled"),
        (BaseExceptionGroup("", [asyncio.CancelledError(), ValueError()]), None),
    ],
)
def test_control_flow_is_told_from_failure(recorded, error, ending):
    otel_agent.configure(interrupts=[Handoff])
    with contextlib.suppress(BaseException), otel_agent.step("work"):
        raise error
    assert recorded.attributes().get(names.ENDING) == ending
    assert recorded.one()["status"] == ("unset" if ending else "error")


def test_an_exception_that_cannot_be_printed_still_reaches_the_caller(recorded):
    class Mute(Exception):
        def __str__(self):
            raise RuntimeError

    with pytest.raises(Mute), otel_agent.step("work", kind="tool"):
        raise Mute("half \ud83d")
    assert recorded.attributes()["error.type"].endswith("Mute")


def test_an_abandoned_coroutine_leaves_the_callers_context_alone(recorded, caplog):
    class Forever:
        def __await__(self):
            yield

    @trace_step
    async def hang():
        await Forever()

    pending = hang()
    contextvars.copy_context().run(pending.send, None)
    with otel_agent.step("other") as other:
        del pending
        gc.collect()
        assert otel_agent.current_step() is other
    assert recorded.attributes("hang")[names.ENDING] == "closed_early"
    assert not caplog.records
