"""Which of a recording's calls are to be replayed. What would go live unasked is refused here, up front."""

from typing import Any

from otel_agent.analysis.wording import safe_line
from otel_agent.control.replay.answers import RECORDED
from otel_agent.control.replay.recording import Call, Recording
from otel_agent.faults import UserError
from otel_agent.spans import names
from otel_agent.spans.step import CALL_KINDS


class Plan:
    def __init__(
        self,
        recording: Recording,
        until: int | None,
        live: list[str | int],
        substitute: dict[str | int, object],
    ) -> None:
        self.recording = recording
        self.until = until
        self._live = set(live)
        self._substitute = substitute
        self._check_numbers()

        # The calls inside a replayed one never happen.
        reached: dict[Call, None] = {}
        for call in recording.calls:
            if call.within is None or (call.within in reached and not self._is_replayed(call.within)):
                reached[call] = None
        self.reachable = [call for call in reached if call.ours]
        self.to_replay = [call for call in self.reachable if self._is_replayed(call)]
        self._check_calls(list(reached))

    def unknown_live_choices(self) -> set[str | int]:
        known = {choice for call in self.recording.calls for choice in (call.number, call.name)}
        return self._live - known - CALL_KINDS

    def keeps_live(self, kind: str, name: str) -> bool:
        return kind in self._live or name in self._live

    def substitute_for(self, call: Call) -> Any:
        return self._substitute.get(call.number, self._substitute.get(call.name, RECORDED))

    def _is_replayed(self, call: Call) -> bool:
        if call.number in self._live or self.keeps_live(call.kind, call.name):
            return False
        return self.until is None or call.number <= self.until

    def _check_numbers(self) -> None:
        if self.until is not None and self.until < 0:
            raise UserError(f"until is {self.until}. Give a step's number from `otel-agent show`, or 0.")
        numbered = any(isinstance(choice, int) for choice in (self.until, *self._live, *self._substitute))
        if numbered and len(self.recording.runs) > 1:
            raise UserError("The file holds several runs, so a step's number is ambiguous. Export one.")

    def _check_calls(self, reached: list[Call]) -> None:
        run = f"Run {self.recording.id[:8]}"
        for call in reached:
            if not call.ours and self._is_replayed(call) and call.within is None:
                raise UserError(
                    safe_line(
                        f"{run} has {call.title} outside any function under @trace_step, so it would run for "
                        f"real. Decorate the function that makes it and record again, "
                        f"or pass live=[{call.kind!r}]."
                    )
                )
        if not any(call.ours for call in self.recording.calls) and not self._live:
            raise UserError(
                f"{run} has no model, tool or retrieval step, so all of it would run for real. "
                'Give those functions @trace_step(kind="model") or kind="tool", and record again.'
            )
        values = (names.INPUT, names.OUTPUT, names.TOOL_ARGUMENTS, names.TOOL_RESULT)
        if self.to_replay and not any(
            key in span.attributes for run in self.recording.runs for span in run for key in values
        ):
            raise UserError(f"{run} was recorded with content capture off. Record it again with that on.")
        offered = {choice for call in self.to_replay for choice in (call.number, call.name)}
        for choice in self._substitute.keys() - offered:
            raise UserError(
                f"{run} replays no step {choice!r} to substitute. `otel-agent show {self.recording.id[:8]}` "
                "lists the steps; one inside another is reached by keeping the outer one live."
            )
