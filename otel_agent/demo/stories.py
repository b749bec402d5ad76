"""The demo's runs, one for each thing that goes right or wrong with agents."""

import itertools
from contextlib import suppress

from otel_agent.control.guards.errors import GuardrailExceeded
from otel_agent.control.guards.guard import guard
from otel_agent.demo.assistant import assistant, write_together
from otel_agent.demo.model import Line, ScriptedModel
from otel_agent.tracing.blocks import session


def healthy() -> None:
    lines: list[Line] = [
        ("get_weather", {"city": "臺北市"}),
        ("save_note", {"text": "明天帶傘 (take an umbrella tomorrow)"}),
        "Yes: there is an 80% chance of rain in 臺北市. I saved a reminder.",
    ]
    assistant(ScriptedModel(lines), "Do I need an umbrella in 臺北市 tomorrow?", needs=("get_weather",))


def masked_key() -> None:
    lines: list[Line] = [("read_file", {"path": "setup.md"}), "Set OPENAI_API_KEY, as setup.md shows."]
    assistant(ScriptedModel(lines), "How do I run the project?")


def invented_tool() -> None:
    lines: list[Line] = [
        ("set_reminder", {"text": "Call the dentist", "at": "09:00"}),
        "Done! I will remind you to call the dentist at 9.",
    ]
    assistant(ScriptedModel(lines), "Remind me to call the dentist at 9.", needs=("save_note",))


def conversation() -> None:
    lines = [
        "Rain on the rooftops, the kettle has started to hum, and nobody leaves today.",
        "The last line is too long. Keep to five, seven, five.",
        "Rain on the rooftops / the kettle begins to hum / nobody goes out",
        "Approved.",
    ]
    write_together(ScriptedModel(lines), "Write a haiku about a rainy day.")


def stopped_loop() -> None:
    stuck = ScriptedModel(itertools.repeat(("read_file", {"path": "shopping.txt"})))
    with suppress(GuardrailExceeded), guard(max_repeats=4, max_steps=30):
        assistant(stuck, "What is on my shopping list?")


def play_all() -> None:
    with session("morning", user="demo"):
        healthy()
        masked_key()
        invented_tool()
    with session("evening", user="demo"):
        conversation()
        stopped_loop()
