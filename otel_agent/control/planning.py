"""A run's plan, and how far it has got."""

import threading
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from opentelemetry import trace

from otel_agent.analysis.plans import ticked_off
from otel_agent.control.guards.guarded_run import GuardedRun
from otel_agent.control.marks import Tool, tool_names
from otel_agent.spans import names
from otel_agent.tracing.ambient import active_step, ambient
from otel_agent.tracing.configuration import current_recording
from otel_agent.tracing.steering import Steerer, process_steerers
from otel_agent.tracing.step import Step
from otel_agent.tracing.values.capture import capture_text

_MAX_STEP_BYTES = 1024


@dataclass
class _Plan:
    steps: list[str]
    done: Counter[str] = field(default_factory=Counter)


class _Plans(Steerer):
    """Sees every step while any plan is alive, and costs nothing otherwise."""

    def __init__(self) -> None:
        self._by_owner: dict[int, _Plan] = {}
        self._lock = threading.RLock()

    def declare(self, owner: object, steps: list[str]) -> None:
        with self._lock:
            if not self._by_owner:
                process_steerers.append(self)
            if id(owner) not in self._by_owner:
                weakref.finalize(owner, self._drop, id(owner))
            self._by_owner.setdefault(id(owner), _Plan(steps)).steps = steps

    def _drop(self, owner_id: int) -> None:
        with self._lock:
            del self._by_owner[owner_id]
            if not self._by_owner:
                process_steerers.remove(self)

    def around(self, step: Step | None, steerers: Sequence[Steerer]) -> Iterator[_Plan]:
        """The plans that a step is part of, the nearest first."""
        owners = (*_outwards_from(step), *reversed(steerers))
        return filter(None, map(self._by_owner.get, map(id, owners)))

    def ended(self, step: Step) -> None:
        if step.error is None:
            with self._lock:
                for plan in self.around(step.parent, step.steerers):
                    plan.done[step.definition.name] += 1

    def progress(self) -> list[tuple[str, bool]]:
        with self._lock:
            plan = next(self.around(active_step.get(), ambient.get().steerers), None)
            return list(zip(plan.steps, ticked_off(plan.steps, plan.done), strict=True)) if plan else []


_plans = _Plans()


def set_plan(steps: Iterable[Tool]) -> None:
    """Declare the steps that the agent means to take, by name. A later plan replaces this one."""
    planned = tool_names(steps)
    around = list(_outwards_from(active_step.get()))
    agents = [step for step in around if step.definition.kind == "agent"]
    guards = [steerer for steerer in ambient.get().steerers if isinstance(steerer, GuardedRun)]
    # With no agent, the plan is the whole run's, and a guard may be all that holds the run together.
    if owners := agents or guards or around[::-1]:
        _plans.declare(owners[0], planned)
    masker = current_recording().masker
    recorded = [
        str(capture_text(entry, masker, _MAX_STEP_BYTES)) for entry in planned if masker.capture_content
    ]
    if recorded:
        trace.get_current_span().set_attribute(names.PLANNED_STEPS, recorded)


def progress() -> str:
    """Which planned steps are done and which is next, as text for a prompt. Empty if there is no plan."""
    steps = _plans.progress()
    if not steps:
        return ""
    done = [entry for entry, is_done in steps if is_done]
    left = [entry for entry, is_done in steps if not is_done]
    lines = [
        f"Done: {'; '.join(done) or 'nothing yet'}",
        f"Next: {left[0] if left else 'nothing; the plan is complete'}",
    ]
    return "\n".join([*lines, f"Then: {'; '.join(left[1:])}"] if left[1:] else lines)


def _outwards_from(step: Step | None) -> Iterator[Step]:
    while step is not None:
        yield step
        step = step.parent
