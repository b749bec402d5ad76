"""Which recorded call answers a live one: the same step and arguments, in order among equals."""

import re
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable
from typing import Any

import msgspec

from otel_agent.analysis.comparable import Reader
from otel_agent.analysis.line_diff import changed_lines
from otel_agent.control.replay.recording import Call
from otel_agent.privacy.marks import without_fingerprints
from otel_agent.spans import names
from otel_agent.spans.dialects.values import count
from otel_agent.spans.step import Content

_ADDRESS = re.compile(r"(?<= at 0x)[0-9a-fA-F]+(?=>)")
_CUT_HASH = re.compile(r"(…\[cut: \d+ more \w+), [0-9a-f]+\]")
_NEAREST_OF = 50

_Key = tuple[Hashable, ...]


class Matcher:
    """Not thread-safe. `ignore` holds names of arguments or keys at any depth, and patterns of text."""

    def __init__(self, calls: list[Call], ignore: Iterable[str | re.Pattern[str]], mask_check: str) -> None:
        ignore = list(ignore)
        self._ignored_keys = {rule for rule in ignore if isinstance(rule, str)}
        self._ignored_texts = [rule for rule in ignore if not isinstance(rule, str)]
        # Under another machine's key one secret has another fingerprint, so only the rule's name can match.
        self._same_key = all(
            call.span.attributes.get(names.MASK_CHECK) in (None, mask_check) for call in calls
        )
        self._by_step: dict[tuple[str, str], list[Call]] = defaultdict(list)
        self._queues: dict[_Key, deque[Call]] = defaultdict(deque)
        self._loosely_queued = False
        self.used: set[Call] = set()
        for call in calls:
            self._by_step[call.kind, call.name].append(call)
            key = (call.kind, call.name, True, self._exact(call.json(call.input_key)))
            self._queues[key].append(call)
            if (unrecorded := call.span.attributes.get(names.UNRECORDED)) is not None:
                self._queues[*key, count(unrecorded)].append(call)

    def take(self, kind: str, name: str, arguments: Any, unrecorded: int | None) -> Call | None:
        """Among equals, calls on the same object and with the same excluded arguments come first."""
        key = (kind, name, True, self._exact(arguments))
        call = self._next((*key, unrecorded)) or self._next(key)
        if call is None and kind == "model":
            self._queue_loosely()
            call = self._next((kind, name, False, self._lines(arguments)))
        return call

    def why_not(self, kind: str, name: str, arguments: Any) -> str:
        """Why `take` found nothing."""
        recorded = self._by_step.get((kind, name))
        if not recorded:
            others = sorted({other for other_kind, other in self._by_step if other_kind == kind})
            return (
                f"The recording has no such step. Its {kind} steps are: {', '.join(others[:20]) or 'none'}."
            )
        exact = self._exact(arguments)
        if equal := [call for call in recorded if self._exact(call.json(call.input_key)) == exact]:
            times = "once" if len(equal) == 1 else f"{len(equal)} times"
            used_up = f"This very call was recorded {times}, last as step {equal[-1].number}, and is used up."
            if all(call in self.used for call in recorded):
                return used_up
            return (
                f"{used_up} If its body adds to an argument, such as the messages, do that in its caller: "
                f"a replayed body does not run. {self._nearest(recorded, arguments)}"
            )
        return f"{self._nearest(recorded, arguments)}\nIf an argument is volatile, pass ignore=[its name]."

    def _nearest(self, recorded: list[Call], arguments: Any) -> str:
        now = self._lines(arguments)
        candidates = [call for call in recorded if call not in self.used][:_NEAREST_OF] or recorded[-1:]
        texts = {call: self._lines(call.json(call.input_key)) for call in candidates}
        lines = set(now.split("\n"))
        nearest = min(candidates, key=lambda call: len(lines.symmetric_difference(texts[call].split("\n"))))
        difference = changed_lines(texts[nearest], now) or changed_lines(
            self._exact(nearest.json(nearest.input_key)), self._exact(arguments)
        )
        return "\n".join([f"The nearest is step {nearest.number} (- recorded, + now):", *difference])

    def _next(self, key: _Key) -> Call | None:
        queue = self._queues.get(key)
        while queue:
            if (call := queue.popleft()) not in self.used:
                self.used.add(call)
                return call
        return None

    def _queue_loosely(self) -> None:
        """A conversation also matches without the ids and times that frameworks stamp on messages."""
        if not self._loosely_queued:
            self._loosely_queued = True
            for (kind, name), calls in self._by_step.items():
                for call in calls if kind == "model" else ():
                    self._queues[kind, name, False, self._lines(call.json(call.input_key))].append(call)

    def _exact(self, arguments: Any) -> str:
        text = _ADDRESS.sub("", msgspec.json.encode(self._steady(arguments), order="sorted").decode())
        return text if self._same_key else _CUT_HASH.sub(r"\1]", without_fingerprints(text))

    def _lines(self, arguments: Any) -> str:
        return Reader(self._same_key).asked(Content(input=self._steady(arguments)))

    def _steady(self, value: Any) -> Any:
        if not self._ignored_keys and not self._ignored_texts:
            return value
        if isinstance(value, dict):
            return {key: self._steady(item) for key, item in value.items() if key not in self._ignored_keys}
        if isinstance(value, list):
            return [self._steady(item) for item in value]
        if isinstance(value, str):
            for pattern in self._ignored_texts:
                value = pattern.sub("…", value)
        return value
