"""One run inside a guard: each step is checked before it starts, and counted when it ends."""

import threading
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NoReturn, TypeVar
from weakref import WeakSet

from msgspec.structs import replace
from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, Span

from otel_agent.analysis.loops import Asker, asker_inside
from otel_agent.analysis.wording import safe_line
from otel_agent.control.guards.errors import GuardrailExceeded, Result, RunStopped, Spent
from otel_agent.control.guards.facts import facts_at_end, facts_at_start
from otel_agent.control.guards.limits import Limits
from otel_agent.control.guards.root import Root
from otel_agent.control.guards.tally import Tally, over_its_time
from otel_agent.control.guards.timeouts import Deadline
from otel_agent.control.marks import record_mark, run_id
from otel_agent.export.records import to_record
from otel_agent.faults import contained, logger
from otel_agent.home import find_home
from otel_agent.spans import names
from otel_agent.spans.dialects.steps import read_step
from otel_agent.spans.dialects.values import decoded
from otel_agent.spans.step import COUNTED_KINDS
from otel_agent.spans.step import Step as Facts
from otel_agent.tracing.ambient import active_step
from otel_agent.tracing.configuration import current_recording
from otel_agent.tracing.errors import ending_of
from otel_agent.tracing.steering import Steerer, steered_by
from otel_agent.tracing.step import Step
from otel_agent.tracing.tool_output import error_text

T = TypeVar("T")

LAST_RESULTS = 5


@dataclass(slots=True)
class _Running:
    facts: Facts
    asker: Asker
    deadline: Deadline | None


class GuardedRun(Steerer):
    """What `with guard(...) as run` gives. `spent` and `warnings` are for users."""

    def __init__(self, limits: Limits, name: str) -> None:
        self.warnings: dict[str, str] = {}  # by limit, what a warn-only guard would have stopped
        self._limits = limits
        self._outer_step = active_step.get()
        recording = current_recording(self._outer_step is None)
        self._tally = Tally(limits, find_home(recording.settings.home))
        # The collector can end an abandoned stream's step on a thread that holds this.
        self._lock = threading.RLock()
        self._running: dict[Step, _Running] = {}
        self._abandoned: WeakSet[Step] = WeakSet()
        self._results: deque[tuple[str, str, str | None, str | None]] = deque(maxlen=LAST_RESULTS)
        self._stop: tuple[str, str, str | None] | None = None  # the message, the reason and the run's id
        self._is_closed = False
        self._root = Root(name) if Root.is_lacking() else None
        self._exits = ExitStack()
        self._exits.enter_context(steered_by(self))

    @property
    def spent(self) -> Spent:
        with self._lock:
            return self._tally.spent()

    def close(self, error: BaseException | None) -> None:
        """Leave the block. A stop is raised here even if the agent caught it or a framework wrapped it."""
        self._is_closed = True
        self._exits.close()
        exceeded = None if self._stop is None or _is_the_callers(error) else self._exceeded()
        if self._root is not None:
            self._root.close(exceeded or error)
        if exceeded is not None:
            if isinstance(error, RunStopped):
                raise exceeded.with_traceback(error.__traceback__) from None
            raise exceeded from error

    def screen(self, step: Step) -> None:
        stop = None
        with contained("checking a step against a guard"), self._lock:
            stop = self._check_and_count(step)
        if stop is not None:
            self._refuse(step, stop)

    def stop_as_recorded(self, step: Step, message: str) -> None:
        """A replay takes no time, so this raises if the recorded stop was for this guard's `max_duration`."""
        seconds = self._limits.max_duration
        if seconds is not None and not self._limits.warn_only and over_its_time(seconds) in message:
            with self._lock:
                stop = self._trip("max_duration", safe_line(message, 500))
            self._refuse(step, stop)

    def _refuse(self, step: Step, stop: RunStopped) -> NoReturn:
        for guard in step.steerers:
            if isinstance(guard, GuardedRun):
                guard._withdraw(step)
        raise self._exceeded() if self._has_no_block_around(step) else stop

    def admit(self, step: Step) -> None:
        if self._root is not None:
            self._root.place(step)

    def run(self, step: Step, work: Callable[[], T]) -> T:
        deadline = self._deadline_of(step)
        if step.definition.name in self._limits.same_thread:
            deadline = None
        try:
            return work() if deadline is None or deadline.has_passed else deadline.run(work)
        except RunStopped:
            if self._has_no_block_around(step):
                raise self._exceeded() from None
            raise

    async def run_async(self, step: Step, work: Callable[[], Awaitable[T]]) -> T:
        deadline = self._deadline_of(step)
        try:
            if deadline is None:
                return await work()
            stays = names.OUTPUT_FORM in step.attributes or step.definition.name in self._limits.same_thread
            return await (deadline.run_in_place(work) if stays else deadline.run_in_a_task(work))
        except RunStopped:
            if self._has_no_block_around(step):
                raise self._exceeded() from None
            raise

    def ended(self, step: Step) -> None:
        running = self._running.pop(step, None)
        if running is None:
            return
        tally = self._tally
        facts = facts_at_end(step, running.facts, with_values=tally.loops is not None)
        if running.deadline is not None:
            self._note_lateness(step, facts, running.deadline)
        with self._lock:
            tally.ledger.release(step)
            if facts.kind == "model" or facts.usage is not None:
                tally.ledger.add(
                    replace(facts, output_size=len(step.arguments or "") + len(step.output or ""))
                )
            if step.ending is None:
                if tally.loops is not None:
                    tally.loops.add(facts, running.asker)
                if facts.kind in COUNTED_KINDS:
                    error = error_text(step, step.error) if isinstance(step.error, Exception) else None
                    self._results.append((facts.name, facts.kind, step.output, error))

    def other_span_started(self, span: Span) -> None:
        if self._root is not None:
            self._root.note_child_of(span.parent)

    def other_span_ended(self, span: ReadableSpan) -> None:
        facts = read_step(to_record(span))
        if facts.kind == "model" or facts.usage is not None:
            facts.service = ""  # as our own steps have it: all are of this process
            with self._lock:
                self._tally.ledger.add(facts)

    def _check_and_count(self, step: Step) -> RunStopped | None:
        if self._stop is not None:
            return RunStopped(self._stop[0])
        if self._abandoned and self._is_inside_an_abandoned_step(step):
            return RunStopped("The step that started this one has timed out.")
        limits, tally = self._limits, self._tally
        if step.definition.name in limits.allow_repeats:
            step.attributes[names.REPEATS_ALLOWED] = True
        facts = facts_at_start(step, with_values=tally.loops is not None)
        around = self._running.get(step.parent) if step.parent else None
        asker = asker_inside(around.facts, around.asker) if around else None
        is_new_call = facts.kind == "model" and not (around and around.facts.kind == "model")

        for reason, cause, remedy in tally.breaches(facts, asker, is_new_call):
            if not limits.warn_only:
                return self._trip(reason, _worded(step, f"Stopped before {{}}: {cause}. {remedy}"))
            if reason not in self.warnings and names.GUARD_REASON not in step.attributes:
                self._warn(step, reason, _worded(step, f"Would have stopped before {{}}: {cause}. {remedy}"))

        tally.count(facts)
        if is_new_call and (limits.max_tokens is not None or limits.max_cost is not None):
            tally.ledger.reserve(step, replace(facts, output_size=len(step.arguments or "")))
        deadline = None
        if limits.step_timeout is not None and facts.kind not in ("agent", "turn"):
            deadline = Deadline(_worded(step, "{}"), limits.step_timeout)
        if around and around.deadline and around.facts.kind == "step":
            around.deadline.is_lifted = True  # it only groups other steps, which each have their own
        self._running[step] = _Running(facts, asker, deadline)
        return None

    def _withdraw(self, step: Step) -> None:
        """A step has been refused, which this guard may have counted."""
        with self._lock:
            if (running := self._running.pop(step, None)) is not None:
                self._tally.count(running.facts, -1)
                self._tally.ledger.release(step)

    def _trip(self, reason: str, message: str) -> RunStopped:
        self._stop = message, reason, run_id()
        if self._root is not None:
            self._root.note_child_of(trace.get_current_span().get_span_context())
        # Not a span of the refused step's own kind, which would count as a call.
        marks = {names.GUARD_REASON: reason, names.GUARD_MESSAGE: message, names.ENDING: "stopped"}
        record_mark(reason, marks)
        return RunStopped(message)

    def _warn(self, step: Step, reason: str, message: str) -> None:
        if reason not in self.warnings:
            self.warnings[reason] = message
            logger.warning("%s", message)
        _mark_as_passed(step, reason, message)

    def _deadline_of(self, step: Step) -> Deadline | None:
        running = self._running.get(step)
        return None if running is None or self._limits.warn_only or step.stand_in else running.deadline

    def _note_lateness(self, step: Step, facts: Facts, deadline: Deadline) -> None:
        seconds = self._limits.step_timeout or 0
        remedy = "Find what it waits for, or raise step_timeout."
        if deadline.has_passed:
            self._abandoned.add(step)
            if step.ending is None:
                _mark_as_passed(
                    step, "step_timeout", _worded(step, f"Gave up on {{}} after {seconds:g} s. {remedy}")
                )
            return
        is_in_pieces = names.OUTPUT_FORM in step.attributes  # much of its time may be its caller's
        if (facts.end or 0) - facts.start > seconds * 1e9 and not deadline.is_lifted and not is_in_pieces:
            message = _worded(step, f"{{}} ran past its {seconds:g} s, and was not interrupted. {remedy}")
            self._warn(step, "step_timeout", message)

    def _is_inside_an_abandoned_step(self, step: Step) -> bool:
        around = step.parent
        while around is not None and around not in self._abandoned:
            around = around.parent
        return around is not None

    def _has_no_block_around(self, step: Step) -> bool:
        """Whether `step` outlived the block, as a generator can, and so must give the stop its final form."""
        return self._is_closed and self._stop is not None and step.parent is self._outer_step

    def _exceeded(self) -> GuardrailExceeded:
        assert self._stop is not None
        with self._lock:
            results = [
                Result(name, kind, output and decoded(output), error)
                for name, kind, output, error in self._results
            ]
        return GuardrailExceeded(*self._stop, self.spent, results)


def _worded(step: Step, sentence: str) -> str:
    """The sentence with the step's name for its first "{}", masked, since names can come from users' data."""
    return step.recording.masker.text(sentence.replace("{}", safe_line(step.definition.name), 1))


def _mark_as_passed(step: Step, reason: str, message: str) -> None:
    """Gives the run a `guardrail` finding without making it a stopped one."""
    step.attributes |= {names.GUARD_REASON: reason, names.GUARD_MESSAGE: message, names.GUARD_WARN_ONLY: True}


def _is_the_callers(error: BaseException | None) -> bool:
    """Ctrl-C, an exit and a cancellation keep their meaning, even after a stop."""
    if error is None or isinstance(error, Exception):
        return False
    return ending_of(error, ()) != "stopped"
