"""The demo's personal assistant, on the real `openai` client.

    pip install openai
    export OPENAI_API_KEY=...       # and OPENAI_BASE_URL and MODEL, for any compatible endpoint
    python examples/assistant.py "Do I need an umbrella in Taipei?"
    otel-agent show last

Set OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318 to see it in Jaeger too.
"""

import json
import os
import sys

from openai import OpenAI

import otel_agent
from otel_agent import GuardrailExceeded, Toolbox, guard, trace_step

FILES = {"shopping.md": "oat milk, eggs, 烏龍茶"}

client = OpenAI()


@trace_step(kind="tool", on_error="return")
def get_weather(city: str) -> dict:
    return {"city": city, "temperature_c": 19, "chance_of_rain": 0.8}


@trace_step(kind="tool", on_error="return")
def read_file(path: str) -> str:
    if path not in FILES:
        raise FileNotFoundError(f"No such file: {path}")
    return FILES[path]


@trace_step(kind="tool", on_error="return")
def save_note(text: str) -> str:
    FILES["notes.md"] = text
    return "Saved."


def offer(name: str, description: str, parameter: str) -> dict:
    schema = {"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


toolbox = Toolbox(get_weather, read_file, save_note)
OFFERED = [
    offer("get_weather", "Tomorrow's weather in a city.", "city"),
    offer("read_file", "Read one of the user's files.", "path"),
    offer("save_note", "Save a note for the user.", "text"),
]


@trace_step(kind="model")
def ask(**request):
    return client.chat.completions.create(**request)


@trace_step(kind="agent")
def assistant(question: str) -> str:
    messages = [
        {"role": "system", "content": "You are a personal assistant. Use the tools, and be brief."},
        {"role": "user", "content": question},
    ]
    while True:
        reply = ask(model=os.environ.get("MODEL", "gpt-4o-mini"), messages=messages, tools=OFFERED)
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            result = json.dumps(toolbox.call(call), ensure_ascii=False)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


if __name__ == "__main__":
    otel_agent.configure(service_name="assistant", console=True)
    try:
        with guard(max_steps=30, max_repeats=4):
            print(assistant(" ".join(sys.argv[1:]) or "Do I need an umbrella in Taipei tomorrow?"))
    except GuardrailExceeded as stop:
        sys.exit(str(stop))
