"""`replay()`: decides for each step whether the recording answers it, it runs live, or it is refused."""

import os
import re
import sys
import threading
import warnings
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from types import TracebackType
from typing import Any, Self

import msgspec
from opentelemetry import trace

from otel_agent.analysis.wording import safe_text
from otel_agent.control.guards.guarded_run import GuardedRun
from otel_agent.control.marks import Tool, tool_name
from otel_agent.control.replay.answers import RECORDED, Answer
from otel_agent.control.replay.classes import Classes
from otel_agent.control.replay.errors import IncompleteReplay, ReplayMismatch
from otel_agent.control.replay.matching import Matcher
from otel_agent.control.replay.order import EndingOrder
from otel_agent.control.replay.plan import Plan
from otel_agent.control.replay.recording import Call, load
from otel_agent.faults import logger, warn_once
from otel_agent.home import find_home
from otel_agent.spans import names
from otel_agent.spans.step import CALL_KINDS
from otel_agent.tracing.ambient import active_step
from otel_agent.tracing.configuration import current_masker, current_settings
from otel_agent.tracing.held_blocks import hold, restore_lost_blocks
from otel_agent.tracing.steering import Steerer, process_steerers, steered_by
from otel_agent.tracing.step import Step
from otel_agent.tracing.values.capture import mask_check

Choice = Tool | int
Rule = str | re.Pattern[str]

_NO_CALL_FITS_IN_SECONDS = 0.02
_MODEL_SDKS = ("openai", "anthropic", "google.genai", "litellm")
_ONE_BARE_CALL = (
    "That run is one call alone, since no step was around it. To record the calls as one run, put "
    '@trace_step(kind="agent") on the function that makes them.'
)


def replay(
    run: str | os.PathLike[str],
    *,
    until: int | None = None,
    live: Iterable[Choice] | Choice = (),
    substitute: Mapping[Any, object] | None = None,
    ignore: Iterable[Rule] | Rule = (),
) -> "Replay":
    """Inside this block, model, tool and retrieval steps give what `run` recorded instead of running.

    run: a run's id or its start, "last", or a file from `otel-agent export`.
    until: replay steps 1 to this one, as `otel-agent show` numbers them, and go live from there.
    live: steps to run for real, by name, function, kind or number.
    substitute: results or exceptions to give instead, by name, function or number.
    ignore: what to leave out when matching arguments: names at any depth, or compiled patterns of text.
    """
    recording = load(run, find_home(current_settings().home))
    chosen = [*map(_named, [live] if isinstance(live, str | int) or callable(live) else live)]
    instead = {_named(choice): value for choice, value in (substitute or {}).items()}
    rules = [ignore] if isinstance(ignore, str | re.Pattern) else list(ignore)
    return Replay(Plan(recording, until, chosen, instead), rules)


def _named(choice: Choice) -> str | int:
    return choice if isinstance(choice, int) else tool_name(choice)


class Replay(Steerer):
    """A `with` block. `replayed` and `unused` list step numbers, and `incomplete` what was not whole."""

    def __init__(self, plan: Plan, ignore: list[Rule]) -> None:
        self.source = plan.recording.id
        self.replayed: list[int] = []
        self.incomplete: list[str] = []
        self._classes = Classes()
        self._plan = plan
        self._order = EndingOrder(plan.to_replay)
        self._serving: dict[Step, Call] = {}
        self._ignore = ignore
        self._matcher: Matcher | None = None
        self._waiting = set(plan.to_replay)
        self._is_live = plan.until is not None and not self._waiting
        self._lock = threading.RLock()
        self._outer_step: Step | None = None
        self.hidden: list[ReplayMismatch] = []  # raised inside the agent, and not seen to leave it
        self._exits = ExitStack()
        self._unmet_live_choices = plan.unknown_live_choices()  # they may name steps that are new

    @property
    def unused(self) -> list[int]:
        return sorted(call.number for call in self._waiting)

    def go_live(self) -> None:
        self._is_live = True
        self.hidden.clear()

    def __enter__(self) -> Self:
        restore_lost_blocks()
        self._outer_step = active_step.get()
        strays = _NewThreads(self)
        process_steerers.append(strays)
        self._exits.callback(process_steerers.remove, strays)
        self._exits.enter_context(steered_by(self))
        self._exits.callback(hold(sys._getframe(1)))
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._exits.close()
        self.point_out_unmet_choices()
        self.raise_if_hidden(error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, traceback)

    def point_out_unmet_choices(self) -> None:
        for choice in self._unmet_live_choices:
            logger.warning("live=%r matched no step, recorded or new. Is it spelt as the step is?", choice)

    def raise_if_hidden(self, error: BaseException | None) -> None:
        """A task group wraps a mismatch, and `gather` or a bare `except` can hide it altogether."""
        if self.hidden and not isinstance(error, ReplayMismatch | KeyboardInterrupt):
            raise self.hidden[0]

    def admit(self, step: Step) -> None:
        innermost = next((other for other in reversed(step.steerers) if isinstance(other, Replay)), self)
        if innermost is self:
            self.answer(step)

    def answer(self, step: Step) -> Call | None:
        """Give the step its stand-in, and return the recorded call; or None if the step is to run."""
        step.attributes[names.REPLAY_SOURCE] = self.source
        self._unmet_live_choices.discard(step.definition.name)
        if step.definition.kind not in CALL_KINDS:
            return None
        with self._lock:
            call = self._choose(step)
        if call is not None:
            self.serve(step, call, self._plan.substitute_for(call))
            self.replayed.append(call.number)
        return call

    def serve(self, step: Step, call: Call, instead: Any = RECORDED) -> None:
        def refuse(reason: str) -> ReplayMismatch:
            return self._mismatch(step, reason, until=call.number - 1)

        if step.definition.body == "block":
            if not _only_reports(call):
                raise refuse(
                    f"Python cannot skip a `with step(...)` block, so {call.title} would run for real. "
                    "Make it a function under @trace_step, and record the run again."
                )
        else:
            answer = Answer(step, call, self._classes, self._order, refuse, instead)
            self._serving[step] = call
            step.stand_in = answer.stand_in(step.definition.body)
            if answer.flaws:
                self._point_out(step, call, answer.flaws)
        step.attributes[names.REPLAYED] = True

    def started(self, step: Step) -> None:
        if step.parent is self._outer_step:
            root = self._plan.recording.runs[0][0]
            step.span.add_link(
                trace.SpanContext(int(root.trace_id, 16), int(root.span_id, 16), is_remote=True)
            )

    def note_ended(self, step: Step) -> None:
        if (call := self._serving.pop(step, None)) is not None:
            self._order.note_ended(call)

    def ended(self, step: Step) -> None:
        self.note_ended(step)
        if step.parent is self._outer_step and step.error in self.hidden:
            self.hidden.clear()  # it has left the agent, and is the caller's to catch

    def _choose(self, step: Step) -> Call | None:
        if self._is_live:
            return None
        masker = step.recording.masker
        if self._matcher is None:
            self._matcher = Matcher(self._plan.reachable, self._ignore, mask_check(current_masker()))
            self._point_out_unseen_models()
        kind, name = step.definition.kind, masker.text(step.definition.name)
        arguments = msgspec.json.decode(str(step.arguments or "null"))
        call = self._matcher.take(kind, name, arguments, step.unrecorded)
        if call is None:
            if self._plan.keeps_live(kind, name):
                return None
            reason = self._why_it_ends(step) or self._matcher.why_not(kind, name, arguments)
            if self._plan.recording.is_one_bare_call:
                reason += f"\n{_ONE_BARE_CALL}"
            raise self._mismatch(step, reason, until=max(self.replayed, default=0))
        if call not in self._waiting:
            return None
        self._waiting.remove(call)
        self._is_live = self._plan.until is not None and not self._waiting
        return call

    def _why_it_ends(self, step: Step) -> str | None:
        """If the recorded run was stopped here. Raises that stop, where a guard is around to give it."""
        if self._waiting or (stop := self._plan.recording.stop) is None:
            return None
        for guard in step.steerers:
            if isinstance(guard, GuardedRun):
                guard.stop_as_recorded(step, stop)
        return f"The recording ends here, where a guard stopped the run: {stop}"

    def _point_out_unseen_models(self) -> None:
        plan = self._plan
        if plan.keeps_live("model", "") or any(call.kind == "model" for call in plan.recording.calls):
            return
        if any(sdk in sys.modules for sdk in _MODEL_SDKS):
            warn_once(
                f"unseen models {self.source}",
                "Run %s recorded no model step, so any model call that this code makes is real. Put "
                '@trace_step(kind="model") on the function that makes it, or pass live=["model"].',
                self.source[:8],
            )

    def _point_out(self, step: Step, call: Call, flaws: list[str]) -> None:
        message = f"The recorded result of {call.title} {' and '.join(flaws)}."
        self.incomplete.append(message)
        if call.output_key in call.span.attributes.get(names.CUT, ()):
            step.attributes[names.CUT] = (*step.attributes.get(names.CUT, ()), call.output_key)
        remedy = f"To use a real one, pass live=[{call.name!r}] or substitute={{{call.number}: ...}}."
        warnings.warn(safe_text(f"{message} {remedy}"), IncompleteReplay, stacklevel=2)

    def _mismatch(self, step: Step, reason: str, until: int) -> ReplayMismatch:
        name = step.recording.masker.text(step.definition.name)
        mismatch = ReplayMismatch(
            safe_text(
                f"Run {self.source[:8]} cannot answer this call of the {step.definition.kind} step {name}. "
                f"{reason}\n"
                f"To run it for real, pass live=[{name!r}] or until={until} "
                "(--live and --until on the command line)."
            )
        )
        if step.parent is not self._outer_step:
            self.hidden.append(mismatch)
        return mismatch


class _NewThreads(Steerer):
    """A thread that starts during a replay, but was not carried into it, must not make live calls."""

    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self._earlier = set(threading.enumerate())

    def admit(self, step: Step) -> None:
        in_charge = [other for other in step.steerers if isinstance(other, Replay | _NewThreads)][-1]
        if in_charge is self and threading.current_thread() not in self._earlier:
            self._replay.answer(step)

    def ended(self, step: Step) -> None:
        self._replay.note_ended(step)


def _only_reports(call: Call) -> bool:
    """Whether a block only noted figures from elsewhere, so that running it again does no harm."""
    made_a_call = names.RESPONSE_ID in call.span.attributes or call.seconds > _NO_CALL_FITS_IN_SECONDS
    return call.kind == "model" and not made_a_call
