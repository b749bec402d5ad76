"""The tokens and money that a run has spent, with each call counted once however many spans tell of it."""

from collections import deque
from collections.abc import Hashable
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from otel_agent.analysis.twins.merge import distinct_calls, may_have_twins
from otel_agent.faults import UserError, warn_once
from otel_agent.spans.prices import Prices, load_prices
from otel_agent.spans.step import Step
from otel_agent.spans.usage import CHARACTERS_PER_TOKEN, Usage

# Dollars for a million tokens of a model that has no price: about what the dearer hosted models cost.
ASSUMED_INPUT_PRICE = 5
ASSUMED_OUTPUT_PRICE = 25

_MOST_SIDE_BY_SIDE = 512  # spans among which a twin is looked for
_MOST_AWAITING_A_PRICE = 1000


class Ledger:
    """Not thread-safe. Of a call without usage, `output_size` is the length of its prompt and reply."""

    def __init__(self, home: Path, needs_tokens: bool, needs_cost: bool) -> None:
        self._home = home
        self._needs_tokens, self._needs_cost = needs_tokens, needs_cost
        self.tokens = 0
        self.calls_without_usage = 0
        self._cost_usd = 0.0
        self._unpriced_calls = 0
        self._recent: deque[Step] = deque(maxlen=_MOST_SIDE_BY_SIDE)
        # The price list takes a while to load, so without a limit on cost that waits until someone asks.
        self._awaiting_a_price: list[tuple[Step, int]] = []
        self._smallest_call: tuple[int, float] | None = None
        self._reserved: dict[Hashable, tuple[int, float]] = {}
        self.reserved_tokens = 0
        self.reserved_usd = 0.0
        if needs_cost:
            self._prices = load_prices(home)

    @cached_property
    def _prices(self) -> Prices:
        try:
            return load_prices(self._home)
        except UserError as error:
            warn_once("guard prices", "%s", error)
            return Prices()

    def cost(self) -> tuple[float, int]:
        """Dollars, and how many calls among them have an assumed price."""
        while self._awaiting_a_price:
            call, sign = self._awaiting_a_price.pop()
            usd = self._prices.cost(call)
            self._unpriced_calls += sign * (usd is None)
            self._cost_usd += sign * (_assumed_cost(call) if usd is None else usd)
        return round(self._cost_usd, 12), self._unpriced_calls

    def reserve(self, holder: Hashable, call: Step) -> None:
        """Hold back the least that a call under way will use: its prompt, or the smallest call so far."""
        call = _with_usage(call)
        least_tokens, least_usd = self._smallest_call or (0, 0.0)
        tokens = max(least_tokens, _tokens(call))
        usd = max(least_usd, self._prices.cost(call) or 0) if self._needs_cost else 0
        self._reserved[holder] = tokens, usd
        self.reserved_tokens += tokens
        self.reserved_usd += usd

    def release(self, holder: Hashable) -> None:
        if (held := self._reserved.pop(holder, None)) is not None:
            self.reserved_tokens -= held[0]
            self.reserved_usd = self.reserved_usd - held[1] if self._reserved else 0.0

    def add(self, step: Step) -> None:
        """Count a finished span's usage, less what its twins have been counted for."""
        # Twins overlap in time, so the work depends on how many calls run at once, not on the run's length.
        since = self._start_of_its_request(step) if step.is_report else step.start
        beside = list(takewhile(lambda other: (other.end or 0) >= since, reversed(self._recent)))
        if step.kind != "model":
            if beside or step.usage is None:
                return  # an agent's usage is the sum of the calls in it, unless it holds none
            step = replace(step, kind="model")
        self._recent.append(step)
        before, after = [], [step]
        if beside and may_have_twins([*beside, step]):
            before, after = distinct_calls(beside), distinct_calls([*beside, step])
        unchanged = {call.span_id: call for call in before}
        for call in after:
            if unchanged.get(call.span_id) == call:
                del unchanged[call.span_id]
            else:
                self._enter(call, +1)
        for call in unchanged.values():
            self._enter(call, -1)
        if len(self._awaiting_a_price) > _MOST_AWAITING_A_PRICE:
            self.cost()

    def _start_of_its_request(self, report: Step) -> int:
        """A stream's report comes after its request has ended: the latest one that has no report yet."""
        reports = 1
        for other in reversed(self._recent):
            if (other.emitter, other.model) == (report.emitter, report.model):
                reports += 1 if other.is_report else -(other.usage is None and not other.failed)
                if not reports:
                    return other.start
        return report.start

    def _enter(self, call: Step, sign: int) -> None:
        is_known = call.usage is not None
        if not is_known:
            if call.failed or call.ending == "stopped":
                return
            self.calls_without_usage += sign
            call = _with_usage(call)
        self.tokens += sign * _tokens(call)
        self._awaiting_a_price.append((call, sign))
        if sign > 0:
            usd = self._prices.cost(call) if self._needs_cost else 0.0
            if is_known:
                size = _tokens(call), _assumed_cost(call) if usd is None else usd
                least = self._smallest_call or size
                self._smallest_call = min(least[0], size[0]), min(least[1], size[1])
            self._warn_of_guesses(call, is_known, is_priced=usd is not None)

    def _warn_of_guesses(self, call: Step, is_known: bool, is_priced: bool) -> None:
        model = call.model or call.response_model or call.name
        if not is_known and (self._needs_tokens or self._needs_cost):
            warn_once(
                f"guard usage {model}",
                "A call of %s did not say what it used, so the guard estimates its tokens from its length. "
                "Ask a stream for its usage, or call set_usage() on the step.",
                model,
            )
        if not is_priced:
            warn_once(
                f"guard price {model}",
                "The model %s is unpriced, so max_cost assumes $%s for a million input tokens and $%s for "
                "output. Give its real price in prices.toml in the data folder.",
                model,
                ASSUMED_INPUT_PRICE,
                ASSUMED_OUTPUT_PRICE,
            )


def _with_usage(call: Step) -> Step:
    return call if call.usage else replace(call, usage=Usage((call.output_size or 0) // CHARACTERS_PER_TOKEN))


def _tokens(call: Step) -> int:
    return call.usage.total_tokens if call.usage else 0


def _assumed_cost(call: Step) -> float:
    usage = call.usage or Usage()
    return (usage.input_tokens * ASSUMED_INPUT_PRICE + usage.output_tokens * ASSUMED_OUTPUT_PRICE) / 1e6
