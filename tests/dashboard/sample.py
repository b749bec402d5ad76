"""Runs to look at, made as records so that their times and content can be chosen."""

import json
import random
import secrets
import time

from otel_agent.spans import names
from otel_agent.spans.record import Event, Scope, Span

MS = 10**6


def message(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


class Recording:
    """An agent's run. Add its steps in order, then take `finished()`."""

    def __init__(self, agent="helper", question="Umbrella?", *, start=None, service="shop", **labels):
        self.id, self.root_id = secrets.token_hex(16), secrets.token_hex(8)
        self.start = self.clock = start or time.time_ns() - 60_000 * MS
        self.agent, self.question, self.spans = agent, question, []
        self.resource = {names.SERVICE_NAME: service}
        keys = {"session": names.CONVERSATION_ID, "user": names.USER_ID}
        self.labels = {keys[name]: value for name, value in labels.items() if value}

    def add(self, name, attributes, ms=20, error=None, events=()):
        start, self.clock = self.clock, self.clock + round(ms * MS)
        span = Span(
            1,
            self.id,
            secrets.token_hex(8),
            self.root_id,
            name,
            start,
            self.clock,
            "unset",
            attributes,
            self.resource,
            Scope(names.SCOPE),
            events=list(events),
        )
        if error:
            kind, text = error
            traceback = (
                f'Traceback (most recent call last):\n  File "agent.py", line 7, in run\n{kind}: {text}'
            )
            details = {
                names.EXCEPTION_TYPE: kind,
                names.EXCEPTION_MESSAGE: text,
                names.EXCEPTION_STACKTRACE: traceback,
            }
            span.status, span.status_message, attributes[names.ERROR_TYPE] = "error", text, kind
            span.events.append(Event(names.EXCEPTION_EVENT, self.clock, details))
        self.spans.append(span)
        return span

    def model(self, name="gpt-4o-mini", tokens=(1000, 100), asked=None, reply=None, **options):
        attributes = {
            names.OPERATION: "chat",
            names.REQUEST_MODEL: name,
            names.INPUT_MESSAGES: json.dumps(
                asked or [message("user", f"{self.question} ({len(self.spans)})")]
            ),
            names.OUTPUT_MESSAGES: json.dumps([reply or message("assistant", f"Thought {len(self.spans)}")]),
        }
        if tokens:
            attributes |= {names.INPUT_TOKENS: tokens[0], names.OUTPUT_TOKENS: tokens[1]}
        return self.add(f"chat {name}", attributes, **options)

    def tool(self, name, arguments=None, result="done", **options):
        attributes = {names.OPERATION: "execute_tool", names.TOOL_NAME: name}
        attributes[names.TOOL_ARGUMENTS] = json.dumps(arguments or {})
        if not options.get("error"):
            attributes[names.TOOL_RESULT] = json.dumps(result)
        return self.add(f"execute_tool {name}", attributes, **options)

    def turn(self, sender, recipient, content):
        attributes = {names.TURN_SENDER: sender, names.TURN_RECIPIENT: recipient, names.TURN_ROUND: 1}
        return self.add(f"{sender} → {recipient}", attributes | {names.OUTPUT: json.dumps(content)})

    def finished(self, answer="Yes.", error=None):
        attributes = {names.OPERATION: "invoke_agent", names.AGENT_NAME: self.agent, **self.labels}
        attributes[names.INPUT] = json.dumps({"question": self.question})
        if not error:
            attributes[names.OUTPUT] = json.dumps(answer)
        root = self.add(f"invoke_agent {self.agent}", attributes, 1, error)
        root.span_id, root.parent_span_id, root.start_time_unix_nano = self.root_id, None, self.start
        return self.spans


def looping(times=25, **options):
    run = Recording(**options)
    for _ in range(times):
        run.model()
        run.tool("read_file", {"path": "list.txt"}, error=("FileNotFoundError", "No such file: list.txt"))
    run.model()
    return run


def long_run(steps, **options):
    """No step repeats another."""
    run = Recording(**options)
    for number in range(steps // 2):
        run.model()
        run.tool("look_up", {"page": number}, f"page {number}")
    return run


def a_week(count, seed=1):
    """The spans of varied runs, mostly healthy, with costs that rise towards now."""
    chance, now, spans = random.Random(seed), time.time_ns(), []
    agents = {
        "support": ("gpt-4o-mini", ["search_orders", "refund", "send_email"]),
        "researcher": ("claude-sonnet-4-5", ["web_search", "read_page"]),
        "旅遊助理": ("gpt-4o", ["查天氣", "book_hotel"]),
    }
    for number in range(count):
        agent = chance.choices(list(agents), [5, 2, 2])[0]
        hours = chance.randrange(7) * 24 + abs(chance.gauss(9, 6)) % 24 + 0.1
        options = {"agent": agent, "start": now - int(hours * 3.6e12), "question": f"Question {number}"}
        options |= {"session": f"chat-{int(hours)}", "user": f"u{int(hours) % 9}"}
        model, tools = agents[agent]
        fate = chance.random()
        run = looping(chance.randint(5, 25), **options) if fate < 0.03 else Recording(**options)
        for tool in tools:
            run.model(
                model, (chance.randint(800, 5000), chance.randint(40, 700)), ms=chance.uniform(400, 2500)
            )
            error = ("TimeoutError", "No answer in 5 s") if chance.random() < 0.04 else None
            run.tool(tool, {"query": number}, ms=chance.uniform(20, 600), error=error)
        spans += run.finished(error=("RateLimitError", "Too many requests") if fate > 0.95 else None)
    return spans
