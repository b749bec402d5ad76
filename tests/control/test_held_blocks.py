"""Blocks in an undecorated generator, which FastAPI resumes in a fresh context for each item."""

import contextvars
import random

import pytest
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from fastapi.testclient import TestClient

from otel_agent import GuardrailExceeded, guard, replay, session, step, trace_step
from otel_agent.tracing import held_blocks
from tests.support.guarded import the_run


@trace_step(kind="tool")
def draw(slot):
    return f"{random.random()} "


def served(generator):
    app = FastAPI()
    app.get("/")(lambda: StreamingResponse(generator()))
    with TestClient(app) as client:
        return client.get("/").text.split()


def test_a_guard_holds_past_the_first_item(recorded):
    def words():
        try:
            with guard(max_steps=3):
                yield from map(draw, range(9))
        except GuardrailExceeded:
            yield "stopped"

    assert served(words)[3:] == ["stopped"]
    assert the_run(recorded).outcome == "stopped"
    assert not held_blocks.held


def test_steps_stay_in_their_block_and_session_and_replay(recorded):
    def words():
        with session("chat"):
            yield "hello "
            with step("answer", kind="agent"):
                for slot in range(3):
                    yield draw(slot)

    def replayed():
        with replay("last"):
            yield from words()

    first = served(words)
    assert the_run(recorded).steps == 3
    assert {span["attributes"]["gen_ai.conversation.id"] for span in recorded.spans()} == {"chat"}
    assert served(replayed) == first


@pytest.mark.parametrize("items", [1, 2])
def test_an_abandoned_generator_leaves_nothing_in_the_context_that_closes_it(items):
    def words():
        with guard(max_steps=2), step("answer"):
            yield from map(draw, range(9))

    stream = words()
    for _ in range(items):
        contextvars.copy_context().run(next, stream)
    assert all(map(draw, range(3)))
    stream.close()
    assert all(map(draw, range(3)))
    assert not held_blocks.held
