"""The wider cases. Each prepares inputs of a size, and returns the work to time and its number of units."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import otel_agent
from benchmarks.workloads import TOOLS, Workload
from otel_agent import trace_step
from otel_agent.export.segments import Mark, Segment, all_series, read_chunks
from otel_agent.export.upkeep import replace_segment
from otel_agent.home import find_home

Job = tuple[Callable[[], object], float]

# How many chunks or records a case gets through, and how many hundred bytes of text, whatever its size.
ITEMS = 20_000


class Case(NamedTuple):
    prepare: Callable[[Workload, int], Job]
    size: int
    of: str  # what the size counts
    per: str  # what the cost is divided by
    console: bool = False


def _agent(body):
    return trace_step("assistant", kind="agent")(body)


def _run_of_tools(workload, steps, outcome=lambda result: result):
    calls = [workload.tool_call() for _ in range(steps)]
    results = []
    tools = {name: trace_step(name, kind="tool")(lambda **_: outcome(results.pop())) for name in TOOLS}

    def run():
        for name, arguments, result in calls:
            results.append(result)
            with contextlib.suppress(LookupError):
                tools[name](**arguments)

    return _agent(run)


def plain_steps(workload, steps):
    return _run_of_tools(workload, steps), steps


def failing_steps(workload, steps):
    def fail(result):
        raise LookupError(f"Nothing fits {result}")

    return _run_of_tools(workload, steps, fail), steps


def block_steps(workload, steps):
    calls = [workload.tool_call() for _ in range(steps)]

    def run():
        for name, arguments, result in calls:
            with otel_agent.step(name, kind="tool", input=arguments) as step:
                step.set_output(result)

    return _agent(run), steps


def async_steps(workload, steps):
    calls = [workload.tool_call() for _ in range(steps)]

    @trace_step(kind="tool")
    async def look_up(number, **arguments):
        await asyncio.sleep(0)
        return calls[number][2]

    async def run():
        for first in range(0, steps, 10):
            await asyncio.gather(*(look_up(n, **calls[n][1]) for n in range(first, min(first + 10, steps))))

    return lambda: asyncio.run(_agent(run)()), steps


def guarded_run(workload, steps):
    limits = otel_agent.guard(max_steps=steps + 1, max_repeats=3, max_tokens=10**9, max_duration=3600)
    return limits(_run_of_tools(workload, steps)), steps


def replayed_run(workload, steps):
    run = _run_of_tools(workload, steps)
    run()

    def again():
        with otel_agent.replay("last") as replaying:
            run()
        assert len(replaying.replayed) == steps

    return again, steps


def _streams(make_chunk, kind, workload, chunks):
    streams = [workload.prose(chunks * 8).split(" ")[:chunks] for _ in range(max(ITEMS // chunks, 1))]
    streams = [[make_chunk(f"{word} ") for word in words] for words in streams]

    @trace_step(kind=kind)
    def answer(number):
        yield from streams[number]

    return _agent(lambda: [len(list(answer(n))) for n in range(len(streams))]), sum(map(len, streams))


def _openai_chunk(text):
    from openai.types.chat import ChatCompletionChunk

    choices = [{"index": 0, "delta": {"content": text}}]
    return ChatCompletionChunk(
        id="chatcmpl-1", object="chat.completion.chunk", created=1, model="gpt-4o-mini", choices=choices
    )


def _openai_reply(workload, number):
    from openai.types.chat import ChatCompletion

    message = {"role": "assistant", "content": workload.prose(400)}
    return ChatCompletion(
        id=f"chatcmpl-{number}",
        object="chat.completion",
        created=1,
        model="gpt-4o-mini",
        choices=[{"index": 0, "finish_reason": "stop", "message": message}],
        usage={"prompt_tokens": 900, "completion_tokens": 90, "total_tokens": 990},
    )


def model_steps(workload, history_bytes):
    histories = list(islice(workload.histories(history_bytes), 100))
    replies = [_openai_reply(workload, number) for number in range(len(histories))]
    schema = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
    tools = [
        {
            "type": "function",
            "function": {"name": name, "description": workload.prose(150), "parameters": schema},
        }
        for name in TOOLS
    ]
    ask = trace_step("ask", kind="model")(lambda **request: replies.pop())

    def run():
        for messages in histories:
            ask(model="gpt-4o-mini", messages=messages, tools=tools, temperature=0.2)

    return _agent(run), len(histories) * history_bytes / 1000


def _texts(kind, workload, size):
    texts = [getattr(workload, kind)(size) for _ in range(min(max(ITEMS * 100 // size, 1), 2000))]
    read = trace_step("read", kind="tool")(lambda number: texts[number])
    return _agent(lambda: [read(n) and None for n in range(len(texts))]), len("".join(texts).encode()) / 1000


def records(workload, count):
    tables = [[workload.tool_call()[2] for _ in range(count)] for _ in range(max(ITEMS // count, 1))]
    query = trace_step("query", kind="tool")(lambda number: tables[number])
    return _agent(lambda: [query(n) and None for n in range(len(tables))]), len(tables) * count


def compression(workload, steps):
    ask = trace_step("ask", kind="tool")(lambda messages: None)
    for messages in islice(workload.histories(48_000), steps):
        ask(messages)
    otel_agent.flush(600)
    chunks = [
        chunk.lines for series in all_series(find_home()).values() for chunk in read_chunks(series, Mark())
    ]
    copy = Segment(Path("copy.jsonl"), 0, 0)
    copy.path.touch()
    return lambda: replace_segment(copy, Path("copy.jsonl.gz"), chunks), sum(map(len, chunks)) / 1000


CASES = {
    "Tool steps": Case(plain_steps, 2000, "steps", "step"),
    "`with step(...)` blocks": Case(block_steps, 2000, "steps", "step"),
    "Async steps, ten at a time": Case(async_steps, 2000, "steps", "step"),
    "Failing steps": Case(failing_steps, 2000, "steps", "step"),
    "Steps with `console=True`": Case(plain_steps, 2000, "steps", "step", console=True),
    "A guarded run": Case(guarded_run, 10_000, "steps", "step"),
    "Replay, loading included": Case(replayed_run, 10_000, "steps", "step"),
    "A stream of text": Case(partial(_streams, str, "step"), 500, "chunks", "chunk"),
    "A stream of OpenAI's chunk objects": Case(
        partial(_streams, _openai_chunk, "model"), 500, "chunks", "chunk"
    ),
    "Model steps: history, tools and OpenAI's reply": Case(model_steps, 48_000, "bytes", "KB"),
    "A result of records": Case(records, 100, "records", "record"),
    "A result of English": Case(partial(_texts, "prose"), 10_000, "bytes", "KB"),
    "A result of Chinese": Case(partial(_texts, "chinese"), 10_000, "bytes", "KB"),
    "A result of digits": Case(partial(_texts, "digits"), 10_000, "bytes", "KB"),
    "A result of source code": Case(partial(_texts, "code"), 10_000, "bytes", "KB"),
    "A result with a secret every 400 bytes": Case(partial(_texts, "with_secrets"), 10_000, "bytes", "KB"),
    "Compressing old journal files": Case(compression, 100, "large steps", "KB"),
}
