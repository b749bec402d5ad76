"""A run's counts, and which limits the next step would break."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from otel_agent.analysis.loops import Asker, LoopWatch
from otel_agent.analysis.wording import duration, money, plural
from otel_agent.control.clock import clock
from otel_agent.control.guards.errors import Spent
from otel_agent.control.guards.ledger import Ledger
from otel_agent.control.guards.limits import Limits
from otel_agent.spans.step import COUNTED_KINDS, TOOL_KINDS
from otel_agent.spans.step import Step as Facts


def over_its_time(seconds: float) -> str:
    return f"over its {seconds:g} s"


class Tally:
    """Not thread-safe."""

    def __init__(self, limits: Limits, home: Path) -> None:
        self._limits = limits
        self._began = clock.now()
        self._steps = 0
        self._calls: Counter[str] = Counter()
        self.loops = LoopWatch(int(limits.max_repeats)) if limits.max_repeats else None
        self.ledger = Ledger(home, limits.max_tokens is not None, limits.max_cost is not None)

    def count(self, step: Facts, change: int = 1) -> None:
        if step.kind in COUNTED_KINDS:
            self._steps += change
        if step.kind in TOOL_KINDS and step.name in self._limits.max_calls:
            self._calls[step.name] += change

    def spent(self) -> Spent:
        ledger = self.ledger
        usd, unpriced = ledger.cost()
        seconds = clock.now() - self._began
        return Spent(self._steps, ledger.tokens, usd, seconds, unpriced, ledger.calls_without_usage)

    def breaches(self, step: Facts, asker: Asker, is_new_call: bool) -> Iterator[tuple[str, str, str]]:
        """For each limit that keeps `step` from starting: its name, what happened and what to try."""
        limits, ledger = self._limits, self.ledger
        if self.loops is not None and self.loops.would_repeat(step, asker):
            times = plural(int(limits.max_repeats or 0), "time")
            yield (
                "max_repeats",
                f"the run had done the same thing {times} with the same outcome",
                f"Fix what it keeps getting back or, if it is polling, pass allow_repeats=[{step.name!r}].",
            )
        if step.kind in TOOL_KINDS and self._calls[step.name] >= limits.max_calls.get(
            step.name, float("inf")
        ):
            used = plural(self._calls[step.name], "call")
            yield "max_calls", f"it had used its {used}", "Raise its max_calls to allow more."
        if limits.max_steps is not None and step.kind in COUNTED_KINDS and self._steps >= limits.max_steps:
            used = plural(self._steps, "step")
            yield "max_steps", f"the run had used its {used}", "Raise max_steps to allow more."
        if limits.max_tokens is not None:
            held = ledger.reserved_tokens if is_new_call else 0
            if ledger.tokens + held > limits.max_tokens:
                used = f"{ledger.tokens:,} tokens" + (f", with {held:,} more under way" if held else "")
                yield (
                    "max_tokens",
                    f"the run had used {used}, over its budget of {limits.max_tokens:,.0f}",
                    "Raise max_tokens to allow more.",
                )
        if limits.max_cost is not None:
            usd, unpriced = ledger.cost()
            held_usd = ledger.reserved_usd if is_new_call else 0
            if usd + held_usd > limits.max_cost:
                used = money(usd) + (f", with {money(held_usd)} more under way" if held_usd else "")
                assumed = f", or give a price for its {plural(unpriced, 'unpriced call')}" if unpriced else ""
                yield (
                    "max_cost",
                    f"the run had spent {used}, over its budget of {money(limits.max_cost)}",
                    f"Raise max_cost to allow more{assumed}.",
                )
        if limits.max_duration is not None and (seconds := clock.now() - self._began) > limits.max_duration:
            yield (
                "max_duration",
                f"the run had lasted {duration(seconds * 1000)}, {over_its_time(limits.max_duration)}",
                "Raise max_duration to allow more.",
            )
