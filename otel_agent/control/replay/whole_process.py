"""How `otel-agent replay` reaches a program with no change to its code: through a variable."""

import atexit
import re

import msgspec

from otel_agent.control.replay.answers import Edited
from otel_agent.control.replay.replayer import Replay, replay
from otel_agent.control.stepper import Stepper
from otel_agent.tracing.steering import process_steerers


class Instructions(msgspec.Struct):
    file: str
    until: int | None
    live: list[str | int]
    substitute: list[tuple[str | int, str]]  # the results are JSON
    ignore: list[str]
    ignore_text: list[str]
    step: bool
    report_to: str  # a file, to which each process adds its `Report`

    def load(self) -> Replay:
        return replay(
            self.file,
            until=self.until,
            live=self.live,
            substitute={choice: Edited(msgspec.json.decode(text)) for choice, text in self.substitute},
            ignore=[*self.ignore, *map(re.compile, self.ignore_text)],
        )


def start(encoded: str) -> None:
    instructions = msgspec.json.decode(encoded, type=Instructions)
    replaying = instructions.load()
    process_steerers.append(Stepper(replaying) if instructions.step else replaying)
    atexit.register(_report, replaying, instructions)


def _report(replaying: Replay, instructions: Instructions) -> None:
    replaying.point_out_unmet_choices()
    with open(instructions.report_to, "ab") as report:
        summary = Report(replaying.replayed, [str(mismatch) for mismatch in replaying.hidden])
        report.write(msgspec.json.encode(summary) + b"\n")


class Report(msgspec.Struct):
    replayed: list[int]
    hidden_mismatches: list[str]
