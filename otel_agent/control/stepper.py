"""Pauses before each step to show it and ask what to do, for `--step`."""

import sys
import threading
from typing import Any

import msgspec

from otel_agent.analysis.wording import safe_line, safe_text
from otel_agent.control.clock import clock
from otel_agent.control.replay.answers import Edited
from otel_agent.control.replay.errors import ReplayMismatch
from otel_agent.control.replay.recording import Call
from otel_agent.control.replay.replayer import Replay
from otel_agent.spans import names
from otel_agent.spans.step import COUNTED_KINDS
from otel_agent.tracing.definition import Body
from otel_agent.tracing.steering import Steerer
from otel_agent.tracing.step import Step

_SHOWN_CHARACTERS = 600


class Stepper(Steerer):
    """With a replay, it takes that replay's place among the steerers."""

    def __init__(self, replay: Replay | None = None) -> None:
        self._replay = replay
        self._pausing = True
        self._count = 0
        self._one_at_a_time = threading.RLock()

    def admit(self, step: Step) -> None:
        with self._one_at_a_time, clock.paused():
            try:
                call = self._replay.answer(step) if self._replay else None
            except ReplayMismatch as mismatch:
                if not self._pausing or _ask(f"\n{mismatch}\n[l] go live, [q] quit", "lq") != "l":
                    raise
                self._go_live(step)
                return
            if self._pausing and step.definition.kind in COUNTED_KINDS:
                self._count += 1
                self._pause(step, call)

    def started(self, step: Step) -> None:
        if self._replay:
            self._replay.started(step)

    def ended(self, step: Step) -> None:
        if self._replay:
            self._replay.ended(step)

    def _pause(self, step: Step, call: Call | None) -> None:
        definition = step.definition
        name = step.recording.masker.text(definition.name)
        number = f"Step {call.number}" if call else f"Call {self._count}"
        lines = [f"{number}: {definition.kind} {name}", f"  arguments: {step.arguments}"]
        if call is not None:
            result = call.span.attributes.get(call.output_key) or f"error: {call.span.status_message}"
            lines.append(f"  recorded:  {result}")
        _say("\n" + "\n".join(safe_line(line, _SHOWN_CHARACTERS) for line in lines) + "\n")

        can_edit = definition.body != "block"
        choices = ["[Enter] continue", "[e] edit the result" * can_edit, "[l] go live" * bool(call)]
        question = ", ".join(filter(None, [*choices, "[r] run to the end", "[q] quit"]))
        match _ask(question, "crq" + "e" * can_edit + "l" * bool(call)):
            case "e":
                self._edit(step, call)
            case "l":
                self._go_live(step)
            case "r" | None:
                self._pausing = False
            case "q":
                raise KeyboardInterrupt

    def _go_live(self, step: Step) -> None:
        if self._replay:
            self._replay.go_live()
        step.stand_in = None
        step.attributes.pop(names.REPLAYED, None)
        self._pausing = False

    def _edit(self, step: Step, call: Call | None) -> None:
        while True:
            _say("The result as JSON on one line, or Enter to open an editor: ")
            text = sys.stdin.readline()
            if not text:
                return
            try:
                value = msgspec.json.decode(text.strip() or _from_editor(call))
                break
            except msgspec.DecodeError as error:
                _say(f"{error}. Text needs double quotes.\n")
        if self._replay and call is not None:
            self._replay.serve(step, call, Edited(value))
        else:
            step.stand_in = lambda: _as_given(value, step.definition.body)
            step.attributes[names.REPLAYED] = True


def _as_given(value: Any, body: Body) -> Any:
    items = value if isinstance(value, list) else [value]

    async def awaited() -> Any:
        return value

    async def async_items() -> Any:
        for item in items:
            yield item

    if body == "generator":
        return (item for item in items)
    return awaited() if body == "coroutine" else async_items() if body == "async_generator" else value


def _from_editor(call: Call | None) -> str:
    import click

    recorded = msgspec.json.format(call.span.attributes.get(call.output_key, "null") if call else "null")
    return click.edit(recorded, extension=".json") or recorded


def _ask(question: str, choices: str) -> str | None:
    """One of `choices`, of which Enter means "c"; None when there is no more input."""
    while True:
        _say(f"{question}: ")
        line = sys.stdin.readline()
        if not line:
            _say("\n")
            return None
        if (choice := line.strip().lower()[:1] or "c") in choices:
            return choice


def _say(text: str) -> None:
    sys.stderr.write(safe_text(text))
    sys.stderr.flush()
