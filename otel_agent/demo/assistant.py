"""The agents. `examples/assistant.py` is the same assistant on a real model."""

import json
import time
from typing import Any

from otel_agent.control.success import expect
from otel_agent.control.toolbox import Toolbox
from otel_agent.demo.model import Message, ScriptedModel
from otel_agent.tracing.decorator import trace_step
from otel_agent.tracing.turns import turn

FILES = {
    "shopping.md": "oat milk, eggs, 烏龍茶",
    # Made up, and in two parts so that scanners do not take it for real.
    "setup.md": "Run it with OPENAI_API_KEY=sk-" + "proj-d3m0d3m0N0tAR3alK3yd3m0d3m0N0tAR3alK3y",
}


def get_weather(city: str) -> dict[str, Any]:
    time.sleep(0.08)
    return {"city": city, "temperature_c": 19, "chance_of_rain": 0.8}


def read_file(path: str) -> str:
    time.sleep(0.01)
    if path not in FILES:
        raise FileNotFoundError(f"No such file: {path}")
    return FILES[path]


def save_note(text: str) -> str:
    time.sleep(0.02)
    return "Saved."


TOOLS = Toolbox(get_weather, read_file, save_note)


@trace_step(kind="model", exclude=["script"])
def ask(script: ScriptedModel, model: str, messages: list[Message]) -> dict[str, Any]:
    return script.complete(model, messages)


@trace_step(kind="agent", exclude=["script", "needs"])
def assistant(script: ScriptedModel, question: str, needs: tuple[str, ...] = ()) -> str:
    if needs:
        expect(tools=needs)
    messages: list[Message] = [
        {"role": "system", "content": "You are a personal assistant. Use the tools, and be brief."},
        {"role": "user", "content": question},
    ]
    while True:
        message = ask(script, "gpt-4o-mini", messages)["choices"][0]["message"]
        if "tool_calls" not in message:
            return str(message["content"])
        messages.append(message)
        for call in message["tool_calls"]:
            result = TOOLS.call(call)
            content = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})


@trace_step(kind="agent", exclude=["script"])
def write_together(script: ScriptedModel, task: str) -> str:
    """A writer and a critic take turns, until the critic approves."""
    said = [task]
    speaker, listener = "writer", "critic"
    while not said[-1].startswith("Approved"):
        messages = [{"role": "system", "content": f"You are the {speaker}."}]
        for age, text in zip(range(len(said), 0, -1), said, strict=True):
            messages.append({"role": "user" if age % 2 or text is task else "assistant", "content": text})
        said.append(ask(script, "gpt-4o", messages)["choices"][0]["message"]["content"])
        turn(speaker, listener, said[-1])
        speaker, listener = listener, speaker
    return said[-2]
