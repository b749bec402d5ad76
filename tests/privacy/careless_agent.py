"""A program that puts private values wherever a tracer might pick them up. Its arguments name the scenes.

The application's own exporter, which is not wrapped, writes to `exported.jsonl` in the working folder.
"""

import asyncio
import dataclasses
import json
import logging
import os
import sys
import warnings
from contextlib import suppress

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

import otel_agent
from otel_agent import trace_step
from tests.privacy.private_values import CARD, EMAIL, KEY, NATIONAL_ID, PASSWORD, PHONE, PROSE, TEXT

log = logging.getLogger("agent")


@dataclasses.dataclass
class Settings:
    password: str
    note: str


@trace_step(kind="tool")
def echo(*values, **named):
    return {"values": values, "named": named}


@trace_step(kind="tool")
def fail(error):
    raise error


def values():
    echo(TEXT, TEXT.encode(), {EMAIL}, int(CARD), password=PASSWORD)
    echo({"cloud": Settings(PASSWORD, TEXT)}, json.dumps({"body": json.dumps({"password": PASSWORD})}))
    echo({KEY: 1, EMAIL: 2, (PHONE, NATIONAL_ID): 3, int(CARD): 4, PROSE: 5}, **{EMAIL: 6})
    for room in range(256, 256 + len(TEXT), 7):
        trace_step("cut", max_value_bytes=room)(lambda text: text)("filler " * 30 + TEXT * 40)


def generators():
    for size in (1, 3, 16, 70):
        pieces = [TEXT[at : at + size] for at in range(0, len(TEXT), size)]
        for form in (str, str.encode, lambda piece: {"delta": piece}, lambda piece: ("text", piece)):
            list(trace_step("pieces", exclude=["pieces"])(_yield_each)(pieces, form))

    @trace_step(kind="model")
    async def speak():
        for character in TEXT:
            yield character

    async def listen():
        return [piece async for piece in speak()]

    @trace_step
    def so_far():
        yield from (TEXT[:end] for end in range(1, len(TEXT) + 1))

    asyncio.run(listen())
    list(so_far())


def _yield_each(pieces, form):
    yield from map(form, pieces)


def streams():
    import anthropic
    import openai

    request = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": TEXT}]}
    gpt, claude = openai.OpenAI(), anthropic.Anthropic()
    model = trace_step("ask", kind="model")
    model(gpt.chat.completions.create)(**request)
    list(model(gpt.chat.completions.create)(**request, stream=True))
    list(model(gpt.responses.create)(model="gpt-4o-mini", input=TEXT, stream=True))
    list(model(claude.messages.create)(**request, max_tokens=99, stream=True))
    with model(gpt.chat.completions.stream)(**request) as stream:
        list(stream)
    with model(claude.messages.stream)(**request, max_tokens=99) as stream:
        list(stream)


def names():
    with otel_agent.session(EMAIL, user=PHONE), otel_agent.step(f"serve {EMAIL}", kind="agent"):
        with otel_agent.step(f"call {PHONE}", model=f"tuned:{EMAIL}", provider=KEY, input=TEXT) as step:
            step.set_output(TEXT)
        otel_agent.Toolbox(echo).call(KEY, {"password": PASSWORD})
        otel_agent.Toolbox(echo).call("echo", "{" + TEXT)


def errors():
    noted = ValueError(TEXT)
    noted.add_note(TEXT)
    chained = RuntimeError("could not log in")
    chained.__cause__ = KeyError(TEXT)
    group = ExceptionGroup(TEXT, [OSError(2, TEXT, EMAIL), ExceptionGroup("inner", [ValueError(TEXT)])])
    for error in (noted, chained, group, ValueError({"password": PASSWORD}), SystemExit(TEXT)):
        with suppress(BaseException):
            fail(error)
    with suppress(ValueError), otel_agent.step("parse"):
        int(f"{KEY} {PROSE}")
    trace_step(kind="tool", on_error="return")(fail.__wrapped__)(ValueError(TEXT))


def logs():
    log.warning("outside a step: %s", TEXT)
    with otel_agent.step("logging"):
        log.info(f"formatted already: {TEXT}")
        log.info("a mapping: %s", {"password": PASSWORD}, extra={"key": KEY})
        log.info("too many arguments", TEXT)
        log.info(Settings(PASSWORD, TEXT))
        logging.getLogger(f"user.{EMAIL}").info("hello")
        try:
            raise ValueError(TEXT) from KeyError(TEXT)
        except ValueError:
            log.exception("it failed", stack_info=True)


def guards():
    tool = trace_step(f"mail {EMAIL}", kind="tool")(fail.__wrapped__)
    for warn_only in (True, False):
        try:
            with otel_agent.guard(max_repeats=2, max_cost=1, warn_only=warn_only):
                with otel_agent.step("ask", model=f"tuned:{EMAIL}") as step:
                    step.set_usage(1, 1)
                for _ in range(4):
                    with suppress(ValueError):
                        tool(ValueError(TEXT))
        except otel_agent.GuardrailExceeded as stop:
            print(stop, repr(stop.message))
        else:
            assert warn_only


def replays():
    @trace_step(kind="agent")
    def agent(text):
        return echo(text, password=PASSWORD)

    agent(TEXT)
    with warnings.catch_warnings(action="always"), otel_agent.replay("last"):
        agent(TEXT)
    for call in (lambda: agent(TEXT + "!"), trace_step(f"mail {EMAIL}", kind="tool")(lambda: None)):
        try:
            with otel_agent.replay("last"):
                call()
        except otel_agent.ReplayMismatch as mismatch:
            print(mismatch)


def judgements():
    with otel_agent.step("judged", kind="agent"):
        otel_agent.expect(tools=[f"mail {EMAIL}"])
        otel_agent.set_plan([TEXT])
        otel_agent.score(f"by {EMAIL}", KEY, note=TEXT)
        otel_agent.score(f"by {PHONE}", float("nan"))
        otel_agent.turn(EMAIL, PHONE, TEXT)
        otel_agent.turn("a", "b", {"tool_calls": [{"arguments": json.dumps({"password": PASSWORD})}]})


def other_instrumentors():
    tracer = trace.get_tracer("other")
    first = {"input.value": TEXT, "db.password": PASSWORD, "to": [EMAIL, PROSE], "card": int(CARD)}
    with (
        suppress(ValueError),
        otel_agent.step("around"),
        tracer.start_as_current_span(f"GET /{EMAIL}", attributes=first) as span,
    ):
        span.set_attribute("output.value", json.dumps({"password": PASSWORD, "text": TEXT}))
        span.add_event(TEXT, {"password": PASSWORD, "message": TEXT})
        span.add_link(span.get_span_context(), {"why": TEXT})
        raise ValueError(TEXT)


def attributes_on_a_step():
    with otel_agent.step("annotated") as step:
        step.span.set_attribute("customer", TEXT)
        trace.get_current_span().record_exception(ValueError(TEXT))


if __name__ == "__main__":
    if os.environ.get("OWN_PROVIDER"):
        trace.set_tracer_provider(TracerProvider())
    otel_agent.configure(console=True)
    otel_agent.setup_logging(console_level="DEBUG")
    with open("exported.jsonl", "w", encoding="utf-8") as exported:
        exporter = ConsoleSpanExporter(out=exported, formatter=lambda span: span.to_json(None) + "\n")
        trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(exporter))
        for scene in sys.argv[1:]:
            globals()[scene]()
        assert otel_agent.flush(120)
