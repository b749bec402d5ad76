"""What a span says about an agent's step, whichever emitter wrote it."""

from typing import Any, Final, Literal

import msgspec

from otel_agent.spans.usage import Usage

Kind = Literal["agent", "model", "tool", "plan", "retrieval", "step", "turn", "score"]
TOOL_KINDS: Final = frozenset({"tool", "retrieval"})  # what a model asks for
CALL_KINDS: Final = TOOL_KINDS | {"model"}  # these reach outside the program
COUNTED_KINDS: Final = CALL_KINDS | {"plan"}  # what `max_steps` counts and `--step` pauses at

# Ways to end that are not failures. "stopped" is a guard's doing; "closed_early" is a generator or
# stream that its caller left.
Ending = Literal["cancelled", "interrupted", "stopped", "closed_early"]


class Score(msgspec.Struct, omit_defaults=True, gc=False):
    """A judgement of a run: a number, a label, a note, or several of those."""

    name: str
    value: float | None = None
    label: str | None = None
    note: str | None = None


class Declared(msgspec.Struct, omit_defaults=True, gc=False):
    """What few steps carry, kept apart so that the rest stay small."""

    expected_tools: list[str] | None = None
    expected_in_order: bool = False
    planned_steps: list[str] | None = None
    guard_reason: str | None = None
    guard_message: str | None = None
    guard_warn_only: bool = False
    repeats_allowed: bool = False
    replay_source: str | None = None
    score: Score | None = None


class Billing(msgspec.Struct, omit_defaults=True, frozen=True, gc=False):
    """What makes a model call cost other than its standard price."""

    service_tier: str | None = None  # such as "priority" or "flex"
    hour_cache_write_tokens: int = 0  # of the cache writes, those kept for an hour


class Step(msgspec.Struct, omit_defaults=True, gc=False):
    """The facts that counting and findings need, without the payloads. None means unknown."""

    span_id: str
    parent_id: str | None
    kind: Kind
    name: str  # of the tool, agent, model or function, without the operation's prefix
    start: int  # nanoseconds since the epoch
    end: int | None  # None while open
    service: str = ""
    emitter: str = ""  # the instrumentation scope, and its dialect unless that is the conventions'
    remote_parent: bool = False  # its parent is in another process, so it may never arrive
    failed: bool = False
    error_type: str | None = None
    error_message: str | None = None  # its first 200 characters
    ending: Ending | None = None
    session: str | None = None
    user: str | None = None
    provider: str | None = None
    model: str | None = None
    response_model: str | None = None
    finish_reason: str | None = None
    usage: Usage | None = None
    call_id: str | None = None  # the response id or the tool call's id
    input_digest: int | None = None  # equal for equal arguments
    output_digest: int | None = None  # equal for equal results, or equal errors
    output_size: int | None = None  # characters
    replayed: bool = False
    writer: str | None = None  # of an open step: the journal writer that announced it
    declared: Declared | None = None
    embedding: bool = False  # a model call that makes vectors, not a reply
    workflow: bool = False  # an agent step that groups agents, or that has no name of its own
    hosted: bool = False  # an agent that stands as one model call, because only it says what was used
    span_name: str = ""  # of a model call that has a response id
    is_report: bool = False  # says how a stream ended, whose request has an earlier span
    billing: Billing | None = None
    unrecorded: int | None = None  # equal for equal `self` and excluded arguments

    @property
    def asked(self) -> int | None:
        """Equal for calls that were given the same, recorded or not."""
        return self.input_digest and self.input_digest ^ (self.unrecorded or 0)


class LogLine(msgspec.Struct):
    time_unix_nano: int
    level: str
    logger: str
    message: str


class Turn(msgspec.Struct):
    sender: str
    recipient: str
    round: int
    is_function_call: bool


class Content(msgspec.Struct):
    """A step's payloads, parsed, for a person to read. Messages have the GenAI conventions' shape."""

    input: Any = None
    output: Any = None
    input_messages: list[dict[str, Any]] = []  # system instructions come first, as a system message
    output_messages: list[dict[str, Any]] = []
    tools_offered: list[Any] = []
    error_message: str | None = None
    traceback: str | None = None
    logs: list[LogLine] = []
    turn: Turn | None = None
    cut: bool = False
