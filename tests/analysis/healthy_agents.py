"""Seeded agents that do their jobs well, in ways that resemble going wrong."""

import asyncio
import itertools

from otel_agent import expect, set_plan, trace_step, turn
from tests.support.guarded import reply

_replies = itertools.count()


def call(name, result, kind="tool", **arguments):
    """A step with those arguments that returns `result`, or hands it back as its error."""

    def body(**arguments):
        if isinstance(result, Exception):
            raise result
        return result

    return trace_step(name, kind=kind, on_error="return")(body)(**arguments)


class Chat:
    def __init__(self, draw):
        self.draw = draw
        self.tokens = draw.randint(200, 3000)
        self.turns = 0

    def ask(self, text=None):
        """Only the last message is recorded, but the prompt's tokens grow as a history's would."""
        number = next(_replies)
        output_tokens = len(text) // 4 + 1 if text else self.draw.randint(15, 250)
        answer = reply(text or f"Reply {number}", self.tokens, output_tokens, id=f"chatcmpl-{number}")
        self.tokens += output_tokens + self.draw.randint(10, 300)
        self.turns += 1
        return call("ask", answer, "model", prompt=f"Message {self.turns} of {id(self)}")

    def use(self, name, result, **arguments):
        self.ask()
        return call(name, result, **arguments)


def pagination(draw):
    chat, style = Chat(draw), draw.choice(["number", "cursor", "stateful", "browser"])
    for page in range(draw.randint(2, 25)):
        rows = [f"order {page}-{row}" for row in range(draw.randint(1, 50))]
        if style == "number":
            chat.use("list_orders", draw.choice([rows, rows, []]), page=page)
        elif style == "cursor":
            chat.use("list_orders", {"rows": rows, "next": page + 1}, cursor=f"c{page}")
        elif style == "stateful":
            chat.use("next_page", rows)
        else:
            chat.use("read_page", rows)
            chat.use("click", "ok", target="Next")


def polling(draw):
    chat, sleeps = Chat(draw), draw.random() < 0.5
    polls = draw.randint(1, 15)
    statuses = draw.choice(
        [
            [f"{100 * poll // polls}%" for poll in range(polls)],
            ["pending"] * polls,
            ["queued"] * draw.randint(1, 5) + ["running"] * polls,
        ]
    )
    chat.use("start_job", "job-1", file="report.csv")
    for status in statuses:
        chat.use("check_job", status, job="job-1")
        if sleeps:
            chat.use("sleep", None, seconds=5)
    chat.use("check_job", "done", job="job-1")


def fan_out(draw):
    @trace_step(kind="agent")
    async def worker(url):
        chat = Chat(draw)
        chat.use("get_settings", {"language": "en"})
        await asyncio.sleep(0)
        chat.use("fetch", LookupError("404") if draw.random() < 0.1 else f"Page {url}", url=url)
        await asyncio.sleep(0)
        chat.ask(draw.choice(["relevant", "not relevant"]))

    async def all_at_once():
        await asyncio.gather(*(worker(f"/page/{page}") for page in range(draw.randint(3, 20))))

    asyncio.run(all_at_once())


def a_retry_that_succeeds(draw):
    chat = Chat(draw)
    for item in range(draw.randint(1, 6)):
        is_reworded = draw.random() < 0.5
        for attempt in range(draw.choices([0, 1, 2, 3], [50, 35, 12, 3])[0]):
            chat.use("charge", TimeoutError("busy"), order=item, attempt=attempt * is_reworded)
        chat.use("charge", "paid", order=item, attempt=9 * is_reworded)


def long_chat(draw):
    chat = Chat(draw)
    for number in range(draw.randint(20, 70)):
        if draw.random() < 0.15:
            chat.use("save_note", True, text=f"Note {number}")
        chat.ask(draw.choice([None, None, "Noted.", "Anything else?"]))


def several_agents(draw):
    @trace_step(kind="agent")
    def specialist(role, task):
        chat = Chat(draw)
        chat.use("today", "2026-10-01")
        for number in range(draw.randint(0, 3)):
            chat.use("search", [f"{task} {number}"], query=f"{role} {task} {number}")
        return draw.choice(["Approved", f"Draft of {task}"])

    for task in range(draw.randint(2, 6)):
        for role in ("writer", "critic"):
            turn("manager", role, f"Take part {task}")
            turn(role, "manager", specialist(role, f"part {task}"))


def classifying_a_batch(draw):
    for number in range(draw.randint(10, 60)):
        label = draw.choices(["not spam", "spam"], [9, 1])[0]
        answer = reply(label, draw.randint(120, 200), 2, id=f"chatcmpl-{next(_replies)}")
        call("classify", answer, "model", prompt=f"Mail {number}")


def editing_and_testing(draw):
    chat, failing = Chat(draw), draw.randint(1, 6)
    expect(["edit", "run_tests"], ordered=True)
    trace_step("plan", kind="plan")(set_plan)(["read", "edit", "run_tests"])
    for version in itertools.count():
        chat.use("read", f"version {version}", path="app.py")
        chat.use("edit", "ok", path="app.py", text=f"version {version + 1}")
        failing -= draw.random() < 0.8
        chat.use("run_tests", f"{failing} failed")
        if not failing:
            return


WORKLOADS = [
    pagination,
    polling,
    fan_out,
    a_retry_that_succeeds,
    long_chat,
    several_agents,
    classifying_a_batch,
    editing_and_testing,
]
