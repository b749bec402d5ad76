"""The questions that the command line, the API and the dashboard ask, and the shapes of the answers."""

from collections.abc import Iterable, Iterator
from typing import Literal, Protocol

import msgspec

from otel_agent.analysis.compare import Comparison
from otel_agent.analysis.outline import StepRow as StepRow
from otel_agent.analysis.run import FindingKind, Outcome, Run
from otel_agent.faults import UserError
from otel_agent.spans.record import Span
from otel_agent.spans.step import Content, Score, Turn

STORE_VARIABLE = "OTEL_AGENT_STORE"

RunOrder = Literal["start", "duration", "cost", "tokens", "steps"]


class NotFound(UserError):
    """No run or step has that id."""


class StoreUnavailable(UserError):
    """The store cannot be reached or written now; trying again later may work."""


class Filter(msgspec.Struct, frozen=True, omit_defaults=True):
    """Selects whole runs. Times are nanoseconds since the epoch, and compare with a run's start.

    In statistics, `model` also narrows the model table, tokens and cost, and `tool` the tool table.
    """

    since: int | None = None
    until: int | None = None
    service: str | None = None
    agent: str | None = None
    session: str | None = None
    user: str | None = None
    model: str | None = None
    tool: str | None = None
    outcome: Outcome | None = None
    finding: FindingKind | Literal["any"] | None = None
    needs_attention: bool = False  # failed, stopped, incomplete, or with a finding
    min_cost: float | None = None
    max_cost: float | None = None
    min_duration_ms: float | None = None
    max_duration_ms: float | None = None
    text: str | None = None


class Durations(msgspec.Struct):
    mean: float | None
    p50: float | None
    p95: float | None
    p99: float | None


class RunTotals(msgspec.Struct):
    count: int
    ok: int
    failed: int
    stopped: int
    incomplete: int
    running: int
    cancelled: int
    interrupted: int
    completion_rate: float | None  # ok, of ok + failed + stopped + incomplete
    duration_ms: Durations


class UsageTotals(msgspec.Struct):
    model_calls: int
    input_tokens: int | None  # None, as are the next four, if calls were made and none stated its usage
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    reasoning_tokens: int | None
    cost_usd: float | None  # of the priced calls; None if calls were made and none is priced
    unpriced_calls: int
    calls_without_usage: int


class ModelStats(msgspec.Struct):
    name: str
    calls: int
    errors: int
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    reasoning_tokens: int | None
    cost_usd: float | None
    unpriced_calls: int
    duration_ms: Durations


class ToolStats(msgspec.Struct):
    name: str
    calls: int
    errors: int
    success_rate: float | None
    duration_ms: Durations


class AgentStats(msgspec.Struct):
    name: str
    runs: int
    completion_rate: float | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    unpriced_calls: int
    duration_ms: Durations


class ScoreStats(msgspec.Struct):
    name: str
    count: int
    mean: float | None


class Bucket(msgspec.Struct):
    start_time_unix_nano: int
    runs: int
    ok: int
    completion_rate: float | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    unpriced_calls: int
    duration_ms: Durations


class Stats(msgspec.Struct):
    spans: int
    runs: RunTotals
    usage: UsageTotals
    models: list[ModelStats]
    tools: list[ToolStats]
    agents: list[AgentStats]
    findings: dict[str, int]  # runs, by kind of finding
    scores: list[ScoreStats]
    series: list[Bucket] = []  # only if asked for; buckets without runs are left out


class RunPage(msgspec.Struct):
    runs: list[Run]
    total: int


class RunDetail(msgspec.Struct):
    run: Run
    steps: list[StepRow]
    input: str | None  # the start of what the run was asked
    output: str | None  # and of what it answered


class WholeRun(msgspec.Struct):
    run: Run
    steps: list[StepRow]
    spans: list[Span]


class StepDetail(msgspec.Struct):
    step: StepRow
    content: Content
    span: Span


class TurnRow(msgspec.Struct):
    step: StepRow
    turn: Turn
    content: str


class Session(msgspec.Struct):
    id: str
    user: str | None
    runs: int
    runs_needing_attention: int
    first_time_unix_nano: int
    last_time_unix_nano: int
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    unpriced_calls: int


class SessionPage(msgspec.Struct):
    sessions: list[Session]
    total: int


class Pruned(msgspec.Struct):
    runs: int
    spans: int
    bytes_freed: int | None  # by the store; None in a dry run
    dry_run: bool


class Queries(Protocol):
    """Answered by a store, or by a service over HTTP. `run` is an id, a prefix of one, or "last"."""

    def stats(self, where: Filter, bucket_seconds: int | None = None) -> Stats: ...

    def runs(
        self,
        where: Filter,
        order: RunOrder = "start",
        descending: bool = True,
        limit: int = 50,
        offset: int = 0,
    ) -> RunPage: ...

    def sessions(self, where: Filter, limit: int = 50, offset: int = 0) -> SessionPage: ...

    def run(self, run: str) -> RunDetail: ...

    def step(self, run: str, step: str) -> StepDetail:
        """`step` is a step's number or its span id."""

    def turns(self, run: str) -> list[TurnRow]: ...

    def spans(self, run: str) -> list[Span]: ...

    def whole_runs(self, ids: Iterable[str]) -> Iterator[WholeRun]:
        """Many runs by their whole ids, in that order, read in batches. Those not stored are left out."""

    def diff(self, run: str, other: str | None = None) -> Comparison:
        """Without `other`, compare a typical healthy run of the same agent with `run`."""

    def add_score(self, run: str, score: Score) -> None: ...
