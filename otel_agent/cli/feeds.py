"""Runs as they change, for `tail`. Neither feed opens the store, so other commands stay free to."""

import time
from collections import OrderedDict
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from otel_agent.analysis.outline import StepRow, rows_of
from otel_agent.analysis.run import Outcome, Run
from otel_agent.analysis.summary import analyse
from otel_agent.export.journal_reader import end_position, read_new, read_trace, writer_is_alive
from otel_agent.faults import UserError
from otel_agent.spans.dialects.steps import read_step
from otel_agent.spans.prices import load_prices
from otel_agent.spans.record import Span
from otel_agent.spans.step import Step
from otel_agent.store.views import Filter, NotFound, Queries

RUNS_REMEMBERED = 5_000
_PAGE = 100


class Change(NamedTuple):
    run: Run
    steps: list[StepRow]
    known_until: int  # steps that ended by this time did so before the feed began


class JournalFeed:
    """What this folder's programs write."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._began = time.time_ns()
        self._position = end_position(home)
        self._prices = load_prices(home)
        self._is_alive = partial(writer_is_alive, home)
        self._traces: OrderedDict[str, dict[str, Step]] = OrderedDict()
        self._writers: dict[str, set[str]] = {}  # of the running runs
        self._completed: set[str] = set()  # with their steps from before the feed began

    def changes(self) -> Iterator[Change]:
        # Liveness comes first, so that whatever a dead writer wrote is read below.
        changed = {
            run: None for run, writers in self._writers.items() if not all(map(self._is_alive, writers))
        }
        for batch in read_new(self._home, self._position):
            self._position = batch.position
            for span in batch.spans:
                self._take(span)
                changed[span.trace_id] = None
        for run in changed:
            if run not in self._completed and self._was_under_way(self._traces[run].values()):
                self._completed.add(run)
                with suppress(UserError):
                    for span in read_trace(self._home, run):
                        self._take(span)
            steps = list(self._traces[run].values())
            analysed = analyse(run, steps, self._prices, is_alive=self._is_alive)
            self._writers.pop(run, None)
            if analysed.run.outcome == "running":
                self._writers[run] = {
                    step.writer for step in steps if step.writer and self._is_alive(step.writer)
                }
            yield Change(analysed.run, rows_of(analysed.nodes), self._began)
        while len(self._traces) > RUNS_REMEMBERED:
            self._writers.pop(self._traces.popitem(last=False)[0], None)

    def _was_under_way(self, steps: Collection[Step]) -> bool:
        if any(step.start < self._began for step in steps):
            return True
        # An open step's ancestors are announced no later than it is.
        has_root = any(step.parent_id is None or step.remote_parent for step in steps)
        return not has_root and any(step.end is None for step in steps)

    def _take(self, span: Span) -> None:
        steps = self._traces.setdefault(span.trace_id, {})
        self._traces.move_to_end(span.trace_id)
        if span.span_id not in steps or steps[span.span_id].end is None:
            steps[span.span_id] = read_step(span)


class ServiceFeed:
    """What a service receives, from its folder's journal and over OTLP."""

    def __init__(self, source: Queries) -> None:
        self._source = source
        runs = [*source.runs(Filter(), limit=_PAGE).runs, *self._running()]
        self._states = OrderedDict((run.id, _state(run)) for run in runs)
        self._known_until = {
            run.id: run.start_time_unix_nano + round(run.duration_ms * 1e6) + 1 for run in runs
        }
        self._since = runs[_PAGE - 1].start_time_unix_nano + 1 if len(runs) >= _PAGE else None

    def changes(self) -> Iterator[Change]:
        listed: dict[str, Run] = {}
        for offset in range(0, RUNS_REMEMBERED, _PAGE):
            page = self._source.runs(Filter(since=self._since), limit=_PAGE, offset=offset).runs
            listed |= {run.id: run for run in page}
            if len(page) < _PAGE or page[-1].id in self._states:
                break
        listed |= {run.id: run for run in self._running()}
        # A long run may have left the first page by the time that it ends.
        ended = [run for run, state in self._states.items() if state[1] == "running" and run not in listed]
        changed = [run.id for run in reversed(listed.values()) if self._states.get(run.id) != _state(run)]
        for run in [*ended, *changed]:
            try:
                detail = self._source.run(run)
            except NotFound:
                self._states.pop(run, None)
                continue
            self._states[run] = _state(detail.run)
            self._states.move_to_end(run)
            yield Change(detail.run, detail.steps, self._known_until.get(run, 0))
        while len(self._states) > 2 * RUNS_REMEMBERED:
            self._states.popitem(last=False)

    def _running(self) -> list[Run]:
        return self._source.runs(Filter(outcome="running"), limit=RUNS_REMEMBERED).runs


def _state(run: Run) -> tuple[int, Outcome, float]:
    return run.spans, run.outcome, run.duration_ms
